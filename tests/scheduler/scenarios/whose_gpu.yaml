- name: another plugin's GPUs are not ours, nor while its last pod runs
  nodes: {a: {gpus: 1, resources: {aliyun.com/gpu-mem: 16}}}
  steps:
  - create: {name: theirs, bound_to: a, spec: {containers: [{name: main, resources: {limits: {aliyun.com/gpu-mem: "4"}}}]}}
  - create: {name: p, gpu_request: 1}
  - expect: {waiting: {p: other_owner}}
  - nodes: {a: 1}
  - expect: {waiting: {p: vendor_pod}}
  - succeed: theirs
  - expect: {running: p}

- name: without an agent, a node with MIG instances offers no GPU whole
  nodes:
    mixed: {labels: {SharedGPU: "true", nvidia.com/gpu.count: 1, nvidia.com/mig.strategy: mixed, nvidia.com/mig-2g.10gb.count: 3}}
    single: {labels: {SharedGPU: "true", nvidia.com/gpu.count: 7, nvidia.com/gpu.product: NVIDIA-H100-MIG-1g.12gb}}
    unmarked: {gpus: 1, resources: {nvidia.com/mig-1g.5gb: 7}}
  steps:
  - create: {name: p, gpu_request: 1}
  - expect: {waiting: {p: mig_unknown}, running: []}
  - remove_node: unmarked
  - remove_node: mixed
  - expect: {waiting: {p: mig_unknown}}

- name: the whole GPUs beside a vendor's MIG pod are shared
  nodes: {a: {gpus: 4, mig: [0, 1], resources: {nvidia.com/mig-1g.5gb: 14}}}
  steps:
  - create: {name: theirs, bound_to: a, spec: {containers: [{name: main, resources: {limits: {nvidia.com/mig-1g.5gb: "1"}}}]}}
  - run: {name: p, count: 2, gpu_request: 0.6}
  - create: {name: third, gpu_request: 0.6}
  - expect: {on: {p: "a:2 a:3"}, running: [p, theirs]}

- name: a display card is given to nobody
  nodes: {a: {gpus: 3, model: [A100, NVIDIA DGX Display, A100]}}
  steps:
  - run: {name: p, count: 2, gpu_request: 1}
  - create: {name: third, gpu_request: 1}
  - expect: {on: {p: "a:0 a:2"}, running: p}

- name: a pod on a GPU that is then excluded keeps it, and the others stay open
  nodes: {a: 2}
  steps:
  - run: {name: p, gpu_request: 0.5}
  - config: {excludeGpus: [a/0]}
  - nodes: {a: 2}
  - run: {name: q, gpu_request: 0.5}
  - expect: {on: {p: "a:0", q: "a:1"}, evicted: []}

- name: binpack puts pods that state only memory on the fullest GPU
  nodes: {a: 3}
  steps:
  - run: {name: large, gpu_mem: 10Gi, policy: binpack}
  - run: {name: next, gpu_mem: 8Gi, policy: binpack}
  - run: {name: small, count: 2, gpu_mem: 3Gi, policy: binpack}
  - expect: {on: {large: "a:0", next: "a:1", small: "a:0 a:0"}}

- name: the pods of a failed GPU are left alone by default
  nodes: {a: 1}
  steps:
  - run: {name: p, gpu_request: 0.5, controller: job}
  - nodes: {a: {gpus: 1, unhealthy: [0]}}
  - wait: 10m
  - expect: {evicted: []}

- name: the setting evicts only from a GPU that stays failed, and within budgets
  nodes: {a: 2}
  steps:
  - config: {evictFromFailedGpus: true}
  - run: [{name: p, gpu_request: 0.5}, {name: guarded, gpu_request: 0.5, guarded: true}]
  - run: {name: sound, gpu_request: 1}
  - nodes: {a: {gpus: 2, unhealthy: [0]}}
  - wait: 20s
  - nodes: {a: 2}
  - nodes: {a: {gpus: 2, unhealthy: [0]}}
  - wait: 20s
  - expect: {evicted: []}
  - wait: 15s
  - expect: {evicted: p}
  - edit: {guarded: {guarded: false}}
  - wait: 20s
  - expect: {evicted: [p, guarded]}

- name: the operator's driver upgrade evicts the GPU pods that will be made again
  nodes: {a: 2}
  steps:
  - run: {name: guarded, gpu_request: 0.5, controller: job, guarded: true}
  - run: [{name: p, gpu_request: 0.5, controller: job}, {name: bare, gpu_request: 0.5}, {name: cpu, controller: job}]
  - nodes: {a: {gpus: 2, cordoned: true, labels: {nvidia.com/gpu-driver-upgrade-state: wait-for-jobs-required}}}
  - wait: 5m
  - nodes: {a: {gpus: 2, cordoned: true, labels: {nvidia.com/gpu-driver-upgrade-state: pod-restart-required}}}
  - wait: 5m
  - expect: {evicted: []}
  - nodes: {a: {gpus: 2, cordoned: true, labels: {nvidia.com/gpu-driver-upgrade-state: pod-deletion-required}}}
  - expect: {evicted: p}
  - nodes: {a: {gpus: 2, cordoned: true, labels: {nvidia.com/gpu-driver-upgrade-state: pod-restart-required}}}
  - edit: {guarded: {guarded: false}}
  - wait: 20s
  - expect: {evicted: [p, guarded]}
