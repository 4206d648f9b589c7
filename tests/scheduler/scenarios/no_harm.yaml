# Nobody is evicted, and no room is kept, for a job that cannot run. Each wait outlasts the
# engine's longest rest, and kube-scheduler's five minutes between tries.

- name: no eviction from a node that was cordoned after a like pod was tried there
  nodes: {a: 2}
  steps:
  - run: &lows {name: low, count: 2, gpu_request: 1}
  - create: {name: waiter, gpu_request: 2}
  - nodes: {a: {gpus: 2, cordoned: true}}
  - create: &high {name: high, gpu_request: 2, class: 9}
  - wait: 20m
  - {expect: {evicted: []}, nodes: {a: 2}}
  - expect: {running: high}

- name: no eviction from a node that was tainted
  nodes: {a: 2}
  steps:
  - run: *lows
  - create: {name: waiter, gpu_request: 2}
  - nodes: {a: {gpus: 2, taints: [{key: repair, effect: NoSchedule}]}}
  - create: *high
  - wait: 20m
  - expect: {evicted: []}

- name: no eviction from a node that has lost the label asked for
  nodes: {a: {gpus: 2, labels: {pool: x}}}
  steps:
  - run: *lows
  - create: {name: waiter, gpu_request: 2, selector: {pool: x}}
  - nodes: {a: 2}
  - create: {<<: *high, selector: {pool: x}}
  - wait: 20m
  - expect: {evicted: []}

- name: no eviction for a missing claim, whose name another namespace has
  nodes: {a: 2}
  steps:
  - run: *lows
  - create: {name: waiter, ns: other, gpu_request: 2, claim: ready}
  - create: {<<: *high, claim: missing}
  - wait: 20m
  - {expect: {evicted: []}, edit: {high: {claim: ready}}}
  - wait: 10s
  - expect: {running: high}

- name: victims are chosen only where the volume can be mounted
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: cheap, gpu_request: 1, on: a}, {name: dear, gpu_request: 1, on: b, class: 5}]
  - create: {name: high, gpu_request: 1, class: 9, claim: [b]}
  - wait: 5s
  - expect: {evicted: dear, running: [cheap, high]}

- name: no eviction for a pod that a higher pod's anti-affinity keeps off the node
  nodes: {a: 2}
  steps:
  - run: [*lows, {name: hermit, app: x, apart: host, class: 9}]
  - create: {<<: *high, app: x}
  - wait: 20m
  - expect: {evicted: []}

- name: no eviction for a gang that needs two nodes, with one in its pool
  nodes: {a: {gpus: 2, labels: {pool: x}}, b: 2}
  steps:
  - run: {<<: *lows, count: 4}
  - create: {<<: *high, count: 2, selector: {pool: x}, group_name: g, min_available: 2}
  - wait: 20m
  - expect: {evicted: [], keeping: []}

- name: no eviction for a gang of which one member cannot run
  nodes: {a: 2}
  steps:
  - run: *lows
  - create:
    - {name: good, <<: &member {gpu_request: 1, class: 9, group_name: g, min_available: 2}}
    - {name: bad, <<: *member, claim: missing}
  - wait: 20m
  - expect: {evicted: [], keeping: []}

- name: no eviction for a gang whose members must be apart, on one node
  nodes: {a: 2}
  steps:
  - run: *lows
  - create: {name: g, count: 2, <<: *member, apart: host}
  - wait: 20m
  - expect: {evicted: [], keeping: []}

- name: no eviction for a pod that its quota would still hold back
  config: {quotas: {team: {gpu: 1}}}
  nodes: {a: 2}
  steps:
  - run: *lows
  - create: {<<: *high, ns: team}
  - wait: 20m
  - expect: {evicted: [], keeping: []}

