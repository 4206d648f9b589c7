# Made from the chart by generate.sh.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cellshare
  namespace: "cellshare"
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare
rules:
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  # These give gangs their size.
  - {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
  # These say which GPUs a DRA driver hands out.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
  # No such resource exists: the admission policy asks for this permission.
  - {apiGroups: [sharedgpu], resources: [allocations], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, namespace: "cellshare", name: cellshare}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-volume-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, namespace: "cellshare", name: cellshare}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "cellshare"}
subjects:
  - {kind: ServiceAccount, namespace: "cellshare", name: cellshare}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-lease
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kubeshare-scheduler]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-config-backup
  namespace: cellshare
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cellshare-config-backup], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-lease
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "cellshare-lease"}
subjects:
  - {kind: ServiceAccount, namespace: "cellshare", name: cellshare}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-config-backup
  namespace: cellshare
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "cellshare-config-backup"}
subjects:
  - {kind: ServiceAccount, namespace: "cellshare", name: cellshare}
