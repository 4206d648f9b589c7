# Guards allocations. It runs inside the API server, so it holds while cellshare is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cellshare-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/status]
  variables:
    # A key of either list may end in .NAME, for one container.
    - name: requests
      expression: >-
        ['sharedgpu/gpu_request', 'sharedgpu/gpu_limit', 'sharedgpu/gpu_mem', 'sharedgpu/gpu_count']
    - name: results
      expression: >-
        ['sharedgpu/allocation', 'sharedgpu/gpu_uuid', 'sharedgpu/cell_id',
        'sharedgpu/booked_share', 'sharedgpu/booked_limit', 'sharedgpu/booked_memory']
    - name: progress
      expression: "['sharedgpu/group_state', 'sharedgpu/reserved']"
    - name: notes
      expression: object.metadata.?annotations.orValue({})
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldNotes
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: oldLabels
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
    # These three are pairs: of the pod as it would be, and as it was.
    - name: keys
      expression: "[[variables.notes, variables.labels], [variables.oldNotes, variables.oldLabels]]"
    # Containers' names, and '' for the whole pod.
    - name: askers
      expression: >-
        variables.keys.map(pod, pod.map(side, side.filter(key, key.split('.')[0] in variables.requests)))
        .map(found, (found[0] + found[1]).map(key, key.split('.', 2)[?1].orValue('')))
    # Not quantity(), which fails on a mistyped value, and on spaces that cellshare accepts.
    - name: zeroLimits
      expression: >-
        variables.keys.map(pod, pod.map(side, side.filter(key, key.split('.')[0] == 'sharedgpu/gpu_limit' &&
        side[key].trim().matches('^[+]?[0.]+([^0-9.]|$)')))).map(found, found[0] + found[1])
    # A pod that asks for the vendor's resource can reach a node first, and be booked there.
    - name: adopts
      expression: >-
        oldObject != null && oldObject.spec.?nodeName.orValue('') != '' &&
        !variables.oldNotes[?'sharedgpu/allocation'].orValue('').contains(oldObject.metadata.uid) &&
        variables.notes[?'sharedgpu/allocation'].orValue('').contains(oldObject.metadata.uid) &&
        authorizer.group('sharedgpu').resource('allocations').check('create').allowed() &&
        [object.spec.?initContainers.orValue([]), object.spec.containers].exists(list, list.exists(each,
        each.?resources.?limits.orValue({}).exists(name, name.matches('^(nvidia|amd)[.]com/'))))
  validations:
    - expression: >-
        [variables.notes, variables.oldNotes].all(side, side.all(key,
        !(key.split('.')[0] in variables.results) || variables.notes[?key] == variables.oldNotes[?key])) ||
        variables.adopts
      message: only cellshare writes a pod's allocation; remove or restore these sharedgpu annotations
    - expression: >-
        variables.progress.all(key, variables.notes[?key] == variables.oldNotes[?key]) ||
        authorizer.group('sharedgpu').resource('allocations').check('create').allowed()
      message: only cellshare writes sharedgpu/group_state and sharedgpu/reserved
    - expression: >-
        oldObject == null || oldObject.spec.?nodeName.orValue('') == '' ||
        [[variables.notes, variables.oldNotes], [variables.labels, variables.oldLabels]].all(pair,
        pair.all(side, side.all(key, !key.startsWith('sharedgpu/') || key == 'sharedgpu/retry' ||
        key in variables.progress || pair[0][?key] == pair[1][?key]))) || variables.adopts
      message: a bound pod's GPU request cannot change; delete the pod and create it again
    # The webhook prepares containers only at creation, so a GPU booked later would not reach them.
    - expression: >-
        oldObject == null || oldObject.spec.?nodeName.orValue('') != '' ||
        sets.equivalent(variables.askers[0], variables.askers[1]) &&
        sets.equivalent(variables.zeroLimits[0], variables.zeroLimits[1]) &&
        variables.notes[?'sharedgpu/containers'].or(variables.labels[?'sharedgpu/containers']) ==
        variables.oldNotes[?'sharedgpu/containers'].or(variables.oldLabels[?'sharedgpu/containers'])
      message: >-
        which containers get a GPU is settled when a pod is created, and only the amounts can change;
        delete the pod and create it again with the new request
    - expression: >-
        oldObject != null || object.spec.?nodeName.orValue('') == '' || variables.askers[0].size() == 0
      message: a GPU pod cannot set spec.nodeName; use nodeSelector with kubernetes.io/hostname
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cellshare-pods
spec:
  policyName: cellshare-pods
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cellshare-bindings
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [CREATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/binding, bindings]
  validations:
    # No such resource exists. It is a permission to give to cellshare's account alone.
    - expression: >-
        ![object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})]
        .exists(keys, keys.exists(key, key.startsWith('sharedgpu/'))) ||
        authorizer.group('sharedgpu').resource('allocations').check('create').allowed()
      message: only cellshare, which may create allocations.sharedgpu, puts sharedgpu keys in a Binding
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cellshare-bindings
spec:
  policyName: cellshare-bindings
  validationActions: [Deny]
