# What a gang's members forbid each other, and where they must be.

- name: members with anti-affinity get a node each
  nodes: &three {a: 4, b: 4, c: 4}
  steps:
  - run: {name: g, count: 3, gpu_request: 1, apart: host, group_name: g, min_available: 3}
  - expect: {on: {g: a b c}}

- name: members with a host port get a node each
  nodes: *three
  steps:
  - run: {name: g, count: 3, gpu_request: 1, port: 2222, group_name: g, min_available: 3}
  - expect: {on: {g: a b c}}

- name: members that need a node's one RDMA device get a node each
  nodes: {a: &rdma {gpus: 4, resources: {rdma/hca: 1}}, b: *rdma, c: *rdma, d: 4}
  steps:
  - run: {name: g, count: 3, gpu_request: 1, resources: {rdma/hca: 1}, group_name: g, min_available: 3}
  - expect: {on: {g: a b c}}

- name: members with a hard spread over hosts get a node each
  nodes: *three
  steps:
  - run: {name: g, count: 3, gpu_request: 1, spread: host, group_name: g, min_available: 3}
  - expect: {on: {g: a b c}}

- name: anti-affinity holds on any topology key
  nodes: &zones
    e1: {gpus: 2, labels: {zone: east}}
    e2: {gpus: 2, labels: {zone: east}}
    w1: {gpus: 2, labels: {zone: west}}
  steps:
  - create: {name: three, count: 3, gpu_request: 1, apart: zone, group_name: three, min_available: 3}
  - expect: {waiting: {three: gang_no_room}, keeping: []}
  - run: {name: two, count: 2, gpu_request: 2, apart: zone, group_name: two, min_available: 2}
  - expect: {on: {two: e1 w1}}

- name: a spread holds on any topology key
  nodes: *zones
  steps:
  - create: {name: six, count: 6, gpu_request: 1, spread: zone, group_name: six, min_available: 6}
  - expect: {waiting: {six: gang_no_room}, keeping: []}
  - run: {name: five, count: 5, gpu_request: 1, spread: zone, group_name: five, min_available: 5}

- name: unequal members with one spread start, in whichever order they come
  nodes: {a: 5, b: 2}
  steps:
  - run:
    - {name: small, gpu_request: 1, app: g, spread: host, group_name: g, min_available: 3, on: a}
    - {name: large, gpu_request: 4, app: g, spread: host, group_name: g, min_available: 3}
    - {name: middle, gpu_request: 2, app: g, spread: host, group_name: g, min_available: 3}

- name: members that only count in a spread don't upset it by coming first
  nodes: {a: 3, b: 1}
  steps:
  - run:
    - {name: plain, count: 2, gpu_request: 1, app: g, group_name: g, min_available: 4}
    - {name: spread, count: 2, gpu_request: 1, app: g, spread: host, group_name: g, min_available: 4}
  - expect: {on: {spread: a b}}

- name: members with affinity for each other share a zone
  nodes: *zones
  steps:
  - run: {name: crumb, gpu_request: 1, on: w1}
  - run: {name: g, count: 3, gpu_request: 1, together: zone, group_name: g, min_available: 3}
  - expect: {on: {g: e1 e1 e2}}

- name: a host port that a running pod has is planned around
  nodes: {a: 4, b: 1, c: 1}
  steps:
  - run: {name: sshd, port: 2222, on: a}
  - run: {name: g, count: 2, gpu_request: 1, port: 2222, group_name: g, min_available: 2}
  - expect: {on: {g: b c}}

- name: unequal members find a tight fit
  nodes: {a: 6, b: 6}
  steps:
  - run:
    - {name: three, count: 2, gpu_request: 3, group_name: g, min_available: 5}
    - {name: two, count: 3, gpu_request: 2, group_name: g, min_available: 5}

- name: a level binds the GPU members, and not a launcher on a CPU pool
  config:
    cellTypes:
      SERVER: {childCellType: T4, childCellNumber: 2, isNodeLevel: true}
      RACK: {childCellType: SERVER}
    cells:
    - {cellType: RACK, cellId: a, cellChildren: [{cellId: a1}]}
    - {cellType: RACK, cellId: b, cellChildren: [{cellId: b1}, {cellId: b2}]}
  nodes: {a1: 2, b1: 2, b2: 2, cpu: 0}
  steps:
  - run:
    - {name: launcher, on: cpu, group_name: g, min_available: 3, group_level: RACK}
    - {name: worker, count: 2, gpu_request: 2, group_name: g, min_available: 3, group_level: RACK}
  - expect: {on: {worker: b1 b2}}

- name: a level may be a node label, which a new node joins with no edit
  nodes: {a: {gpus: 2, labels: {example.com/rack: 1}}, b: {gpus: 2, labels: {example.com/rack: 2}}, c: 2}
  steps:
  - create: {name: g, count: 2, gpu_request: 2, group_name: g, min_available: 2, group_level: example.com/rack}
  - expect: {waiting: {g: gang_no_room}}
  - nodes: {d: {gpus: 2, labels: {example.com/rack: 2}}}
  - expect: {on: {g: b d}}

- name: a misspelt level is named as the cause
  nodes: *zones
  steps:
  - create: {name: g, count: 2, gpu_request: 1, group_name: g, min_available: 2, group_level: zoen}
  - wait: 10m
  - expect: {waiting: {g: unknown_level}, keeping: []}

- name: workers start together when another scheduler binds the launcher
  nodes: {a: 2, cpu: 0}
  steps:
  - run: {name: other, gpu_request: 1}
  - create:
    - {name: launcher, bound_to: cpu, group_name: g, min_available: 3}
    - {name: worker, count: 2, gpu_request: 1, group_name: g, min_available: 3}
  - {expect: {running: [other, launcher], waiting: {worker: gang_no_room}}, delete: other}
  - expect: {running: [launcher, worker]}

- name: unequal members find the one arrangement that meets their spread
  nodes: {a: 8, b: 4, c: 2}
  steps:
  - run:
    - {name: four, gpu_request: 4, <<: &even {count: 2, app: g, spread: host, group_name: g, min_available: 6}}
    - {name: two, gpu_request: 2, <<: *even}
    - {name: one, gpu_request: 1, <<: *even}
  - expect: {on: {four: a a, two: b b, one: c c}}