- name: a gang preempts for the CPU, device and port that it needs
  nodes: {a: &node {gpus: 2, cpu: 8, resources: {rdma/hca: 1}}, b: *node}
  steps:
  - run:
    - {name: on-gpu, gpu_request: 2, cpu: 6, resources: {rdma/hca: 1}, on: a}
    - {name: on-cpu, cpu: 6, on: b}
    - {name: on-device, resources: {rdma/hca: 1}, on: b}
    - {name: on-port, port: 2222, on: b}
    - {name: bystander, cpu: 1, on: b}
  - run: {name: g, count: 2, <<: *member, cpu: 6, resources: {rdma/hca: 1}, port: 2222}
  - expect: {running: [bystander, g]}

- name: a gang does not preempt for GPUs where a higher pod has the CPU
  nodes: {a: {gpus: 2, cpu: 8}}
  steps:
  - run: [*lows, {name: busy, cpu: 6, class: 9}]
  - create: {name: g, count: 2, <<: *member, cpu: 2}
  - wait: 20m
  - expect: {evicted: []}

- name: another scheduler's gang is not our concern
  nodes: {a: {gpus: 1, cpu: 8}}
  groups: {theirs: 3}
  steps:
  - create: {name: theirs, count: 2, cpu: 4, bound_to: a, labels: &theirs {scheduling.x-k8s.io/pod-group: theirs}}
  - create: {name: their-waiter, ours: false, labels: *theirs}
  - expect: {queue: 0}
  - run: {name: high, gpu_request: 1, cpu: 4, class: 9}
  - wait: 20m
  - expect: {evicted: theirs-1}

- name: a victim that is stuck Terminating is passed over
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: stuck, gpu_request: 1, on: a, grace: 10, stuck: true}, {name: dear, gpu_request: 1, on: b, class: 5}]
  - create: {name: high, gpu_request: 1, class: 9}
  - wait: 35s
  - expect: {evicted: stuck}
  - wait: 10s
  - expect: {evicted: [stuck, dear], on: {high: b}}

- name: a mistyped selector keeps nothing
  nodes: {a: 8}
  steps:
  - run: &crumb {name: crumb, gpu_request: 0.1}
  - create: {name: large, gpu_request: 8, selector: {pool: tpyo}}
  - wait: 2m
  - {expect: {keeping: []}, run: &small {name: small, gpu_request: 0.1}}

- name: a gang with a missing claim keeps nothing
  nodes: {a: 8}
  steps:
  - run: *crumb
  - create: {name: g, count: 8, gpu_request: 1, claim: missing, group_name: g, min_available: 8}
  - wait: 2m
  - {expect: {keeping: []}, run: *small}

- name: a gang with a missing claim takes no seats in free room
  nodes: {a: 2}
  steps:
  - create: {name: g, count: 2, gpu_request: 1, claim: missing, group_name: g, min_available: 2}
  - run: *small

- name: a pod that cannot run doesn't take its quota's turn
  config: {quotas: {default: {gpu: 8}}}
  nodes: {a: 8, b: 8}
  steps:
  - run: *crumb
  - create: [{name: typo, gpu_request: 8, selector: {pool: tpyo}}, {name: lost, gpu_request: 8, claim: missing}]
  - wait: 2m
  - run: *small

- name: a reservation is given up when its node is cordoned
  nodes: {a: 8}
  steps:
  - run: *crumb
  - create: {name: large, gpu_request: 8}
  - wait: 2m
  - {expect: {keeping: large}, nodes: {a: {gpus: 8, cordoned: true}}}
  - expect: {keeping: []}

- name: a reservation is given up when a GPU fails, or the gang loses a waiting member
  nodes: {a: 2, b: 2}
  steps:
  - run: [{name: on-a, gpu_request: 0.1, on: a}, {name: on-b, gpu_request: 0.1, on: b}]
  - create: [{name: large, gpu_request: 2, on: a}, {name: g, count: 2, gpu_request: 1, on: b, group_name: g, min_available: 2}]
  - wait: 2m
  - {expect: {keeping: [large, g]}, nodes: {a: {gpus: 2, unhealthy: [1]}}, delete: g-1}
  - expect: {keeping: []}

