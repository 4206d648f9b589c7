- name: freed room goes to the team that has least, whatever the age or the label
  nodes: {a: 2}
  steps:
  - run: {name: first, ns: big, count: 2, gpu_request: 1}
  - create: {name: pushy, ns: big, gpu_request: 1, priority: 100}
  - create: {name: modest, ns: small, gpu_request: 1}
  - succeed: first-0
  - expect: {running: [first-1, modest]}

- name: a reservation yields to a team that is further below its share
  nodes: {a: 2}
  steps:
  - run: {name: first, ns: big, count: 2, gpu_request: 1}
  - create: {name: more, ns: big, count: 6, gpu_request: 1}
  - wait: 2m
  - create: {name: modest, ns: small, gpu_request: 1}
  - succeed: first-0
  - expect: {running: [first-1, modest]}

- name: the label orders a team's pods across its namespaces, and a class goes before any team
  config: {teams: {t: {namespaces: [one, two]}}}
  nodes: {a: 2}
  steps:
  - run: {name: first, ns: one, count: 2, gpu_request: 1, class: 9}
  - create: {name: older, ns: two, gpu_request: 1}
  - create: {name: labelled, ns: one, gpu_request: 1, priority: 5}
  - succeed: first-0
  - expect: {running: [first-1, labelled]}
  - create: {name: outsider, ns: other, gpu_request: 1}
  - create: {name: classy, ns: one, gpu_request: 1, class: 5, spec: {preemptionPolicy: Never}}
  - succeed: first-1
  - expect: {running: [labelled, classy]}

- name: room that comes free at once is shared out by weight
  config: {teams: {x: {namespaces: x}, y: {namespaces: y, weight: 2}, z: {namespaces: z, weight: 3}}}
  steps:
  - create: [{name: x, ns: x, count: 12, gpu_request: 1}, {name: y, ns: y, count: 12, gpu_request: 1},
             {name: z, ns: z, count: 12, gpu_request: 1}]
  - nodes: {a: 12}
  - wait: 15s
  - expect: {started: {x: 2, y: 4, z: 6}}

- name: a parent's part is shared out among its children and its own namespaces
  config:
    teams: {top: {namespaces: own}, x: {parent: top, namespaces: x}, y: {parent: top, namespaces: y}}
  steps:
  - create: [{name: x, ns: x, count: 12, gpu_request: 1}, {name: y, ns: y, count: 12, gpu_request: 1},
             {name: own, ns: own, count: 12, gpu_request: 1}, {name: z, ns: z, count: 12, gpu_request: 1}]
  - nodes: {a: 12}
  - wait: 15s
  - expect: {started: {x: 2, y: 2, own: 2, z: 6}}

- name: guarantees are met before anything is lent
  config: {teams: {x: {namespaces: x, guarantee: {gpu: 6}}, y: {namespaces: y}}}
  steps:
  - create: [{name: y, ns: y, count: 8, gpu_request: 1}, {name: x, ns: x, count: 8, gpu_request: 1}]
  - nodes: {a: 8}
  - wait: 15s
  - expect: {started: {x: 7, y: 1}, evicted: []}

- name: teams whose jobs need the whole cluster take turns, across a failover
  config: {teams: {x: {namespaces: x, guarantee: {gpu: 2}}, y: {namespaces: y, guarantee: {gpu: 2}}}}
  nodes: {a: 2, b: 2}
  steps:
  - run: {name: x1, ns: x, count: 2, gpu_request: 2, group_name: x1, min_available: 2}
  - create: {name: x2, ns: x, count: 2, gpu_request: 2, group_name: x2, min_available: 2}
  - create: {name: x3, ns: x, count: 2, gpu_request: 2, group_name: x3, min_available: 2}
  - wait: 1h
  - create: {name: y1, ns: y, count: 2, gpu_request: 2, group_name: y1, min_available: 2}
  - create: {name: y2, ns: y, count: 2, gpu_request: 2, group_name: y2, min_available: 2}
  - succeed: x1
  - expect: {running: y1}
  - wait: 90m
  - failover: crash
  - succeed: y1
  - expect: {running: x2}
  - wait: 1h
  - succeed: x2
  - expect: {running: y2, evicted: []}

