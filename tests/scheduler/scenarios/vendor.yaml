- name: the vendor's form takes whole GPUs from the books of the shares
  nodes: {a: {gpus: 3, offers: true}}
  steps:
  - run: {name: share, gpu_request: 0.5}
  - run: {name: whole, vendor: 2}
  - create: [{name: more, vendor: 1}, {name: large, gpu_request: 0.6}]
  - run: {name: rest, gpu_request: 0.5}
  - expect: {on: {share: "a:0", whole: "a:1,2", rest: "a:0"}, waiting: {more: no_share, large: no_share}}
  - delete: [share, rest, large]
  - expect: {on: {more: "a:0"}}

- name: the vendor's form goes first to the vendor's own plugin, where nothing is booked
  nodes: {ours: {gpus: 1, offers: true}, theirs: {resources: {nvidia.com/gpu: 1}}}
  steps:
  - run: {name: first, vendor: 1}
  - run: {name: second, vendor: 1}
  - create: {name: third, vendor: 1}
  - expect: {on: {first: "theirs:", second: "ours:0"}, waiting: {third: resource}}
  - succeed: first
  - expect: {on: {third: "theirs:"}}

- name: a model keeps the vendor's form to the nodes whose models are known
  nodes: {ours: {gpus: 1, offers: true}, theirs: {resources: {nvidia.com/gpu: 1}}}
  steps:
  - run: {name: choosy, vendor: 1, gpu_model: T4}
  - expect: {on: {choosy: "ours:0"}}

- name: a gang in the vendor's form spans both kinds of node, whole or not at all
  nodes: {ours: {gpus: 2, offers: true}, theirs: {resources: {nvidia.com/gpu: 4}}}
  steps:
  - run: {name: share, gpu_request: 0.1}
  - create: {name: m, count: 3, vendor: 2, group_name: g, min_available: 3}
  - expect: {running: share}
  - delete: share
  - wait: 2s
  - expect: {on: {m: ours theirs theirs}}

- name: the vendor's form preempts shares
  nodes: {a: {gpus: 2, offers: true}}
  steps:
  - run: [{name: high, gpu_request: 0.6, class: 9}, {name: low, gpu_request: 0.6}]
  - create: {name: urgent, vendor: 1, class: 5}
  - wait: 3s
  - expect: {evicted: low, running: [high, urgent]}

- name: a share preempts the vendor's form
  nodes: {a: {gpus: 1, offers: true}}
  steps:
  - run: {name: whole, vendor: 1}
  - create: {name: urgent, gpu_request: 0.1, class: 5}
  - wait: 3s
  - expect: {evicted: whole, running: urgent}

- name: a gang preempts on the vendor's own nodes
  nodes: {theirs: {resources: {nvidia.com/gpu: 3}}}
  steps:
  - run: {name: low, count: 2, vendor: 1}
  - create: {name: m, count: 3, vendor: 1, class: 5, group_name: g, min_available: 3}
  - wait: 5s
  - expect: {evicted: low, running: m}

- name: a ResourceQuota caps shares and the vendor's form together, in either order
  resource_quota: 2
  nodes: {ours: {gpus: 4, offers: true}, theirs: {resources: {nvidia.com/gpu: 1}}}
  steps:
  - run: {name: outside, vendor: 1}
  - run: {name: half, count: 2, gpu_request: 0.5}
  - create: [{name: whole, vendor: 1}, {name: third, gpu_request: 0.5}]
  - expect: {on: {outside: theirs}, waiting: {whole: over_quota, third: over_quota}}
  - delete: [third, half]
  - expect: {running: [outside, whole]}
  - create: {name: late, gpu_request: 0.1}
  - expect: {waiting: {late: over_quota}}
  - succeed: outside
  - expect: {running: [whole, late]}

- name: a ResourceQuota keeps the vendor's form off the vendor's own node too
  resource_quota: 1
  nodes: {ours: 1, theirs: {resources: {nvidia.com/gpu: 1}}}
  steps:
  - run: {name: half, gpu_request: 0.5}
  - create: {name: whole, vendor: 1}
  - expect: {waiting: {whole: over_quota}}
  - delete: half
  - expect: {running: whole}

- name: a pod that came another way closes its node until it is booked a wholly free GPU
  nodes: {a: {gpus: 2, offers: true}}
  steps:
  - run: {name: share, gpu_request: 0.5}
  - create: [{name: stray, vendor: 1, bound_to: a}, {name: next, gpu_request: 0.5}]
  - expect: {waiting: {next: vendor_pod}}
  - nodes: {a: {gpus: 2, offers: true, unbooked: {stray: []}}}
  - expect: {on: {share: "a:0", stray: "a:1", next: "a:0"}, refused: []}

- name: such a pod is refused where each GPU has a share, or its quota is spent
  config: {quotas: {poor: {gpu: 0.5}}}
  nodes: {a: {gpus: 1, offers: true}, b: {gpus: 1, offers: true}}
  steps:
  - run: {name: share, gpu_limit: 0.1, on: a}
  - create: [{name: crowded, vendor: 1, bound_to: a}, {name: greedy, ns: poor, vendor: 1, bound_to: b}]
  - nodes:
      a: {gpus: 1, offers: true, unbooked: {crowded: []}}
      b: {gpus: 1, offers: true, unbooked: {greedy: []}}
  - expect: {refused: [crowded, greedy], evicted: []}

- name: a node is handed over with its pods on the GPUs that they have, across a failover
  nodes: {a: {gpus: 3, resources: {nvidia.com/gpu: 3}}}
  steps:
  - create: [{name: old, vendor: 2, bound_to: a}, {name: share, gpu_request: 0.5}]
  - expect: {waiting: {share: other_owner}}
  - create: {name: stray, vendor: 1, bound_to: a}
  - nodes: {a: {gpus: 3, offers: true, unbooked: {stray: [], old: [0, 2]}}}
    failover: crash
  - expect: {on: {old: "a:0,2", stray: "a:1"}, waiting: {share: no_share}}
  - succeed: stray
  - expect: {on: {share: "a:1"}}

- name: a node that is handed back takes the vendor's form once its shares have ended
  nodes: {a: {gpus: 3, offers: true}}
  steps:
  - run: [{name: whole, vendor: 1}, {name: share, gpu_request: 0.5}]
  - nodes: {a: {gpus: 3, resources: {nvidia.com/gpu: 3}}}
  - create: {name: next, vendor: 1}
  - expect: {waiting: {next: shared_node}}
  - delete: share
  - expect: {running: [whole, next]}

- name: room that is cleared on a node of the vendor's plugin is kept across a failover
  nodes: {a: {gpus: 0, resources: {nvidia.com/gpu: 2}}}
  steps:
  - run: {name: low, vendor: 2, grace: 30}
  - create: {name: high, count: 2, vendor: 1, class: 5, group_name: g, min_available: 2}
  - wait: 3s
  - expect: {recorded: high}
  - failover: crash
  - expect: {keeping: high}
  - wait: 40s
  - expect: {running: high}
