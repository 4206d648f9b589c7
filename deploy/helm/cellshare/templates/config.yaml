{{- $none := "# No cells: each node's GPUs are as its agent reports them.\nscheduler: {}\n" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cellshare.metadata" (list . "config" "cellshare-config") | nindent 2 }}
data:
  {{- dict "kubeshare-config.yaml" (.Values.config | default $none) | toYaml | nindent 2 }}
---
# The scheduler writes its last good cell file here, and starts from that if the file above is broken.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cellshare.metadata" (list . "config-backup" "cellshare-config-backup") | nindent 2 }}
{{- /* A release that wrote no copy is upgraded with the file that it runs on. */}}
{{- $kept := (lookup "v1" "ConfigMap" .Release.Namespace "cellshare-config-backup").data | default dict }}
{{- $running := (lookup "v1" "ConfigMap" .Release.Namespace "cellshare-config").data | default dict }}
{{- if not (get $kept "kubeshare-config.yaml") }}
{{- with get $kept "initial-kubeshare-config.yaml" | default (get $running "kubeshare-config.yaml") }}
{{- /* A ConfigMap holds 1 MiB, and the scheduler's own copy must fit beside this. */}}
{{- if lt (add (len .) (len ($.Values.config | default $none))) 1000000 }}
data:
  {{- dict "initial-kubeshare-config.yaml" . | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cellshare.metadata" (list . "scheduler" "cellshare-kube-scheduler") | nindent 2 }}
data:
  config.yaml: |
    {{- .Files.Get "files/kube-scheduler.yaml" | trim | nindent 4 }}