- name: use of days ago has faded
  nodes: {a: 1}
  steps:
  - run: {name: long, ns: x, gpu_request: 1}
  - wait: 10h
  - succeed: long
  - wait: 7d
  - run: {name: short, ns: y, gpu_request: 1}
  - wait: 1h
  - create: {name: y-again, ns: y, gpu_request: 1}
  - create: {name: x-again, ns: x, gpu_request: 1}
  - succeed: short
  - expect: {running: x-again}

- name: a modest team's small pods cannot starve a large job
  nodes: {a: 2, b: 1}
  steps:
  - run: {name: steady, ns: big, gpu_request: 1, on: b}
  - run: {name: first, ns: big, count: 2, gpu_request: 1}
  - create: {name: large, ns: big, gpu_request: 2}
  - wait: 10m
  - succeed: first-0
  - create: {name: small, ns: modest, gpu_request: 1}
  - expect: {waiting: {small: reserved}}
  - succeed: first-1
  - expect: {running: [steady, large]}

- name: a team takes back its guarantee once the borrowers have run for minRuntime
  config: {teams: {owner: {namespaces: owner, guarantee: {gpu: 2}}}}
  nodes: {a: 2, b: 2}
  steps:
  - run: {name: loan, ns: guest, count: 4, gpu_request: 1, grace: 20}
  - create: {name: back, ns: owner, count: 3, gpu_request: 1}
  - wait: 280s
  - expect: {evicted: []}
  - wait: 1m
  - expect: {started: {back: 2, loan: 2}}
  - create: {name: again, ns: guest, count: 2, gpu_request: 1}
  - wait: 1h
  - expect: {started: {back: 2, loan: 2, again: 0}}

- name: a new process knows how long the borrowers have run, and keeps what is being reclaimed
  config: {teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}}}
  nodes: {a: 1}
  steps:
  - run: {name: loan, ns: guest, gpu_request: 1, grace: 30}
  - create: {name: next, ns: other, gpu_request: 1}
  - wait: 5m
  - failover: crash
  - failover: crash
  - create: {name: back, ns: owner, gpu_request: 1}
  - expect: {reclaimed: loan, recorded: back}
  - failover: crash
  - wait: 40s
  - expect: {running: back, evicted: loan}

- name: nothing is reclaimed from a higher priority, behind a budget, or for a pod that cannot run
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {gpu: 4}}}}
  nodes: {a: 1, b: 1, c: 1}
  steps:
  - run: [{name: high, ns: guest, gpu_request: 1, class: 5, on: a},
          {name: kept, ns: guest, gpu_request: 1, guarded: true, on: b},
          {name: plain, ns: guest, gpu_request: 1, on: c}]
  - create: [{name: on-a, ns: owner, gpu_request: 1, on: a}, {name: on-b, ns: owner, gpu_request: 1, on: b},
             {name: lost, ns: owner, gpu_request: 1, claim: missing},
             {name: polite, ns: owner, gpu_request: 1, spec: {preemptionPolicy: Never}},
             {name: free, ns: owner, gpu_limit: 0.5}]
  - wait: 10m
  - expect: {evicted: []}

- name: no team is taken below its own guarantee, even by victims of one node
  config:
    minRuntime: 0s
    teams: {owner: {namespaces: owner, guarantee: {gpu: 2}}, near: {namespaces: near, guarantee: {gpu: 2}}}
  nodes: {a: 4}
  steps:
  - run: {name: near, ns: near, count: 3, gpu_request: 1}
  - run: {name: far, ns: far, gpu_request: 1}
  - create: {name: back, ns: owner, gpu_request: 2}
  - wait: 5s
  - expect: {started: {back: 1, near: 2, far: 0}}

- name: pods that are ending don't hide how much a team has lost already
  config:
    minRuntime: 0s
    teams: {owner: {namespaces: owner, guarantee: {gpu: 3}}, near: {namespaces: near, guarantee: {gpu: 3}}}
  nodes: {a: 1, b: 1, c: 1, d: 1}
  steps:
  - run: {name: near, ns: near, count: 4, gpu_request: 1, grace: 60}
  - create: {name: gang, ns: owner, count: 2, gpu_request: 1, group_name: g, min_available: 2}
  - wait: 30s
  - expect: {evicted: []}
  - delete: gang
  - create: {name: back, ns: owner, count: 3, gpu_request: 1}
  - wait: 10m
  - expect: {started: {back: 1, near: 3}}

