# Gangs whose members end, fail and come back.

- name: the last pod of a Job runs when the others have succeeded
  nodes: {a: 3}
  steps:
  - run: {name: g, count: 3, <<: &job {gpu_request: 1, controller: job, group_name: g, min_available: 3}}
  - succeed: [g-0, g-1]
  - fail: g-2
  - run: {name: retry, <<: *job}

- name: a Job with more completions than parallelism runs its last pod, also after a failover
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, <<: &pair {gpu_request: 1, controller: job, group_name: g, min_available: 2}}
  - succeed: g
  - failover: crash
  - run: {name: last, <<: *pair}

- name: another controller's finished pods don't count
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, <<: *pair}
  - succeed: g
  - create: {name: first, <<: *pair, controller: again}
  - expect: {waiting: {first: gang_incomplete}}
  - run: {name: second, <<: *pair, controller: again}

- name: a lost member's place is kept for its replacement
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, <<: *pair}
  - create: {name: small, gpu_request: 0.1}
  - fail: g-1
  - wait: 40s
  - run: {name: retry, <<: *pair}
  - expect: {running: [g-0, retry]}

- name: it is kept for a replacement that comes before the lost member has ended
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, grace: 10, <<: *pair}
  - create: {name: small, gpu_request: 0.1}
  - delete: g-1
  - create: {name: retry, <<: *pair}
  - wait: 10s
  - expect: {running: [g-0, retry]}

- name: it is kept for a minute
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, <<: *pair}
  - create: {name: small, gpu_request: 0.1}
  - fail: g-1
  - wait: 1m
  - expect: {running: [g-0, small]}

- name: it is not kept from a higher priority
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, <<: *pair}
  - fail: g-1
  - run: {name: high, gpu_request: 1, class: 9}
  - expect: {evicted: []}

- name: nothing is kept for a member that succeeded, or once all have gone
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, <<: *pair}
  - succeed: g-1
  - run: {name: next, gpu_request: 1}
  - {delete: [g-0, g-1, next]}
  - run: {name: h, count: 2, gpu_request: 1, group_name: h, min_available: 2}
  - delete: h
  - run: {name: both, gpu_request: 2}

- name: recreated workers start all together or not at all
  nodes: {a: 2, b: 2, cpu: 0}
  steps:
  - run:
    - {name: launcher, group_name: g, min_available: 5}
    - {name: old, count: 4, <<: &worker {gpu_request: 1, group_name: g, min_available: 5}}
  - {nodes: {b: {gpus: 2, cordoned: true}}, fail: old}
  - create: {name: new, count: 4, <<: *worker}
  - wait: 10m
  - {expect: {running: launcher}, nodes: {b: 2}}
  - expect: {running: [launcher, new]}

- name: a gang below its minimum goes ahead of its equals
  nodes: {a: 3}
  steps:
  - run: [{name: g, count: 2, <<: *pair}, {name: other, gpu_request: 1}]
  - create: {name: older, count: 2, gpu_request: 1}
  - fail: g-1
  - wait: 2m
  - create: {name: retry, <<: *pair}
  - {expect: {running: [g-0, other, older-0]}, delete: other}
  - expect: {running: [g-0, older-0, retry]}

- name: a gang below its minimum is the first victim
  nodes: {a: 4}
  steps:
  - run: [{name: g, count: 3, <<: *job, class: 5}, {name: lower, gpu_request: 1}]
  - fail: g-2
  - run: {name: high, count: 2, gpu_request: 1, class: 9}
  - expect: {evicted: [g-0, g-1]}

- name: a name that is used again after a failover is a new gang
  nodes: {a: 2}
  steps:
  - run: {name: g, count: 2, <<: *pair}
  - delete: g
  - failover: handover
  - create: {name: first, <<: *pair}
  - expect: {waiting: {first: gang_incomplete}}

- name: a lost member's place goes with its node
  nodes: {a: 1, b: 1}
  steps:
  - run: {name: g, count: 2, <<: *pair}
  - {fail: g-1, remove_node: b}
  - nodes: {b: 1}
  - run: {name: retry, <<: *pair}

- name: a lost member's CPU is kept, even if kube-scheduler hears of the loss first
  nodes: {a: {gpus: 1, cpu: 16}, b: {gpus: 1, cpu: 16}}
  steps:
  - run: {name: g, count: 2, <<: *pair, cpu: 12}
  - create: {name: plain, cpu: 8}
  - {watch_delay: 100ms, fail: g-1}
  - run: {name: retry, <<: *pair, cpu: 12}
  - {fail: g-0, wait: 1m}
  - expect: {running: [retry, plain]}

- name: a new run of a gang does not join the old one, whose end has yet to be heard of
  nodes: {a: 1, b: 1}
  steps:
  - run: {name: old, count: 2, gpu_request: 0.3, on: a, group_name: g, min_available: 2, controller: first}
  - watch_delay: 3s
  - fail: old
  - create: {name: new, count: 2, gpu_request: 1, on: b, group_name: g, min_available: 2, controller: second}
  - wait: 1m
  - expect: {running: []}
  - create: {name: one, gpu_request: 0.3, group_name: h, min_available: 1, controller: third}
  - wait: 8s
  - create: {name: more, gpu_request: 0.3, group_name: h, min_available: 1, controller: fourth}
  - wait: 8s
  - expect: {running: [one, more]}
