- name: waiting shares ask for the GPUs that they pack into, until they have room
  nodes: {a: {gpus: 1, offers: true}}
  steps:
  - run: {name: full, gpu_request: 1}
  - expect: {placeholders: ""}
  - create:
    - {name: small, count: 2, gpu_request: 0.3, cpu: 1}
    - {name: large, count: 2, gpu_request: 0.7, cpu: 2}
    - {name: pair, gpu_request: 2, gpu_limit: 2, selector: {pool: large}}
  - expect: {placeholders: "1:cpu=3 1:cpu=3 2"}
  - nodes: {b: {gpus: 2, offers: true}}
  - wait: 2s
  - expect: {running: [full, small, large], placeholders: 2}

- name: memory and CPU limit what one GPU is taken to hold
  nodes: {a: {gpus: 1, cpu: 10}}
  steps:
  - run: {name: full, gpu_request: 1}
  - create: {name: memory, count: 3, gpu_mem: 7Gi}
  - expect: {placeholders: 1 1}
  - delete: memory
  - create: {name: busy, count: 3, gpu_request: 0.1, cpu: 4}
  - expect: {placeholders: "1:cpu=4 1:cpu=8"}

- name: from zero, no more is asked than is sure to be needed
  nodes: {cpu: 0}
  steps:
  - create: [{name: p, count: 3, gpu_request: 0.5, cpu: 4}, {name: q, count: 3, gpu_mem: 10Gi}]
  - expect: {placeholders: "1:cpu=4 1:cpu=4"}

- name: a gang asks at once for what the free room does not hold, and only when it is all there
  nodes: {a: {gpus: 4}}
  steps:
  - create: {name: m, count: 2, gpu_request: 4, group_name: g, min_available: 3}
  - expect: {placeholders: ""}
  - create: {name: last, gpu_request: 4, group_name: g, min_available: 3}
  - expect: {placeholders: 4 4}
  - nodes: {b: {gpus: 4}}
  - wait: 2m
  - expect: {placeholders: 4, running: []}
  - nodes: {c: {gpus: 4}}
  - wait: 2s
  - expect: {placeholders: "", running: [m, last]}

- name: a gang's placeholders keep its rules
  nodes: {a: {gpus: 4, labels: {zone: z}}}
  steps:
  - run: {name: full, gpu_request: 4}
  - create: {name: m, count: 2, gpu_request: 0.5, port: 80, group_name: g, min_available: 2}
  - expect: {placeholders: "1:apart 1:apart"}
  - delete: m
  - create: {name: n, count: 2, gpu_request: 2, group_name: h, min_available: 2, group_level: node}
  - expect: {placeholders: 4}
  - delete: n
  - create: {name: o, count: 2, gpu_request: 4, group_name: i, min_available: 2, group_level: zone}
  - expect: {placeholders: "4:in=zone 4:in=zone"}

- name: nothing is asked past a quota
  config: {quotas: {default: {gpu: 3}}}
  nodes: {a: 1}
  steps:
  - run: {name: full, gpu_request: 1}
  - create: {name: p, count: 5, gpu_request: 1}
  - expect: {placeholders: 1 1}
  - resource_quota: 1
  - expect: {placeholders: ""}

- name: nothing is asked for a job that cannot run
  nodes: {a: {gpus: 2, cpu: 8}}
  steps:
  - run: {name: full, gpu_request: 2}
  - create:
    - {name: memory, gpu_mem: 17Gi}
    - {name: count, gpu_request: 3}
    - {name: model, gpu_request: 1, gpu_model: H100}
    - {name: cpu, gpu_request: 1, cpu: 9}
    - {name: pinned, gpu_request: 1, on: a}
    - {name: volume, gpu_request: 1, claim: missing}
  - expect: {placeholders: ""}

- name: a pod that an empty node does not take asks for no other
  nodes: {a: 1}
  steps:
  - run: {name: full, gpu_request: 1}
  - create: {name: p, gpu_request: 1, claim: [a]}
  - expect: {placeholders: 1}
  - nodes: {b: 1}
  - wait: 5s
  - expect: {placeholders: "", running: full}

- name: a job that preempts asks for nothing
  nodes: {a: 1}
  steps:
  - run: {name: low, gpu_request: 1, grace: 30}
  - create: {name: urgent, gpu_request: 1, class: 5}
  - expect: {evicted: low, placeholders: ""}

- name: a choice of model becomes a choice of instance types
  nodes:
    a: {gpus: 1, labels: {node.kubernetes.io/instance-type: small}}
    b: {gpus: 1, model: A100, labels: {node.kubernetes.io/instance-type: large}}
  steps:
  - run: {name: p, gpu_request: 1, gpu_model: A100}
  - create: {name: q, gpu_request: 1, gpu_model: A100}
  - expect: {placeholders: 1@large}

- name: the vendor's form has a placeholder only where the autoscaler takes it to fit
  nodes: {a: {gpus: 1, offers: true}}
  steps:
  - run: {name: first, vendor: 1}
  - create: {name: second, vendor: 1}
  - expect: {placeholders: ""}
  - delete: [second, first]
  - run: {name: share, gpu_request: 0.1}
  - create: {name: third, vendor: 1}
  - expect: {placeholders: 1}
