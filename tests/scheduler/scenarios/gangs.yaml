- name: a gang that one node holds goes there
  config: &racks
    cellTypes:
      SERVER: {childCellType: T4, childCellNumber: 2, isNodeLevel: true}
      RACK: {childCellType: SERVER}
    cells:
    - {cellType: RACK, cellId: a, cellChildren: [{cellId: a1}, {cellId: a2}]}
    - {cellType: RACK, cellId: b, cellChildren: [{cellId: b1}, {cellId: b2}]}
  nodes: &servers {a1: 2, a2: 2, b1: 2, b2: 2}
  steps:
  - run: &crumbs [{name: on-a1, gpu_request: 1, on: a1}, {name: on-a2, gpu_request: 1, on: a2}, {name: on-b1, gpu_request: 1, on: b1}]
  - run: {name: g, count: 2, gpu_request: 1, group_name: g, min_available: 2}
  - expect: {on: {g: b2 b2}}

- name: a gang that one rack holds goes there
  config: *racks
  nodes: *servers
  steps:
  - run: *crumbs
  - run: {name: g, count: 3, gpu_request: 1, group_name: g, min_available: 3}
  - expect: {on: {g: b1 b2 b2}}

- name: a required level is never exceeded
  config: *racks
  nodes: *servers
  steps:
  - run: *crumbs
  - create: {name: g, count: 4, gpu_request: 1, group_name: g, min_available: 4, group_level: RACK}
  - expect: {waiting: {g: gang_no_room}, keeping: []}
  - delete: on-b1
  - expect: {on: {g: b1 b1 b2 b2}}

- name: a gang that doesn't arrive holds nothing past its timeout
  nodes: {a: 2}
  steps:
  - {pause: true, create: {name: g, count: 2, gpu_request: 1, group_name: g, min_available: 2}}
  - expect: {keeping: g}
  - wait: 20s
  - {expect: {keeping: []}, pause: false}
  - wait: 10s
  - expect: {running: g}

- name: competing gangs run one after the other
  nodes: {a: 2, b: 2}
  steps:
  - create:
    - {name: x, count: 3, gpu_request: 1, group_name: x, min_available: 3}
    - {name: y, count: 3, gpu_request: 1, group_name: y, min_available: 3}
  - {expect: {running: x}, delete: x}
  - expect: {running: y}

- name: a gang that a crash leaves partly bound is completed
  nodes: {a: 3}
  steps:
  - {crash_after_binds: 1, create: {name: g, count: 3, gpu_request: 1, group_name: g, min_available: 3}}
  - {expect: {running: g-0}, pause: false}
  - wait: 2m
  - expect: {running: g, evicted: []}

- name: a gang that cannot be completed is evicted, and one that had started is not
  nodes: {a: 4}
  steps:
  - run: {name: shrunk, count: 2, gpu_request: 1, group_name: shrunk, min_available: 2}
  - fail: shrunk-1
  - {crash_after_binds: 1, create: {name: half, count: 2, gpu_request: 1, group_name: half, min_available: 2}}
  - fail: half-1
  - wait: 45s
  - expect: {running: shrunk-0, evicted: half-0}

- name: a PodGroup gives the minimum
  nodes: {a: 4}
  steps:
  - create: {name: g, count: 2, gpu_request: 1, labels: {scheduling.x-k8s.io/pod-group: g}}
  - {expect: {waiting: {g: no_pod_group}}, groups: {g: 3}}
  - {expect: {waiting: {g: gang_incomplete}}, groups: {g: 2}}
  - expect: {running: g}

- name: members may ask for parts of several GPUs, and for each container
  nodes: {a: 2, b: 2}
  steps:
  - run:
    - {name: pair, count: 2, gpu_request: 0.5, gpu_count: 2, group_name: g, min_available: 3}
    - {name: split, gpu_request.main: 0.7, gpu_request.other: 0.7, group_name: g, min_available: 3}
  - expect: {running: [pair, split]}
