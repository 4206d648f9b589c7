{{/*
Names are fixed, since a cluster has room for one release: two would book the same GPUs.
The first three helpers take (list $ COMPONENT), and cellshare.metadata a name after that.
*/}}

{{- define "cellshare.selector" -}}
app.kubernetes.io/name: cellshare
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "cellshare.labels" -}}
{{ include "cellshare.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{- define "cellshare.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "cellshare.labels" . | nindent 2 }}
{{- end }}

{{- define "cellshare.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* A pod's placement, from (list $ .Values.scheduler) or (list $ .Values.agent). */}}
{{- define "cellshare.placement" -}}
{{- $values := last . -}}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") ($values.nodeSelector | default dict) | toYaml | nindent 2 }}
{{- with $values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Not empty unless it is turned off. Values that were reused from an upgrade may lack the key. */}}
{{- define "cellshare.memoryGuard" -}}
{{ if ne (toString .Values.agent.memoryGuard) "false" }}on{{ end }}
{{- end }}

{{/* Likewise. */}}
{{- define "cellshare.vendorDialect" -}}
{{ if or (not (kindIs "slice" .Values.dialects)) (has "vendor" .Values.dialects) }}on{{ end }}
{{- end }}

{{/* cert-manager's has a name of its own, since Helm would refuse to take that Secret over. */}}
{{- define "cellshare.certificateSecret" -}}
{{ eq .Values.webhook.certificate.source "cert-manager" | ternary "cellshare-issued" "cellshare-certificate" }}
{{- end }}

{{/* A role and its binding, from a dict of root, component, account, name, and rules or
builtIn. With a namespace it is a Role. */}}
{{- define "cellshare.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "cellshare.labels" (list .root .component) | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- trim . | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .builtIn | default .name | quote }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ .root.Release.Namespace | quote }}, name: {{ .account }}}
{{- end }}
