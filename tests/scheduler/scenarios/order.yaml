- name: freed room goes by priority, then GPU priority, then age
  nodes: {a: 1}
  steps:
  - run: {name: holder, gpu_request: 1}
  - create: {name: old, gpu_request: 1}
  - create: {name: young, gpu_request: 1}
  - create: {name: guaranteed, gpu_request: 1, priority: 9}
  - create: {name: urgent, gpu_request: 1, class: 5, spec: {preemptionPolicy: Never}}
  - delete: holder
  - {expect: {running: urgent}, delete: urgent}
  - {expect: {running: guaranteed}, delete: guaranteed}
  - {expect: {running: old}, delete: old}
  - expect: {running: young}

- name: a new pod does not take what was freed for a waiting one
  nodes: {a: 1}
  steps:
  - run: {name: holder, gpu_request: 1}
  - create: {name: waiter, gpu_request: 1}
  - {pause: true, create: {name: new, gpu_request: 1}, fail: holder}
  - pause: false
  - expect: {running: waiter}

- name: small pods stop overtaking a large one that has waited long
  nodes: {a: 1}
  steps:
  - run: {name: first, gpu_request: 0.5}
  - create: {name: large, gpu_request: 1}
  - run: {name: second, gpu_request: 0.5}
  - wait: 1m
  - delete: first
  - create: {name: third, gpu_request: 0.5}
  - expect: {keeping: large, waiting: {third: reserved}}
  - delete: second
  - expect: {running: large}

- name: at most four jobs keep room at once
  nodes: {a: 8}
  steps:
  - run: {name: holder, count: 8, gpu_request: 0.6}
  - create: {name: large, count: 6, gpu_request: 1}
  - wait: 2m
  - expect: {keeping: [large-0, large-1, large-2, large-3]}

- name: a reservation on a pod that never ends moves elsewhere
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: forever, gpu_request: 0.6, on: a}, {name: brief, count: 2, gpu_request: 0.5, on: b}]
  - create: {name: large, gpu_request: 1}
  - wait: 7m
  - run: {name: small, gpu_request: 0.4, on: a}
  - delete: brief-0
  - create: {name: held-back, gpu_request: 0.5}
  - delete: brief-1
  - expect: {on: {large: b}}

- name: a pod that only its quota holds back keeps its namespace's later pods from it
  config: {quotas: {default: {gpu: 2}}}
  nodes: {a: 8}
  steps:
  - run: {name: first, gpu_request: 1}
  - create: {name: large, gpu_request: 2}
  - wait: 1m
  - create: {name: small, gpu_request: 0.5}
  - run: {name: stranger, ns: other, gpu_request: 1}
  - expect: {waiting: {small: over_quota}}
  - delete: first
  - expect: {running: [large, stranger]}

- name: gated pods are released in order, and only when they fit
  config: {queue: {gateAfter: 1}}
  nodes: {a: 1}
  steps:
  - run: {name: holder, gpu_request: 1}
  - create: {name: too-large, gpu_request: 8}
  - create: {name: first, gpu_request: 1, claim: ready}
  - create: {name: second, gpu_request: 1}
  - create: {name: third, gpu_request: 1}
  - expect: {gated: [first, second, third]}
  - delete: holder
  - expect: {running: first}
  - delete: first
  - expect: {running: second, gated: third}

- name: a pod is not kept waiting by a node that kube-scheduler rules out
  nodes: {a: 1, b: 1}
  steps:
  - run: {name: holder, gpu_request: 1, on: a}
  - create: {name: pinned, gpu_request: 1, claim: [a]}
  - wait: 2m
  - run: {name: free, gpu_request: 1}
  - expect: {waiting: {pinned: other_filters}, keeping: pinned}
  - delete: holder
  - expect: {on: {pinned: a, free: b}}

- name: a pod that doesn't come for its room loses it, and gets room again once it comes
  nodes: {a: 1}
  steps:
  - run: {name: holder, gpu_request: 1}
  - create: {name: waiter, gpu_request: 1}
  - {pause: true, delete: holder}
  - expect: {keeping: waiter}
  - wait: 13s
  - {expect: {keeping: []}, pause: false}
  - expect: {running: waiter}

- name: a reservation whose room is coming free stays where it is
  nodes: {a: 2, b: 2}
  steps:
  - run: [{name: on-a, count: 2, gpu_request: 1, on: a}, {name: on-b, count: 4, gpu_request: 0.5, on: b}]
  - create: {name: large, gpu_request: 2}
  - wait: 2m
  - succeed: on-a-0
  - create: {name: small, gpu_request: 1}
  - wait: 6m
  - succeed: on-a-1
  - expect: {running: [on-b, large]}
