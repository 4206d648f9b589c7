{{- define "cellshare.agentRules" }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch{{ if include "cellshare.memoryGuard" . }}, delete{{ end }}]}
- {apiGroups: [""], resources: [events], verbs: [create]}
# To see that another GPU plugin is on its way to a new node.
- {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
{{- end }}

{{- if .Values.agent.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "cellshare.metadata" (list . "agent" "cellshare-agent") | nindent 2 }}

{{- $grant := dict "root" . "component" "agent" "account" "cellshare-agent" "name" "cellshare-agent" }}
{{- include "cellshare.grant" (merge (dict "rules" (include "cellshare.agentRules" .)) $grant) }}
---
# RBAC can only grant patching every part of every node. This narrows it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cellshare-agent
  labels:
    {{- include "cellshare.labels" (list . "agent") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes]}
  matchConditions:
    - name: is-the-agent
      expression: >-
        request.userInfo.?username.orValue('') ==
        'system:serviceaccount:{{ .Release.Namespace }}:cellshare-agent'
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
        key in {{ list "sharedgpu/gpus" .Values.agent.topologyAnnotation | compact | toJson }} ||
        variables.notes[?key] == variables.oldNotes[?key]))
      message: an agent may change only the annotations that describe its GPUs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cellshare-agent
  labels:
    {{- include "cellshare.labels" (list . "agent") | nindent 4 }}
spec:
  policyName: cellshare-agent
  validationActions: [Deny]
{{- if include "cellshare.memoryGuard" . }}
---
# The same for deleting pods. An Eviction could not be narrowed so, since it does not name the node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cellshare-agent-evicts
  labels:
    {{- include "cellshare.labels" (list . "agent") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: is-the-agent
      expression: >-
        request.userInfo.?username.orValue('') ==
        'system:serviceaccount:{{ .Release.Namespace }}:cellshare-agent'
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
  name: cellshare-agent-evicts
  labels:
    {{- include "cellshare.labels" (list . "agent") | nindent 4 }}
spec:
  policyName: cellshare-agent-evicts
  validationActions: [Deny]
{{- end }}
{{- end }}
