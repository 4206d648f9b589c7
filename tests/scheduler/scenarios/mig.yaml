- name: a profile gets one instance whole, and the other GPUs are shared as usual
  nodes: {a: {gpus: 2, offers: true, instances: {"0": [1g.2gb, 1g.2gb, 3g.8gb]}}}
  steps:
  - run: {name: small, count: 2, resources: {nvidia.com/mig-1g.2gb: 1}}
  - run: {name: half, count: 2, gpu_request: 0.5}
  - create: [{name: third, resources: {nvidia.com/mig-1g.2gb: 1}}, {name: share, gpu_request: 0.1}]
  - expect: {on: {small: "a:0.0 a:0.1", half: "a:1 a:1"}, waiting: {third: no_share, share: no_share}}

- name: a pod that states only memory gets the smallest instance that holds it, or shares one
  nodes: {a: {gpus: 1, offers: true, instances: {"0": [3g.8gb, 1g.2gb, 2g.4gb]}}}
  steps:
  - run: {name: three, gpu_mem: 3Gi}
  - run: {name: one, gpu_mem: 1Gi}
  - run: {name: seven, gpu_mem: 7Gi}
  - run: {name: beside, count: 3, gpu_mem: 1Gi}
  - create:
    - {name: large, gpu_mem: 9Gi}
    - {name: timed, gpu_request: 0.1}
    - {name: whole, resources: {nvidia.com/mig-1g.2gb: 1}}
  - expect:
      on: {three: "a:0.2", one: "a:0.1", seven: "a:0.0", beside: "a:0.0 a:0.1 a:0.2"}
      waiting: {large: gpu_too_small, timed: only_instances, whole: no_share}

- name: an instance is used before a whole GPU is opened
  nodes: {a: 1, b: {gpus: 1, instances: {"0": [1g.2gb]}}}
  steps:
  - run: {name: small, gpu_mem: 1Gi}
  - expect: {on: {small: "b:0.0"}}

- name: one pod takes two profiles and a whole GPU
  nodes: {a: {gpus: 2, offers: true, instances: {"0": [1g.2gb, 3g.8gb, 1g.2gb]}}}
  steps:
  - run: {name: p, vendor: 1, resources: {nvidia.com/mig-1g.2gb: 2, nvidia.com/mig-3g.8gb: 1}}
  - expect: {on: {p: "a:0.0,0.1,0.2,1"}}

- name: a new partitioning is followed
  nodes: {a: {gpus: 1, offers: true}}
  steps:
  - create: {name: p, resources: {nvidia.com/mig-3g.8gb: 1}}
  - expect: {waiting: {p: resource}}
  - nodes: {a: {gpus: 1, offers: true, instances: {"0": [3g.8gb]}}}
  - expect: {on: {p: "a:0.0"}}

- name: instances that the vendor's plugin offers are not ours
  nodes: {a: {gpus: 2, instances: {"0": [1g.2gb]}, resources: {nvidia.com/mig-1g.2gb: 1}}}
  steps:
  - run: [{name: theirs, resources: {nvidia.com/mig-1g.2gb: 1}}, {name: ours, gpu_mem: 1Gi}]
  - expect: {on: {theirs: "a:", ours: "a:1"}}

- name: under a quota an instance counts for its part of the card, and Kubernetes counts profiles
  config: {quotas: {default: {gpu: 0.7}}}
  resource_quota: 0
  nodes: {a: {gpus: 1, offers: true, instances: {"0": [3g.8gb, 1g.2gb, 1g.2gb]}}}
  steps:
  - run: [{name: half, resources: {nvidia.com/mig-3g.8gb: 1}}, {name: eighth, resources: {nvidia.com/mig-1g.2gb: 1}}]
  - create: [{name: over, resources: {nvidia.com/mig-1g.2gb: 1}}, {name: memory, gpu_mem: 1Mi}]
  - expect: {waiting: {over: over_quota, memory: over_quota}}

- name: a profile preempts only on its own instances
  nodes: {a: {gpus: 2, offers: true, instances: {"0": [1g.2gb]}}}
  steps:
  - run: [{name: on-instance, gpu_mem: 1Gi, class: 2}, {name: on-gpu, gpu_request: 1}]
  - create: {name: urgent, class: 5, resources: {nvidia.com/mig-1g.2gb: 1}}
  - wait: 3s
  - expect: {evicted: on-instance, running: [on-gpu, urgent]}