- name: nothing is reclaimed on the strength of a preemption that a budget then refuses
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}}}
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: own, ns: owner, gpu_request: 1, on: a, guarded: true}, {name: loan, ns: guest, gpu_request: 1, class: 0}]
  - create: [{name: urgent, ns: other, gpu_request: 1, on: a, class: 5}, {name: more, ns: owner, gpu_request: 1}]
  - wait: 1m
  - expect: {evicted: []}

- name: the reservation of a borrower's short gang does not hold up a guarantee
  config: {teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}}}
  nodes: {a: 1, b: 1}
  steps:
  - run: {name: g, ns: guest, count: 2, gpu_request: 1, group_name: g, min_available: 2}
  - fail: g-0
  - wait: 61s
  - run: {name: loan, ns: guest, gpu_request: 1}
  - create: {name: again, ns: guest, gpu_request: 1, group_name: g, min_available: 2}
  - edit: {g-1: {guarded: true}}
  - wait: 5m
  - expect: {keeping: again}
  - create: {name: back, ns: owner, gpu_request: 1}
  - wait: 3s
  - expect: {running: [g-1, back]}

- name: a borrowing gang goes whole, launcher included, for a gang within its guarantee
  config: {minRuntime: 10s, teams: {owner: {namespaces: owner, guarantee: {gpu: 2}}}}
  nodes: {a: 1, b: 1, c: 1}
  steps:
  - run: [{name: loan, ns: guest, count: 3, gpu_request: 1, group_name: g, min_available: 4},
          {name: launcher, ns: guest, cpu: 1, group_name: g, min_available: 4}]
  - create: {name: greedy, ns: owner, count: 3, gpu_request: 1, group_name: big, min_available: 3}
  - wait: 30s
  - expect: {evicted: []}
  - create: {name: back, ns: owner, count: 2, gpu_request: 1, group_name: g, min_available: 2}
  - wait: 5s
  - expect: {running: back, reclaimed: [loan, launcher]}

- name: a guarantee of one model takes back only that model
  config: {minRuntime: 0s, teams: {owner: {namespaces: owner, guarantee: {models: {A100: {gpu: 1}}}}}}
  nodes: {a: 1, b: {gpus: 2, model: A100}}
  steps:
  - run: [{name: slow, ns: guest, gpu_request: 1, on: a}, {name: fast, ns: guest, count: 2, gpu_request: 1}]
  - create: {name: back, ns: owner, count: 3, gpu_request: 1}
  - wait: 1m
  - expect: {started: {slow: 1, fast: 1, back: 1}}

- name: a child takes from its sibling when the parent has its guarantee, even at the parent's limit
  config:
    minRuntime: 0s
    teams:
      science: {limit: {gpu: 2}}
      vision: {parent: science, namespaces: "vision-*", guarantee: {gpu: 1}}
      speech: {parent: science, namespaces: speech, guarantee: {gpu: 1}}
  nodes: {a: 2, b: 2}
  steps:
  - run: [{name: talk, ns: speech, count: 2, gpu_request: 1, on: a}, {name: other, ns: other, gpu_request: 1}]
  - create: {name: see, ns: vision-1, count: 2, gpu_request: 1, on: b}
  - wait: 1m
  - expect: {started: {talk: 1, see: 1, other: 1}, waiting: {see-1: over_limit}}

- name: a higher priority takes from borrowers first, and breaks a guarantee only if it must
  config: {teams: {owner: {namespaces: owner, guarantee: {gpu: 1}}}}
  nodes: {a: 1, b: 1}
  steps:
  - run: [{name: own, ns: owner, gpu_request: 1}, {name: loan, ns: guest, gpu_request: 1, class: 3}]
  - create: {name: urgent, ns: other, gpu_request: 1, class: 5}
  - expect: {evicted: loan}
  - create: {name: second, ns: other, gpu_request: 1, class: 5}
  - expect: {running: [urgent, second], reclaimed: []}

