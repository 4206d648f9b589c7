- name: one large victim goes before two small ones, and its room is kept
  nodes: {a: 1, b: 1}
  steps:
  - run: &mixed
    - {name: dear, gpu_request: 1, class: 5, on: a}
    - {name: small, count: 2, gpu_request: 0.2, class: 1, on: b}
    - {name: big, gpu_request: 0.6, class: 1, on: b, grace: 10}
  - create: {name: p, gpu_request: 0.4, class: 9}
  - create: {name: thief, gpu_request: 0.6}
  - expect: {evicted: big, recorded: p}
  - wait: 10s
  - expect: {running: [dear, small, p]}

- name: three low victims go before one high one
  nodes: {a: 1, b: 1}
  steps:
  - run: *mixed
  - create: {name: p, gpu_request: 1, class: 9}
  - expect: {evicted: [small, big]}

- name: nobody of equal priority is evicted
  nodes: {a: 1, b: 1}
  steps:
  - run: *mixed
  - create: {name: p, gpu_request: 1, class: 1}
  - wait: 2m
  - expect: {evicted: []}

- name: a gang is one victim
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, gpu_request: 1, group_name: g, min_available: 2}
  - run: {name: p, gpu_request: 1, class: 9}
  - expect: {evicted: g}

- name: a gang preempts only if all of it then fits
  nodes: {a: 2}
  steps:
  - run: {name: low, count: 2, gpu_request: 1}
  - create: {name: h, count: 3, gpu_request: 1, class: 9, group_name: h, min_available: 3}
  - wait: 2m
  - expect: {evicted: []}

- name: hopeless pods at the head don't use up the searches for victims
  nodes: {a: 1}
  steps:
  - run: {name: low, gpu_request: 1}
  - create: {name: hopeless, count: 400, gpu_request: 8, class: 9}
  - create: {name: p, gpu_request: 1, class: 5}
  - expect: {evicted: low}

- name: two preemptors share one victim
  nodes: {a: 1, b: 1}
  steps:
  - run: {name: low, count: 2, gpu_request: 1, grace: 5}
  - create: {name: p, count: 2, gpu_request: 0.5, class: 9}
  - wait: 6s
  - expect: {evicted: low-0, running: [low-1, p]}

- name: a budget sends the choice elsewhere, and is tried again later
  nodes: {a: 2}
  steps:
  - run: [{name: guarded, gpu_request: 1, guarded: true}, {name: dearer, gpu_request: 1, class: 3}]
  - run: {name: p, gpu_request: 1, class: 9}
  - create: {name: q, gpu_request: 1, class: 9}
  - wait: 1m
  - {expect: {evicted: dearer}, edit: {guarded: {guarded: false}}}
  - wait: 20s
  - expect: {running: [p, q]}

- name: the room stays the preemptor's across a change of leader
  nodes: {a: 1}
  steps:
  - run: [{name: quick, gpu_request: 0.5}, {name: slow, gpu_request: 0.5, grace: 60}]
  - create: {name: p, gpu_request: 1, class: 9}
  - failover: crash
  - create: {name: thief, gpu_request: 0.5}
  - failover: handover
  - wait: 1m
  - expect: {running: p}

- name: parts of several GPUs preempt on each of them
  nodes: {a: 3}
  steps:
  - run: [{name: dear, gpu_request: 1, class: 5}, {name: low, count: 4, gpu_request: 0.5}]
  - run: {name: p, gpu_request: 0.5, gpu_count: 2, class: 9}
  - expect: {on: {low: "a:1 a:2", dear: "a:0", p: "a:1,2"}}

- name: containers preempt for no more than they need together
  nodes: {a: 2, b: 2}
  steps:
  - run: [{name: small, count: 8, gpu_request: 0.25, on: a}, {name: half, count: 4, gpu_request: 0.5, on: b}]
  - run: {name: p, gpu_request.init: 0.5, gpu_request.main: 0.3, gpu_request.other: 0.2, class: 9}
  - expect: {on: {p: b, half: b b b, small: a a a a a a a a}}

- name: a pod with containers on two GPUs is one victim
  nodes: {a: 2}
  steps:
  - run: {name: low, gpu_request.main: 0.6, gpu_request.other: 0.6}
  - run: {name: p, gpu_request: 2, class: 9}
  - expect: {evicted: low}

- name: GPU victims are added to those of kube-scheduler
  nodes: {a: {gpus: 2, cpu: 4}}
  steps:
  - run: [{name: cpu-hog, cpu: 4}, {name: gpu-hog, gpu_request: 1}, {name: dearer, gpu_request: 1, class: 3}]
  - run: {name: p, gpu_request: 1, cpu: 2, class: 9}
  - expect: {evicted: [cpu-hog, gpu-hog]}

- name: the rest of a gang follows a member that kube-scheduler preempts
  nodes: {a: {gpus: 1, cpu: 4}, b: {gpus: 1, cpu: 4}}
  steps:
  - run: {name: g, count: 2, gpu_request: 1, cpu: 3, group_name: g, min_available: 2}
  - run: {name: p, cpu: 2, class: 9}
  - expect: {evicted: g}

- name: a higher priority leaves cleared room alone if it can evict elsewhere
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: slow, gpu_request: 1, grace: 30, on: a}, {name: other, gpu_request: 1, on: b}]
  - create: {name: middle, gpu_request: 1, class: 5, on: a}
  - create: {name: high, gpu_request: 1, class: 9}
  - wait: 35s
  - expect: {on: {middle: a, high: b}}

- name: cleared room that a higher priority takes is recorded as its own
  nodes: {a: 1}
  steps:
  - run: {name: slow, gpu_request: 1, grace: 30}
  - create: {name: middle, gpu_request: 1, class: 5}
  - create: {name: high, gpu_request: 1, class: 9}
  - wait: 15s
  - expect: {recorded: high}
  - wait: 20s
  - expect: {running: high}
