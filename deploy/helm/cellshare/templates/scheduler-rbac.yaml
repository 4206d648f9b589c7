{{- define "cellshare.schedulerRules" }}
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
{{- end }}
{{- define "cellshare.leaseRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kubeshare-scheduler]
  verbs: [get, list, watch, update]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "cellshare.metadata" (list . "scheduler" "cellshare") | nindent 2 }}

{{- /* The built-in roles follow the cluster's version. Ours add only what those lack. */}}
{{- $grant := dict "root" . "component" "scheduler" "account" "cellshare" }}
{{- range list "kube-scheduler" "volume-scheduler" }}
{{- include "cellshare.grant" (merge (dict "name" (print "cellshare-" .) "builtIn" (print "system:" .)) $grant) }}
{{- end }}
{{- include "cellshare.grant" (merge (dict "name" "cellshare" "rules" (include "cellshare.schedulerRules" .)) $grant) }}
{{- include "cellshare.grant" (merge (dict "name" "cellshare-lease" "namespace" "kube-system" "rules" (include "cellshare.leaseRules" .)) $grant) }}
{{- $backup := `- {apiGroups: [""], resources: [configmaps], resourceNames: [cellshare-config-backup], verbs: [get, patch]}` }}
{{- include "cellshare.grant" (merge (dict "name" "cellshare-config-backup" "namespace" .Release.Namespace "rules" $backup) $grant) }}
{{- if (.Values.autoscaling).enabled }}
{{- $rules := `- {apiGroups: [""], resources: [pods], verbs: [create]}` }}
{{- include "cellshare.grant" (merge (dict "name" "cellshare-placeholders" "namespace" .Release.Namespace "rules" $rules) $grant) }}
{{- end }}
