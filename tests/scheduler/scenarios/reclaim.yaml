- name: a GPU that several pods have closed to others is one GPU to give back
  config:
    minRuntime: 0s
    teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}, near: {namespaces: near, guarantee: {gpu: 1}}}
  nodes: {a: 1, b: 1}
  steps:
  - run: {name: near, ns: near, count: 4, gpu_request: 0.5, exclusion: x}
  - create: {name: back, ns: owner, count: 2, gpu_request: 1}
  - wait: 1m
  - expect: {started: {back: 1, near: 2}}

- name: a guarantee shields no pod that books nothing
  config:
    minRuntime: 0s
    teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}, near: {namespaces: near, guarantee: {gpu: 1}}}
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: on-a, ns: near, gpu_limit: 0.5, on: a}, {name: on-b, ns: near, gpu_limit: 0.5, on: b}]
  - create: {name: back, ns: owner, gpu_request: 1}
  - wait: 1m
  - expect: {started: {back: 1}}

- name: the kept place of a lost member is not reclaimed a second time
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {gpu: 2}}}}
  nodes: {a: 1, b: 1, c: 1}
  steps:
  - run: {name: g, ns: owner, count: 2, gpu_request: 1, group_name: g, min_available: 2}
  - run: {name: loan, ns: guest, gpu_request: 1}
  - create: {name: more, ns: owner, gpu_request: 1}
  - fail: g-0
  - wait: 20s
  - run: {name: again, ns: owner, gpu_request: 1, group_name: g, min_available: 2}
  - expect: {evicted: []}

- name: within its guarantee an urgent pod takes from borrowers, not from its own team
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {gpu: 2}}}}
  nodes: {a: 1, b: 1, c: 1}
  steps:
  - run: [{name: own, ns: owner, gpu_request: 1}, {name: loan, ns: guest, count: 2, gpu_request: 1, class: 5}]
  - create: {name: urgent, ns: owner, gpu_request: 1, class: 5}
  - expect: {started: {own: 1, urgent: 1, loan: 1}}
  - create: {name: beyond, ns: owner, gpu_request: 1, class: 5}
  - expect: {started: {own: 0, beyond: 1, loan: 1}}

- name: a child's guarantee comes back from a sibling and a stranger together
  config:
    minRuntime: 0s
    teams:
      science: {}
      vision: {parent: science, namespaces: vision, guarantee: {gpu: 2}}
      speech: {parent: science, namespaces: speech, guarantee: {gpu: 2}}
  nodes: {a: 4}
  steps:
  - run: [{name: talk, ns: speech, count: 3, gpu_request: 1}, {name: loan, ns: guest, gpu_request: 1}]
  - create: {name: see, ns: vision, gpu_request: 2}
  - wait: 1m
  - expect: {started: {see: 1, talk: 2, loan: 0}}

- name: a child takes from its sibling before a stranger, where the parent has its guarantee
  config:
    minRuntime: 0s
    teams:
      science: {}
      vision: {parent: science, namespaces: vision, guarantee: {gpu: 1}}
      speech: {parent: science, namespaces: speech, guarantee: {gpu: 1}}
  nodes: {a: 1, b: 1, c: 1}
  steps:
  - run: [{name: loan, ns: guest, gpu_request: 1, on: a}, {name: talk, ns: speech, count: 2, gpu_request: 1}]
  - create: {name: see, ns: vision, gpu_request: 1}
  - expect: {started: {see: 1, talk: 1, loan: 1}}

- name: a borrower's reservation does not hold up the guarantee of a model
  config: {teams: {owner: {namespaces: owner, guarantee: {models: {A100: {gpu: 1}}}}}}
  nodes: {a: 4, b: {gpus: 1, model: A100}}
  steps:
  - run: [{name: slow, ns: owner, count: 4, gpu_request: 1, on: a}, {name: loan, ns: guest, gpu_request: 1}]
  - create: {name: next, ns: guest, gpu_request: 1, on: b}
  - wait: 6m
  - create: {name: back, ns: owner, gpu_request: 1}
  - wait: 10s
  - expect: {running: [slow, back], reclaimed: loan}

- name: a gang that holds an owed model goes whole, with its members on other models
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {models: {A100: {gpu: 1}}}}}}
  nodes: {a: 1, b: {gpus: 1, model: A100}}
  steps:
  - run: {name: loan, ns: guest, count: 2, gpu_request: 1, group_name: g, min_available: 2}
  - create: {name: slow, ns: owner, gpu_request: 1, gpu_model: T4}
  - wait: 20s
  - expect: {evicted: []}
  - delete: slow
  - create: {name: back, ns: owner, gpu_request: 1, gpu_model: A100}
  - wait: 5s
  - expect: {running: back, reclaimed: loan}

- name: guarantees come back in the vendor's form, as MIG instances and as memory
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {gpu: 2}}}}
  nodes: {a: {gpus: 3, offers: true, instances: {"0": [1g.2gb, 3g.8gb]}}}
  steps:
  - run: [{name: whole, ns: guest, count: 2, vendor: 1}, {name: mig, ns: guest, resources: {nvidia.com/mig-1g.2gb: 1}}]
  - create: [{name: v, ns: owner, vendor: 1}, {name: m, ns: owner, resources: {nvidia.com/mig-1g.2gb: 1}},
             {name: bytes, ns: owner, gpu_mem: 10Gi}]
  - wait: 30s
  - expect: {running: [v, m, bytes]}

