{{- /* `helm uninstall` prints no notes, but it names what it keeps. A hook would need a pod, and so
would hold up the removal of an installation that cannot start one. */}}
{{- $name := printf "%s-read-me-if-gpu-pods-are-pending" .Release.Name -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cellshare.metadata" (list . "notice" $name) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  README: |
    Once cellshare is uninstalled, nothing places the pods that were waiting for it, and some show
    as SchedulingGated. Installing it again starts them. Otherwise delete them, since a pod's
    scheduler cannot be changed; their controllers then make new ones. To see them, write get for delete:

      kubectl delete pods --all-namespaces --field-selector spec.schedulerName=kubeshare-scheduler,spec.nodeName=

    A pod that names another scheduler only needs the gate sharedgpu/queue lifted:

      kubectl patch pod NAME --namespace NAMESPACE --patch '{"spec":{"schedulingGates":[{"$patch":"delete","name":"sharedgpu/queue"}]}}'

    Then remove this notice:

      kubectl delete configmap {{ $name }} --namespace {{ .Release.Namespace }}
