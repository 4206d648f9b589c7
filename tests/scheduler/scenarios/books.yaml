- name: no kind of pod gets past a quota of zero
  config: {quotas: {default: {gpu: 0}}}
  nodes: {a: 4}
  steps:
  - create:
    - {name: memory, gpu_mem: 1Gi}
    - {name: limit, gpu_limit: 0.5}
    - {name: zero, gpu_request: 0}
    - {name: closed, gpu_request: 0, exclusion: x}
  - expect: {waiting: {memory: over_quota, limit: over_quota, zero: over_quota, closed: over_quota}}

- name: under a quota that states no memory, a pod counts for its part of the memory
  config: {quotas: {default: {gpu: 1}}}
  nodes: {a: 4}
  steps:
  - run: {name: three-quarters, gpu_request: 0.1, gpu_mem: 12Gi}
  - create: [{name: by-memory, gpu_mem: 5Gi}, {name: by-share, gpu_request: 0.3}]
  - run: {name: rest, gpu_mem: 4Gi}
  - create: {name: nothing-left, gpu_limit: 0.1}
  - expect: {waiting: {by-memory: over_quota, by-share: over_quota, nothing-left: over_quota}}

- name: a quota that states memory counts share and memory apart
  config: {quotas: {default: {gpu: 0.2, memory: 30Gi}}}
  nodes: {a: 4}
  steps:
  - run: {name: p, count: 2, gpu_request: 0.1, gpu_mem: 15Gi}
  - create: {name: over, gpu_mem: 1Gi}
  - expect: {waiting: {over: over_quota}}

- name: a GPU that is closed to others counts whole, once
  config: {quotas: {default: {gpu: 1.5}}}
  nodes: {a: 4}
  steps:
  - run: {name: red, count: 3, gpu_request: 0.1, exclusion: red}
  - create: {name: blue, gpu_request: 0.1, exclusion: blue}
  - run: {name: open, gpu_request: 0.5}
  - expect: {on: {red: "a:0 a:0 a:0"}, waiting: {blue: over_quota}}
  - delete: [red-0, red-1]
  - expect: {waiting: {blue: over_quota}}
  - delete: red-2
  - expect: {running: [open, blue]}

- name: a pod with no share never joins one that has the whole GPU
  nodes: {a: 1}
  steps:
  - run: {name: whole, gpu_request: 1, gpu_mem: 1Gi}
  - create: [{name: limit, gpu_limit: 0.5}, {name: memory, gpu_mem: 1Gi}]
  - expect: {waiting: {limit: no_share, memory: no_share}}
  - delete: whole
  - create: {name: later, gpu_request: 1, gpu_mem: 1Gi}
  - expect: {running: [limit, memory], waiting: {later: no_share}}
  - run: {name: halves, count: 2, gpu_request: 0.5, gpu_mem: 1Gi}

- name: a model's quota holds while a node's inventory is gone
  config: {quotas: {default: {models: {A100: {gpu: 1}}}}}
  nodes: {a: {gpus: 1, model: A100}, b: {gpus: 1, model: A100}, t: 2}
  steps:
  - run: {name: first, gpu_request: 1, on: a}
  - create: {name: second, gpu_request: 1, gpu_model: A100}
  - nodes: {a: 0}
  - run: {name: other-model, gpu_request: 1, gpu_model: T4}
  - remove_node: a
  - failover: crash
  - failover: crash
  - expect: {waiting: {second: over_quota}}
  - delete: first
  - expect: {running: [other-model, second]}

- name: a node whose inventory loses its UUIDs takes no pod until that is resolved
  nodes: {a: {gpus: [x, y]}}
  steps:
  - run: {name: first, gpu_request: 1}
  - nodes: {a: {gpus: [y, x]}}
  - nodes: {a: {gpus: [y, x], uuids: false}}
  - create: {name: second, gpu_request: 1}
  - expect: {waiting: {second: unresolved_pod}}
  - nodes: {a: {gpus: [y, x]}}
  - expect: {on: {first: "a:x", second: "a:y"}}

- name: when a booked GPU leaves and the rest are renumbered, they stay free
  nodes: {a: {gpus: [x, y, z]}}
  steps:
  - run: {name: first, gpu_request: 1}
  - nodes: {a: {gpus: [y, z]}}
  - run: {name: second, gpu_request: 1}
  - failover: crash
  - failover: crash
  - run: {name: third, gpu_request: 1}
  - expect: {on: {first: "a:x", second: "a:y", third: "a:z"}}

- name: a node that is deleted under two reservations frees its id once
  config: {queue: {reserveAfter: 1s}}
  nodes: {a: 2}
  steps:
  - run: {name: holder, count: 2, gpu_request: 1}
  - create: {name: waiter, count: 2, gpu_request: 1}
  - wait: 3s
  - expect: {keeping: waiter}
  - {remove_node: a, fail: holder}
  - nodes: {b: 1, c: 1}
  - expect: {on: {waiter: b c}}

- name: parts of several GPUs, and containers, count against a quota together
  config: {quotas: {default: {gpu: 2}}}
  nodes: {a: 4}
  steps:
  - run: {name: pair, gpu_request: 0.5, gpu_count: 2}
  - create: {name: over, gpu_request.main: 0.6, gpu_request.other: 0.6}
  - run: {name: reuses, gpu_request.init: 1, gpu_request.main: 0.5, gpu_request.other: 0.5}
  - expect: {waiting: {over: over_quota}}
  - delete: [pair, reuses]
  - expect: {running: over}

- name: every resource of a node is counted
  nodes: {a: {gpus: 2, resources: {example.com/fpga: 1}}, b: {gpus: 2, resources: {pods: 1}}}
  steps:
  - run: [{name: first, gpu_request: 1, resources: {example.com/fpga: 1}}, {name: one, gpu_request: 1, on: b}]
  - create: [{name: second, gpu_request: 1, resources: {example.com/fpga: 1}}, {name: two, gpu_request: 1, on: b}]
  - expect: {waiting: {second: resource, two: pods}, keeping: []}
  - delete: [first, one]
  - expect: {running: [second, two]}
