# Gangs that take their name and minimum from a controller, or from another system's form.

- name: a Job gives the lesser of its parallelism and completions, and its edits count
  nodes: {a: 2}
  steps:
  - create: {name: g, count: 3, <<: &of-job {gpu_request: 1, gang: true, controller: train}}
  - expect: {waiting: {g: no_pod_group}}
    apply: {<<: &job {apiVersion: batch/v1, kind: Job, name: train}, spec: {parallelism: 8, completions: 3}}
  - expect: {waiting: {g: gang_no_room}}
    apply: {<<: *job, spec: {parallelism: 2, completions: 3}}
    fail: g-2
  - expect: {running: [g-0, g-1]}

- name: two Jobs are two gangs
  nodes: {a: 2}
  apply: {<<: *job, spec: {parallelism: 2}}
  steps:
  - apply: {<<: *job, name: other, spec: {parallelism: 2}}
  - create: [{name: one, <<: *of-job}, {name: two, <<: *of-job, controller: other}]
  - expect: {waiting: {one: gang_incomplete, two: gang_incomplete}}

- name: a Job's own count stands in for pods that succeeded and were deleted
  nodes: {a: 4}
  apply: {<<: *job, spec: {parallelism: 6, completions: 6}, status: {succeeded: 1, failedIndexes: "1,3-4"}}
  steps:
  - create: {name: first, <<: *of-job}
  - expect: {waiting: {first: gang_incomplete}}
  - run: {name: second, <<: *of-job}

- name: a Job past the largest gang is refused
  nodes: {a: 1}
  apply: {<<: *job, spec: {parallelism: 20000}}
  steps:
  - create: {name: g, <<: *of-job}
  - expect: {waiting: {g: gang_too_large}}

- name: a parallel StatefulSet gives its replicas
  nodes: {a: 2}
  apply: {<<: &set {apiVersion: apps/v1, kind: StatefulSet, name: db}, spec: {replicas: 2, podManagementPolicy: Parallel}}
  steps:
  - create: {name: first, <<: &of-set {gpu_request: 1, gang: true, controller: *set}}
  - expect: {waiting: {first: gang_incomplete}}
  - run: {name: second, <<: *of-set}

- name: an ordered StatefulSet is told that it cannot be a gang
  nodes: {a: 2}
  apply: {<<: *set, spec: {replicas: 2, podManagementPolicy: OrderedReady}}
  steps:
  - create: {name: first, <<: *of-set}
  - expect: {waiting: {first: gang_in_turn}}

- name: each group of a LeaderWorkerSet is a gang
  nodes: {a: 4}
  steps:
  - create:
    - &leader
      name: leader
      gpu_request: 1
      annotations: {leaderworkerset.sigs.k8s.io/size: 3}
      labels: &in-set {leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: 0, leaderworkerset.sigs.k8s.io/worker-index: 0}
    - {<<: *leader, name: other, labels: {<<: *in-set, leaderworkerset.sigs.k8s.io/group-index: 1}}
  - apply: {<<: &lws {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: llm}, spec: {startupPolicy: LeaderCreated}}
  - expect: {waiting: {leader: gang_incomplete}}
  - create: &workers {<<: *leader, name: worker, count: 2, labels: {<<: *in-set, leaderworkerset.sigs.k8s.io/worker-index: 1}}
  - expect: {running: [leader, worker]}

- name: a leader that must be ready first starts alone, and its workers together
  nodes: {a: 2}
  apply: {<<: *lws, spec: {startupPolicy: LeaderReady}}
  steps:
  - run: *leader
  - create: *workers
  - wait: 10m
  - {expect: {running: leader}, nodes: {b: 1}}
  - expect: {running: [leader, worker]}

- name: a leader that asks for a gang is told if it must be placed first
  nodes: {a: 4}
  apply: {<<: *lws, metadata: {annotations: {leaderworkerset.sigs.k8s.io/exclusive-topology: rack}}}
  steps:
  - create: {<<: *leader, gang: true}
  - expect: {waiting: {leader: gang_in_turn}}

- name: Volcano's PodGroup gives the minimum, and not one of the same name in the other API
  nodes: {a: 2}
  groups: {g: 1}
  steps:
  - create: {name: first, <<: &volcano {gpu_request: 1, annotations: {scheduling.k8s.io/group-name: g}}}
  - expect: {waiting: {first: no_pod_group}}
    apply: {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, name: g, spec: {minMember: 2}}
  - expect: {waiting: {first: gang_incomplete}}
  - run: {name: second, <<: *volcano}

- name: a pod can opt out of another system's gang
  nodes: {a: 1}
  steps:
  - run: {name: alone, <<: *volcano, gang: false}

- name: Kueue's group is a gang, whose succeeded pods count with no controller
  nodes: {a: 2}
  steps:
  - create: &kueue
      name: first
      gpu_request: 1
      labels: {kueue.x-k8s.io/pod-group-name: g}
      annotations: &count {kueue.x-k8s.io/pod-group-total-count: 2}
  - expect: {waiting: {first: gang_incomplete}}
  - run: {<<: *kueue, name: second}
  - {succeed: first, fail: second}
  - run: {<<: *kueue, name: retry}

- name: Kueue's group is no gang if its pods may be made one by one
  nodes: {a: 2}
  steps:
  - run: {<<: *kueue, annotations: {<<: *count, kueue.x-k8s.io/pod-group-fast-admission: true}}
