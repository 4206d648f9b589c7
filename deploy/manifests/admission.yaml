# Made from the chart by generate.sh.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: cellshare
      namespace: cellshare
      path: /mutate
  failurePolicy: Fail
  matchConditions:
  - expression: '[object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})]
      .exists(keys, keys.exists(key, key.lowerAscii().startsWith(''sharedgpu/'')))
      || [object.spec.?initContainers.orValue([]), object.spec.containers].exists(list,
      list.exists(each, each.?resources.?limits.orValue({}).exists(name, name in [''sharedgpu/milli'',
      ''sharedgpu/memory''])))'
    name: has-a-sharedgpu-key
  name: gpu-pods.cellshare.sharedgpu
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-hide
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: cellshare
      namespace: cellshare
      path: /hide
  failurePolicy: Ignore
  name: hide.cellshare.sharedgpu
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - gpu-operator
      - nvidia-gpu-operator
      - cellshare
    - key: sharedgpu/sees-all-gpus
      operator: NotIn
      values:
      - "true"
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 2
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-vendor
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: cellshare
      namespace: cellshare
      path: /mutate
  failurePolicy: Ignore
  matchConditions:
  - expression: '[object.spec.?initContainers.orValue([]), object.spec.containers].exists(list,
      list.exists(each, each.?resources.?limits.orValue({}).exists(name, name == ''nvidia.com/gpu''
      || name == ''amd.com/gpu'' || name.startsWith(''nvidia.com/mig-''))))'
    name: asks-for-the-vendors-resource
  name: vendor.cellshare.sharedgpu
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - cellshare
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 2
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pods
      - pods/status
  validations:
  - expression: '[variables.notes, variables.oldNotes].all(side, side.all(key, !(key.split(''.'')[0]
      in variables.results) || variables.notes[?key] == variables.oldNotes[?key]))
      || variables.adopts'
    message: only cellshare writes a pod's allocation; remove or restore these sharedgpu
      annotations
  - expression: variables.progress.all(key, variables.notes[?key] == variables.oldNotes[?key])
      || authorizer.group('sharedgpu').resource('allocations').check('create').allowed()
    message: only cellshare writes sharedgpu/group_state and sharedgpu/reserved
  - expression: oldObject == null || oldObject.spec.?nodeName.orValue('') == '' ||
      [[variables.notes, variables.oldNotes], [variables.labels, variables.oldLabels]].all(pair,
      pair.all(side, side.all(key, !key.startsWith('sharedgpu/') || key == 'sharedgpu/retry'
      || key in variables.progress || pair[0][?key] == pair[1][?key]))) || variables.adopts
    message: a bound pod's GPU request cannot change; delete the pod and create it
      again
  - expression: oldObject == null || oldObject.spec.?nodeName.orValue('') != '' ||
      sets.equivalent(variables.askers[0], variables.askers[1]) && sets.equivalent(variables.zeroLimits[0],
      variables.zeroLimits[1]) && variables.notes[?'sharedgpu/containers'].or(variables.labels[?'sharedgpu/containers'])
      == variables.oldNotes[?'sharedgpu/containers'].or(variables.oldLabels[?'sharedgpu/containers'])
    message: which containers get a GPU is settled when a pod is created, and only
      the amounts can change; delete the pod and create it again with the new request
  - expression: oldObject != null || object.spec.?nodeName.orValue('') == '' || variables.askers[0].size()
      == 0
    message: a GPU pod cannot set spec.nodeName; use nodeSelector with kubernetes.io/hostname
  variables:
  - expression: '[''sharedgpu/gpu_request'', ''sharedgpu/gpu_limit'', ''sharedgpu/gpu_mem'',
      ''sharedgpu/gpu_count'']'
    name: requests
  - expression: '[''sharedgpu/allocation'', ''sharedgpu/gpu_uuid'', ''sharedgpu/cell_id'',
      ''sharedgpu/booked_share'', ''sharedgpu/booked_limit'', ''sharedgpu/booked_memory'']'
    name: results
  - expression: '[''sharedgpu/group_state'', ''sharedgpu/reserved'']'
    name: progress
  - expression: object.metadata.?annotations.orValue({})
    name: notes
  - expression: object.metadata.?labels.orValue({})
    name: labels
  - expression: 'oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})'
    name: oldNotes
  - expression: 'oldObject == null ? {} : oldObject.metadata.?labels.orValue({})'
    name: oldLabels
  - expression: '[[variables.notes, variables.labels], [variables.oldNotes, variables.oldLabels]]'
    name: keys
  - expression: variables.keys.map(pod, pod.map(side, side.filter(key, key.split('.')[0]
      in variables.requests))) .map(found, (found[0] + found[1]).map(key, key.split('.',
      2)[?1].orValue('')))
    name: askers
  - expression: variables.keys.map(pod, pod.map(side, side.filter(key, key.split('.')[0]
      == 'sharedgpu/gpu_limit' && side[key].trim().matches('^[+]?[0.]+([^0-9.]|$)')))).map(found,
      found[0] + found[1])
    name: zeroLimits
  - expression: oldObject != null && oldObject.spec.?nodeName.orValue('') != '' &&
      !variables.oldNotes[?'sharedgpu/allocation'].orValue('').contains(oldObject.metadata.uid)
      && variables.notes[?'sharedgpu/allocation'].orValue('').contains(oldObject.metadata.uid)
      && authorizer.group('sharedgpu').resource('allocations').check('create').allowed()
      && [object.spec.?initContainers.orValue([]), object.spec.containers].exists(list,
      list.exists(each, each.?resources.?limits.orValue({}).exists(name, name.matches('^(nvidia|amd)[.]com/'))))
    name: adopts
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-bindings
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods/binding
      - bindings
  validations:
  - expression: '![object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})]
      .exists(keys, keys.exists(key, key.startsWith(''sharedgpu/''))) || authorizer.group(''sharedgpu'').resource(''allocations'').check(''create'').allowed()'
    message: only cellshare, which may create allocations.sharedgpu, puts sharedgpu
      keys in a Binding
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-pods
spec:
  policyName: cellshare-pods
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/version: 0.1.0
  name: cellshare-bindings
spec:
  policyName: cellshare-bindings
  validationActions:
  - Deny
