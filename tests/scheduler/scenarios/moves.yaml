- name: a movable pod makes way, and its replacement gets the room that was kept
  nodes: {a: 2, b: 2}
  steps:
  - run: [{name: web, gpu_request: 1, on: a}, {name: ghost, gpu_request: 1, on: a}]
  - run: {name: job, gpu_request: 1, movable: true, controller: j, grace: 200}
  - succeed: ghost
  - create: {name: large, gpu_request: 2}
  - wait: 280s
  - expect: {evicted: []}
  - wait: 30s
  - expect: {moved: job}
  - create: {name: sneak, gpu_request: 1}
  - wait: 260s
  - expect: {running: [web, large], waiting: {sneak: reserved}}
  - create: {name: job2, gpu_request: 1, movable: true, controller: j}
  - expect: {running: [web, large, job2], evicted: job}

- name: room for a replacement that never comes is given up
  config: {minRuntime: 0s}
  nodes: {a: 2, b: 2}
  steps:
  - run: [{name: web, gpu_request: 1, on: a}, {name: ghost, gpu_request: 1, on: a}]
  - run: {name: job, gpu_request: 1, movable: true, controller: j}
  - succeed: ghost
  - create: {name: large, gpu_request: 2}
  - create: {name: next, gpu_request: 1}
  - expect: {running: [web, large]}
  - wait: 2m
  - expect: {running: [web, large, next]}

- name: nobody is moved without a controller, a place, a budget, or for a lower priority
  config: {minRuntime: 0s}
  nodes: {a: 2, b: 2, c: 2, d: 2, e: 2}
  steps:
  - run: [{name: pinned, gpu_request: 1, on: a, movable: true, controller: p}, {name: f0, gpu_request: 1, on: a}]
  - run: [{name: bare, gpu_request: 1, movable: true}, {name: f1, gpu_request: 1}]
  - run: [{name: kept, gpu_request: 1, movable: true, controller: k, guarded: true}, {name: f2, gpu_request: 1}]
  - run: [{name: high, gpu_request: 1, movable: true, controller: h, class: 5}, {name: f3, gpu_request: 1}]
  - run: [{name: disk, gpu_request: 1, movable: true, controller: d, claim: ready}, {name: f4, gpu_request: 1}]
  - succeed: [f0, f1, f2, f3, f4]
  - create: {name: large, gpu_request: 2}
  - wait: 10m
  - expect: {evicted: []}
  - edit: {kept: {guarded: false}}
  - wait: 20s
  - expect: {moved: kept, started: {large: 1}}

- name: the fewest pods are moved, and only if the CPU is there too
  config: {minRuntime: 0s}
  nodes: {a: {gpus: 2, cpu: 16}}
  steps:
  - run: [{name: tenth, count: 2, gpu_request: 0.1, movable: true, controller: t}, {name: f0, gpu_request: 0.8},
          {name: f1, gpu_request: 1}]
  - nodes: {b: {gpus: 2, cpu: 16}}
  - run: [{name: half, gpu_request: 0.5, cpu: 4, movable: true, controller: h}, {name: f2, gpu_request: 0.5},
          {name: f3, gpu_request: 1}]
  - nodes: {c: {gpus: 2, cpu: 16}}
  - run: [{name: hungry, gpu_request: 0.5, cpu: 15, movable: true, controller: g}]
  - succeed: [f0, f1, f2, f3]
  - create: {name: large, gpu_request: 2}
  - expect: {moved: half, on: {large: b}}

- name: shares are gathered on one GPU, within a full quota, so that a whole one comes free
  config: {minRuntime: 0s, quotas: {lab: {gpu: 0.8}}}
  nodes: {a: 2}
  steps:
  - run: {name: part, ns: lab, count: 2, gpu_request: 0.4, policy: spread, movable: true, controller: p}
  - create: {name: whole, gpu_request: 1}
  - wait: 110s
  - expect: {evicted: []}
  - wait: 20s
  - run: {name: again, ns: lab, gpu_request: 0.4, policy: spread, movable: true, controller: p}
  - expect: {started: {part: 1, whole: 1}}

- name: a pod that was moved stays for a day, even under a new process, and never goes back
  config: {minRuntime: 0s}
  nodes: {a: 2}
  steps:
  - run: {name: job, gpu_request: 1, movable: true, controller: j}
  - nodes: {b: 2}
  - create: {name: on-a, gpu_request: 2, on: a}
  - run: {name: job2, gpu_request: 1, movable: true, controller: j}
  - succeed: on-a
  - failover: crash
  - failover: crash
  - create: {name: on-b, gpu_request: 2, on: b}
  - wait: 2d
  - expect: {evicted: job}
  - nodes: {c: 1}
  - wait: 20s
  - run: {name: job3, gpu_request: 1, movable: true, controller: j}
  - nodes: {d: 1}
  - create: {name: on-c, gpu_request: 1, on: c}
  - wait: 23h
  - expect: {moved: [job, job2], on: {job3: c, on-b: b}}