- name: a limit holds for all of a team's namespaces, and a change of it applies at once
  config: {teams: {t: {namespaces: [one, "two-*"], limit: {gpu: 1.5}}}, quotas: {one: {gpu: 4}}}
  nodes: {a: 4}
  steps:
  - run: [{name: first, ns: one, gpu_request: 1}, {name: half, ns: two-a, gpu_request: 0.5}]
  - create: {name: more, ns: one, gpu_request: 0.5}
  - expect: {waiting: {more: over_limit}, placeholders: ""}
  - config: {teams: {t: {namespaces: [one, "two-*"], limit: {gpu: 2}}}}
  - expect: {running: [first, half, more]}

- name: a limit is kept for a large pod that small ones of another namespace would starve
  config: {teams: {t: {namespaces: [one, two], limit: {gpu: 2}}}}
  nodes: {a: 2, b: 2}
  steps:
  - run: {name: first, ns: two, count: 2, gpu_request: 1, on: a}
  - create: {name: large, ns: one, gpu_request: 2, on: b}
  - wait: 70s
  - succeed: first-0
  - create: {name: small, ns: two, gpu_request: 1}
  - expect: {waiting: {small: over_limit}}
  - succeed: first-1
  - expect: {running: large}

- name: at its quota an urgent pod displaces the lowest of its own, wherever that runs
  config: {quotas: {lab: {gpu: 2}}}
  nodes: {a: 2, b: 2}
  steps:
  - run: [{name: low, ns: lab, gpu_request: 1, on: a, grace: 10}, {name: mid, ns: lab, gpu_request: 1, on: a, class: 2},
          {name: other, gpu_request: 1, on: b, class: -1}]
  - create: {name: urgent, ns: lab, gpu_request: 1, on: b, class: 5}
  - create: {name: again, ns: lab, gpu_request: 1}
  - wait: 15s
  - expect: {running: [mid, other, urgent], evicted: low}

- name: at its limit a gang displaces no more of its team than it needs, and none in vain
  config: {teams: {t: {namespaces: [one, two], limit: {gpu: 3}}}}
  nodes: {a: 4, b: 1, c: 1}
  steps:
  - run: {name: large, ns: two, gpu_request: 2, on: a}
  - run: {name: small, ns: two, count: 2, gpu_request: 0.5, on: a}
  - create: {name: huge, ns: one, gpu_request: 4, class: 5}
  - wait: 10s
  - expect: {evicted: []}
  - create: [{name: on-b, ns: one, gpu_request: 1, on: b, class: 5, group_name: g, min_available: 2},
             {name: on-c, ns: one, gpu_request: 1, on: c, class: 5, group_name: g, min_available: 2}]
  - wait: 5s
  - expect: {running: [small, on-b, on-c], evicted: large}

- name: idle pods go only with the setting, and a gang only when all of it is idle
  nodes: {a: 4}
  steps:
  - run: [{name: lone, gpu_request: 1}, {name: g, count: 2, gpu_request: 1, group_name: g, min_available: 3},
          {name: launcher, cpu: 1, group_name: g, min_available: 3}]
  - idle: [lone, g]
  - expect: {evicted: []}
  - config: {evictIdleAfter: 1h}
  - idle: [lone, g-0]
  - expect: {evicted: lone}
  - idle: g
  - expect: {running: []}

- name: a job that asks for a guaranteed model goes first, whatever its team borrows of another
  config: {teams: {owner: {namespaces: owner, guarantee: {models: {A100: {gpu: 1}}}}}}
  nodes: {a: 4, b: {gpus: 1, model: A100}}
  steps:
  - run: [{name: slow, ns: owner, count: 4, gpu_request: 1, on: a}, {name: loan, ns: guest, gpu_request: 1}]
  - create: [{name: next, ns: guest, gpu_request: 1}, {name: back, ns: owner, gpu_request: 1, gpu_model: A100}]
  - succeed: loan
  - expect: {running: [slow, back]}