- name: a reservation is given up when its claim is deleted
  nodes: {a: 8}
  steps:
  - run: *crumb
  - create: {name: large, gpu_request: 8, claim: ready}
  - wait: 90s
  - {expect: {keeping: large}, edit: {large: {claim: missing}}}
  - wait: 75s
  - expect: {keeping: []}

- name: pods with missing claims don't delay a good one
  nodes: {a: 1}
  steps:
  - create: {name: bad, count: 25, gpu_request: 1, claim: missing}
  - run: {name: good, gpu_request: 1}

- name: nor when all of them are gated
  config: {queue: {gateAfter: 1}}
  nodes: {a: 1}
  steps:
  - run: {name: first, gpu_request: 1}
  - create: {name: bad, count: 25, gpu_request: 1, claim: missing}
  - create: {name: good, gpu_request: 1}
  - delete: first
  - expect: {running: good}

- name: pods that wait on their quota don't hide the CPU that a high pod needs
  config: {quotas: {team: {gpu: 1}}}
  nodes: {a: {gpus: 4, cpu: 32}}
  steps:
  - run: {name: low, ns: team, gpu_request: 1, cpu: 30}
  - create: {name: queued, count: 60, ns: team, gpu_request: 1, cpu: 30}
  - wait: 2m
  - run: {name: high, gpu_request: 1, cpu: 30, class: 9}
  - expect: {evicted: low}

- name: joining a high pod's PodGroup is no shield
  nodes: {a: 2}
  groups: {g: 1}
  steps:
  - run: [{name: safe, gpu_request: 1, class: 9, labels: {scheduling.x-k8s.io/pod-group: g}}, {name: low, gpu_request: 1}]
  - edit: {low: {pod_group: g}}
  - run: {name: middle, gpu_request: 1, class: 5}
  - expect: {evicted: low}

- name: a gated pod starts when its node is uncordoned
  config: {queue: {gateAfter: 1}}
  nodes: {a: {gpus: 1, cordoned: true}}
  steps:
  - create: {name: head, gpu_request: 2}
  - create: {name: gated, gpu_request: 1}
  - wait: 10m
  - {expect: {gated: gated}, nodes: {a: 1}}
  - expect: {running: gated}

- name: a cancelled preemption leaves no record
  nodes: {a: 1}
  steps:
  - run: {name: low, gpu_request: 1, grace: 30}
  - create: {name: high, gpu_request: 1, class: 9}
  - {expect: {recorded: high}, nodes: {a: {gpus: 1, cordoned: true}}}
  - expect: {recorded: [], keeping: []}

- name: cleared room stays the preemptor's when an earlier pod of its priority begins to wait there
  nodes: {a: {gpus: 2, cpu: 8}}
  steps:
  - run: [{name: busy, gpu_request: 1, cpu: 6, class: 9}, {name: low, gpu_request: 1, grace: 30}]
  - create: {name: earlier, gpu_request: 1, cpu: 6, class: 9}
  - wait: 45s
  - create: {name: later, gpu_request: 1, cpu: 1, class: 9}
  - wait: 31s
  - expect: {running: [busy, later]}

- name: no eviction for a late member outside its gang's level
  nodes: {a: {gpus: 1, cpu: 8, labels: {zone: east}}, b: {gpus: 1, cpu: 8, labels: {zone: west}}}
  steps:
  - run: {name: first, on: a, <<: &late {gpu_request: 1, cpu: 6, class: 9, group_name: g, min_available: 1, group_level: zone}}
  - run: {name: low, cpu: 6}
  - create: {name: second, <<: *late}
  - wait: 20m
  - expect: {evicted: []}