- name: a move serves a gang, and comes before a preemption
  config: {minRuntime: 0s}
  nodes: {a: 2}
  steps:
  - run: {name: job, gpu_request: 1, movable: true, controller: j, class: 2}
  - nodes: {b: 2, c: 2, d: 1}
  - run: {name: low, gpu_request: 1, on: b}
  - create: {name: g, count: 2, gpu_request: 2, class: 5, group_name: g, min_available: 2}
  - wait: 3s
  - run: {name: job2, gpu_request: 1, movable: true, controller: j, class: 2}
  - expect: {running: [low, g, job2], evicted: job}

- name: where pods come and go, small ones leave the only large node empty
  nodes: {large: 8, s1: 2, s2: 2}
  steps:
  - run: {name: train, gpu_request: 8}
  - succeed: train
  - run: {name: past, count: 20, gpu_request: 0.5}
  - succeed: past
  - run: {name: small, count: 4, gpu_request: 1}
  - expect: {on: {small: s1 s1 s2 s2}}

- name: large jobs that compete reserve one at a time, and others beside them
  nodes: {a: 2, b: 2, c: {gpus: 2, model: A100}}
  steps:
  - run: [{name: on-a, gpu_request: 1, on: a}, {name: on-b, gpu_request: 1, on: b}, {name: on-c, gpu_request: 1, on: c}]
  - create: [{name: first, gpu_request: 2, gpu_model: T4}, {name: second, gpu_request: 2, gpu_model: T4},
             {name: apart, gpu_request: 2, gpu_model: A100}]
  - wait: 70s
  - expect: {keeping: [first, apart]}
  - run: {name: small, gpu_request: 1}

- name: two moves for a higher priority never count on the same room
  config: {minRuntime: 0s}
  nodes: {a: 2}
  steps:
  - run: {name: one, gpu_request: 1, movable: true, controller: j, grace: 60}
  - nodes: {b: 2}
  - run: [{name: f, gpu_request: 1, on: a}, {name: two, gpu_request: 1, movable: true, controller: k, grace: 60}]
  - succeed: f
  - nodes: {c: 1, d: {gpus: 4, taints: [{key: far, effect: NoSchedule}]}}
  - create: [{name: on-a, gpu_request: 2, on: a, class: 5}]
  - expect: {moved: one}
  - create: [{name: on-b, gpu_request: 2, on: b, class: 5}]
  - wait: 5s
  - expect: {moved: one}

- name: a replacement that comes while the moved pod is ending keeps its room, at a limit too
  config: {minRuntime: 0s, teams: {all: {namespaces: "*", limit: {gpu: 3}}}}
  nodes: {a: {gpus: 2, offers: true}}
  steps:
  - run: {name: job, vendor: 1, movable: true, controller: j, grace: 30}
  - nodes: {b: {gpus: 1, offers: true}}
  - create: {name: large, vendor: 2}
  - create: [{name: sneak, ns: other, gpu_request: 1}, {name: job2, vendor: 1, movable: true, controller: j}]
  - wait: 40s
  - expect: {running: [large, job2], moved: job}

- name: pods that have nowhere else to go do not hide one that has
  config: {minRuntime: 0s}
  nodes: {a: 2, b: 2, c: 2, d: 2, e: 2, f: 2, g: 2, h: 2}
  steps:
  - run:
    - {name: on-a, gpu_request: 1, movable: true, controller: p, on: a}
    - {name: on-b, gpu_request: 1, movable: true, controller: p, on: b}
    - {name: on-c, gpu_request: 1, movable: true, controller: p, on: c}
    - {name: on-d, gpu_request: 1, movable: true, controller: p, on: d}
    - {name: on-e, gpu_request: 1, movable: true, controller: p, on: e}
    - {name: on-f, gpu_request: 1, movable: true, controller: p, on: f}
    - {name: on-g, gpu_request: 1, movable: true, controller: p, on: g}
    - {name: on-h, gpu_request: 1, movable: true, controller: p, on: h}
  - nodes: {i: {gpus: 2, model: A100}}
  - run: {name: job, gpu_request: 1, gpu_model: A100, movable: true, controller: j}
  - nodes: {j: {gpus: 1, model: A100}}
  - create: {name: large, gpu_request: 2}
  - expect: {moved: job, on: {large: i}}
