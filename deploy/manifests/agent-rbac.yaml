# Made from the chart by generate.sh.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cellshare-agent
  namespace: "cellshare"
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # To see that another GPU plugin is on its way to a new node.
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "cellshare-agent"}
subjects:
  - {kind: ServiceAccount, namespace: "cellshare", name: cellshare-agent}
---
# RBAC can only grant patching every part of every node. This narrows it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cellshare-agent
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes]}
  matchConditions:
    - name: is-the-agent
      expression: >-
        request.userInfo.?username.orValue('') ==
        'system:serviceaccount:cellshare:cellshare-agent'
  variables:
    - {name: notes, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - expression: >-
        object.metadata.name in
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may change only the node that it runs on
    - expression: >-
        object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        [variables.notes, variables.oldNotes].all(side, side.all(key,
        key in ["sharedgpu/gpus","sharedgpu/topology"] ||
        variables.notes[?key] == variables.oldNotes[?key]))
      message: an agent may change only the annotations that describe its GPUs
---
# The same for deleting pods. An Eviction could not be narrowed so, since it does not name the node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cellshare-agent-evicts
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: is-the-agent
      expression: >-
        request.userInfo.?username.orValue('') ==
        'system:serviceaccount:cellshare:cellshare-agent'
  validations:
    - expression: >-
        'sharedgpu/allocation' in oldObject.metadata.?annotations.orValue({}) &&
        oldObject.spec.?nodeName.orValue('') in
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may delete only the GPU pods of the node that it runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cellshare-agent
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: cellshare-agent
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cellshare-agent-evicts
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: cellshare-agent-evicts
  validationActions: [Deny]