- name: a gang spares pods that repel it one-sidedly, since kube-scheduler would not retry it
  nodes: {a: 2, b: 2}
  steps:
  - run: {name: low, count: 2, gpu_request: 1, app: trainer, apart: host}
  - create: {name: g, count: 2, <<: *member, gpu_request: 2, app: trainer}
  - wait: 20m
  - expect: {evicted: []}

- name: it preempts them if its members have that anti-affinity too
  nodes: {a: 2, b: 2}
  steps:
  - run: {name: low, count: 2, gpu_request: 1, app: trainer, apart: host}
  - create: {name: g, count: 2, <<: *member, app: trainer, apart: host}
  - wait: 5s
  - expect: {running: g}

- name: a pod that the preemptor must be near is no victim
  nodes: {a: 2}
  steps:
  - run: {name: db, gpu_request: 2}
  - create:
      <<: *high
      spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}}
  - wait: 20m
  - expect: {evicted: [], keeping: []}

- name: no eviction for a gang whose spread also counts other pods
  nodes: {a: 2, b: 2}
  steps:
  - run: [{name: low, gpu_request: 2, on: a}, {name: counted, app: x, class: 9, on: a}, {name: safe, gpu_request: 2, class: 9, on: b}]
  - create:
      {name: g, count: 2, <<: *member, app: x,
       spec: {topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 2, labelSelector: {matchLabels: {app: x}}}]}}
  - wait: 20m
  - expect: {evicted: []}

- name: a gang preempts pods that count in its spread
  nodes: {a: 1, b: 1}
  steps:
  - run: {name: low, count: 2, gpu_request: 1, app: x}
  - create: {name: g, count: 2, <<: *member, app: x, spread: host}
  - wait: 5s
  - expect: {running: g}

- name: members that share a claim for one pod evict nobody and keep nothing
  nodes: {a: 2}
  steps:
  - access: ReadWriteOncePod
  - run: {name: low, count: 2, gpu_request: 1}
  - create: {name: g, count: 2, gpu_request: 1, class: 9, claim: ready, group_name: g, min_available: 2}
  - wait: 20m
  - expect: {evicted: [], keeping: []}
  - succeed: low
  - expect: {waiting: {g: gang_shares_claim}}
  - access: ReadWriteMany
  - wait: 5s
  - expect: {running: g}

- name: members that share a claim for one node evict only to be on one node
  nodes: {a: 1, b: 1}
  steps:
  - access: ReadWriteOnce
  - run: {name: low, count: 2, gpu_request: 1}
  - create: {name: g, count: 2, gpu_request: 1, class: 9, claim: ready, group_name: g, min_available: 2}
  - wait: 20m
  - expect: {evicted: [], keeping: []}
  - nodes: {c: 2}
  - delete: g
  - run: {name: dearer, count: 2, gpu_request: 1, class: 5}
  - create: {name: h, count: 2, gpu_request: 1, class: 9, claim: ready, group_name: h, min_available: 2}
  - wait: 5s
  - expect: {evicted: dearer, on: {h: c c}}

- name: members that preempt one by one keep to one domain
  nodes: {a: {gpus: 1, labels: {zone: east}}, b: {gpus: 1, labels: {zone: west}}}
  steps:
  - run: {name: low, count: 2, gpu_request: 1, grace: 20}
  - create: {name: g, count: 2, gpu_request: 1, class: 5, group_name: g, min_available: 1, group_level: zone}
  - wait: 1m
  - expect: {started: {g: 1, low: 1}}

- name: a gang's low member does not take cleared room on the strength of a high one
  nodes: {a: 1}
  steps:
  - run: {name: low, gpu_request: 1, grace: 10}
  - create: [{name: lost, gpu_request: 1, class: 9, on: nowhere, group_name: g, min_available: 1},
             {name: lowly, gpu_request: 1, group_name: g, min_available: 1}]
  - create: {name: middle, gpu_request: 1, class: 5}
  - wait: 1m
  - expect: {running: middle, evicted: low}