- name: a gated pod reclaims, and a gated replacement gets its room
  config: {minRuntime: 0s, queue: {gateAfter: 1}, teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}}}
  nodes: {a: 2}
  steps:
  - run: {name: job, ns: guest, gpu_request: 1, movable: true, controller: j, grace: 20}
  - nodes: {b: 1}
  - create: {name: never, ns: guest, gpu_request: 8}
  - create: {name: large, ns: guest, gpu_request: 2}
  - create: {name: job2, ns: guest, gpu_request: 1, movable: true, controller: j}
  - wait: 30s
  - expect: {running: [large, job2]}
  - create: {name: back, ns: owner, gpu_request: 1, claim: [b], port: 80}
  - wait: 30s
  - expect: {running: [large, back], reclaimed: job2}

- name: a guarantee that a reload gives is taken back, and one that it ends shields nobody
  config: {minRuntime: 0s, teams: {old: {namespaces: old, guarantee: {gpu: 1}}}}
  nodes: {a: 1}
  steps:
  - run: {name: first, ns: old, gpu_request: 1, grace: 20}
  - create: {name: back, ns: new, gpu_request: 1}
  - wait: 10m
  - config: {minRuntime: 0s, teams: {new: {namespaces: new, guarantee: {gpu: 1}}}}
  - expect: {reclaimed: first, placeholders: ""}
  - config: {minRuntime: 0s, teams: {old: {namespaces: old, guarantee: {gpu: 1}}}}
  - wait: 30s
  - expect: {running: back}

- name: a preemption for CPU spares a guarantee too
  config: {teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}}}
  nodes: {a: {gpus: 1, cpu: 8}, b: {gpus: 1, cpu: 8}}
  steps:
  - run: [{name: own, ns: owner, gpu_request: 1, cpu: 6, on: a},
          {name: loan, ns: guest, gpu_request: 1, cpu: 6, on: b, class: 3}]
  - create: {name: urgent, ns: other, gpu_request: 1, cpu: 6, class: 5}
  - wait: 5s
  - expect: {running: [own, urgent]}

- name: at a parent's limit, the guarantee of one model evicts nobody for another
  config:
    minRuntime: 0s
    teams:
      both: {limit: {gpu: 2}}
      a: {parent: both, namespaces: a, guarantee: {models: {T4: {gpu: 1}}}}
      b: {parent: both, namespaces: b}
  nodes: {t: {gpus: 2, model: T4}, h: {gpus: 2, model: A100}}
  steps:
  - run: {name: loan, ns: b, count: 2, gpu_request: 1, gpu_model: T4}
  - create: {name: fast, ns: a, gpu_request: 1, gpu_model: A100}
  - create: {name: pair, ns: a, count: 2, gpu_request: 0.5, gpu_model: A100, group_name: g, min_available: 2}
  - wait: 20s
  - expect: {evicted: []}
  - delete: [fast, pair]
  - create: {name: any, ns: a, count: 2, gpu_request: 1}
  - wait: 20s
  - expect: {started: {any: 1, loan: 1}, on: {any-0: t}}

- name: at a parent's limit, an owed model is paid for by a sibling's pod on any other
  config:
    minRuntime: 0s
    teams:
      both: {limit: {gpu: 3}}
      a: {parent: both, namespaces: a, guarantee: {models: {A100: {gpu: 2}}}}
      b: {parent: both, namespaces: b}
  nodes: {t: {gpus: 4, model: T4}, h: {gpus: 4, model: A100}}
  steps:
  - run: {name: loan, ns: b, count: 3, gpu_request: 1, gpu_model: T4}
  - create: {name: named, ns: a, gpu_request: 1, gpu_model: A100}
  - create: {name: any, ns: a, count: 2, gpu_request: 1}
  - wait: 20s
  - expect: {started: {named: 1, any: 1, loan: 1}, on: {any-0: h}}

- name: pods that never preempt do not take the room that was cleared for another
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}}}
  nodes: {a: 3}
  steps:
  - run: {name: loan, ns: guest, count: 3, gpu_request: 1, grace: 5}
  - create: {name: patient, ns: other, count: 3, gpu_request: 1, class: 9, spec: {preemptionPolicy: Never}}
  - create: {name: back, ns: owner, gpu_request: 1}
  - wait: 20s
  - expect: {started: {back: 1, loan: 2, patient: 0}}
  - create: {name: urgent, ns: guest, gpu_request: 1, class: 5}
  - wait: 20s
  - expect: {started: {back: 1, urgent: 1, loan: 1, patient: 0}}

- name: nobody is evicted for room whose other half will be kept for a gang's lost member
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}}}
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: g-0, gpu_request: 0.5, on: a, group_name: g, min_available: 2, grace: 20},
          {name: g-1, gpu_request: 0.5, on: b, group_name: g, min_available: 2}]
  - run: {name: loan, gpu_request: 0.5, on: a, grace: 30}
  - delete: g-0
  - create: {name: back, ns: owner, gpu_request: 1, on: a}
  - wait: 50s
  - expect: {evicted: []}
  - wait: 2m
  - expect: {started: {back: 1}, reclaimed: loan}

- name: a share of a GPU that nobody describes any more does not count as a whole one on loan
  config:
    minRuntime: 0s
    teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}, near: {namespaces: near, guarantee: {gpu: 1}}}
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: whole, ns: near, gpu_request: 1, on: a}, {name: part, ns: near, gpu_request: 0.3, on: b}]
  - remove_node: b
  - failover: crash
  - failover: crash
  - create: {name: back, ns: owner, gpu_request: 1}
  - wait: 30s
  - expect: {evicted: []}