- name: the guarantee of one model puts no job for another first
  config: {teams: {owner: {namespaces: owner, guarantee: {models: {A100: {gpu: 1}}}}}}
  nodes: {a: 1, b: {gpus: 1, model: A100}}
  steps:
  - run: {name: first, ns: other, gpu_request: 1, on: a}
  - create: [{name: older, ns: guest, gpu_request: 1, gpu_model: T4}, {name: slow, ns: owner, gpu_request: 1, gpu_model: T4}]
  - succeed: first
  - expect: {running: older}

- name: at the limit of one model an urgent pod evicts nobody on another
  config: {teams: {t: {namespaces: [one, two], limit: {models: {A100: {gpu: 1}}}}}}
  nodes: {a: 64, b: 64, c: {gpus: 1, model: A100}, d: {gpus: 1, model: A100}}
  steps:
  - run: {name: fast, ns: two, gpu_request: 1, on: c, class: 1}
  - create: {name: slow, ns: two, count: 1200, gpu_request: 0.1, gpu_model: T4, cpu: 0}
  - wait: 30s
  - create: {name: urgent, ns: one, gpu_request: 1, on: d, class: 5}
  - wait: 5s
  - expect: {evicted: fast, started: {urgent: 1}}

- name: a queue at the limit of one model holds back no pod for another
  config:
    teams:
      org: {limit: {gpu: 5, models: {A100: {gpu: 2}}}}
      x: {parent: org, namespaces: x}
  nodes: {a: 4, b: {gpus: 4, model: A100}}
  steps:
  - run: {name: first, ns: x, gpu_request: 1, gpu_model: A100}
  - create: {name: large, ns: x, gpu_request: 2, gpu_model: A100}
  - wait: 70s
  - create: [{name: fast, ns: x, gpu_request: 1, gpu_model: A100}, {name: any, ns: x, gpu_request: 1},
             {name: slow, ns: x, count: 3, gpu_request: 1, gpu_model: T4}]
  - expect: {started: {fast: 0, any: 0, slow: 2}}
  - succeed: first
  - expect: {started: {large: 1}}

- name: an idle gang stays whole if a budget protects one member
  config: {evictIdleAfter: 1h}
  nodes: {a: 2}
  steps:
  - run: [{name: g-0, gpu_request: 1, group_name: g, min_available: 2},
          {name: g-1, gpu_request: 1, group_name: g, min_available: 2, guarded: true}]
  - idle: [g-0, g-1]
  - expect: {evicted: []}

- name: a gang that only its limit or quota holds back is told so
  config: {quotas: {capped: {gpu: 2}}, teams: {one: {namespaces: one, limit: {gpu: 2}}}}
  nodes: {a: 8}
  steps:
  - create: [{name: g, ns: one, count: 3, gpu_request: 1, group_name: g, min_available: 3},
             {name: h, ns: capped, count: 3, gpu_request: 1, group_name: h, min_available: 3}]
  - wait: 20s
  - expect: {waiting: {g-2: over_limit, h-2: over_quota}}

- name: GPUs of a model that is not guaranteed are all borrowed
  config: {teams: {one: {namespaces: one, guarantee: {models: {A100: {gpu: 2}}}}}}
  nodes: {a: {gpus: 4, model: T4}}
  steps:
  - run: [{name: first, ns: one, count: 2, gpu_request: 1}, {name: other, ns: two, gpu_request: 1},
          {name: brief, ns: three, gpu_request: 1}]
  - create: {name: more, ns: one, gpu_request: 1, gpu_model: T4}
  - create: {name: next, ns: two, gpu_request: 1}
  - succeed: brief
  - expect: {running: [first, other, next]}

- name: a preemptor keeps its room while a later one's victims still count under the quota
  config: {quotas: {default: {gpu: 3}}}
  nodes: {a: 4}
  steps:
  - run: {name: spared, gpu_request: 1, class: 2}
  - run: {name: slow, gpu_request: 1, class: 1, grace: 30}
  - run: {name: quick, gpu_request: 1, grace: 3}
  - create: {name: first, gpu_request: 1, class: 5}
  - pause: true
  - wait: 3s
  - create: {name: second, gpu_request: 1, class: 5, group_name: g, min_available: 1}
  - expect: {evicted: [quick, slow]}
  - pause: false
  - wait: 2s
  - expect: {keeping: [first, second]}
  - wait: 1m
  - expect: {running: [first, second, spared]}
