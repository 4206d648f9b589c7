{{- define "cellshare.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- $prometheus := .Values.prometheus }}
{{- $secretKeys := or $prometheus.tokenKey $prometheus.passwordKey $prometheus.caKey }}
{{- if and $secretKeys (not (and $prometheus.url $prometheus.secretName)) }}
{{- fail "prometheus.tokenKey, passwordKey and caKey need prometheus.url and prometheus.secretName" }}
{{- else if and $prometheus.secretName (not $secretKeys) }}
{{- fail "prometheus.secretName needs prometheus.tokenKey, passwordKey or caKey" }}
{{- else if or (ne (empty $prometheus.user) (empty $prometheus.passwordKey)) (and $prometheus.user $prometheus.tokenKey) }}
{{- fail "give prometheus.user together with prometheus.passwordKey, or else prometheus.tokenKey" }}
{{- end }}
{{- /* Without a distribution's suffix, such as -gke.100 or +k3s1. Argo CD may give only 1.34. */}}
{{- $version := semver .Capabilities.KubeVersion.Version }}
{{- $clusterVersion := printf "v%d.%d.%d" $version.Major $version.Minor $version.Patch -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cellshare.metadata" (list . "scheduler" "cellshare") | nindent 2 }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  # GPU pods are refused while no replica answers the webhook.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "cellshare.selector" (list . "scheduler") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cellshare.labels" (list . "scheduler") | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: cellshare
        # kube-scheduler reads its file only at start.
        checksum/kube-scheduler: {{ .Files.Get "files/kube-scheduler.yaml" | sha256sum | quote }}
    spec:
      serviceAccountName: cellshare
      {{- include "cellshare.placement" (list . .Values.scheduler) | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "cellshare.selector" (list . "scheduler") | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Kubelet pulls and starts these in order, so cellshare is there for kube-scheduler's probes.
      containers:
        - name: cellshare
          {{- include "cellshare.image" . | nindent 10 }}
          command: [cellshare, serve]
          args:
            - --config=/etc/cellshare/config/kubeshare-config.yaml
            - --config-backup={{ .Release.Namespace }}/cellshare-config-backup
            - --listen=127.0.0.1:8888
            - --status-listen=[$(POD_IP)]:8889
            - --ui-listen=127.0.0.1:8891
            - --leader-elect
            - --lease=kube-system/kubeshare-scheduler
            - --admission-listen=[$(POD_IP)]:{{ .Values.webhook.port }}
            - --admission-cert-file=/etc/cellshare/certificate/tls.crt
            - --admission-key-file=/etc/cellshare/certificate/tls.key
            {{- range .Values.gpuPods.tolerations }}
            - {{ print "--toleration=" . | quote }}
            {{- end }}
            {{- if include "cellshare.vendorDialect" . }}
            - --dialect=vendor
            {{- end }}
            {{- range without (.Values.dialects | default list) "vendor" }}
            - --dialect={{ . }}
            {{- end }}
            {{- if (.Values.autoscaling).enabled }}
            - --autoscaling={{ .Release.Namespace }}
            - --autoscaling-owner=$(POD_NAME)/$(POD_UID)
            - {{ print "--autoscaling-resource=" (.Values.autoscaling.resource | default "nvidia.com/gpu") | quote }}
            {{- end }}
            {{- with .Values.gpuPods.runtimeClass }}
            - {{ print "--runtime-class=" . | quote }}
            {{- end }}
            {{- if not .Values.agent.enabled }}
            - --no-slot
            {{- end }}
            {{- with $prometheus.url }}
            - {{ print "--prometheus=" . | quote }}
            {{- end }}
            {{- with $prometheus.user }}
            - {{ print "--prometheus-user=" . | quote }}
            {{- end }}
            {{- range $kind := list "token" "password" "ca" }}
            {{- with get $prometheus (print $kind "Key") }}
            - {{ printf "--prometheus-%s-file=/etc/cellshare/prometheus/%s" $kind . | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # Of either IP family; an address without a host would be IPv4.
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- if (.Values.autoscaling).enabled }}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            {{- end }}
          ports:
            - {name: admission, containerPort: {{ .Values.webhook.port }}}
            - {name: metrics, containerPort: 8889}
          # Until the Service has stopped sending it GPU pods to admit.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          readinessProbe:
            httpGet: {path: /readyz, port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: 8889}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.scheduler.resources | nindent 12 }}
          {{- include "cellshare.confined" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/cellshare/config, readOnly: true}
            - {name: certificate, mountPath: /etc/cellshare/certificate, readOnly: true}
            {{- if $secretKeys }}
            - {name: prometheus, mountPath: /etc/cellshare/prometheus, readOnly: true}
            {{- end }}
        - name: kube-scheduler
          {{- with .Values.kubeScheduler }}
          image: {{ printf "%s:%s" .image.repository (.image.tag | default $clusterVersion) | quote }}
          command: [kube-scheduler]
          args:
            - --config=/etc/kube-scheduler/config.yaml
            - --secure-port=0
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          resources:
            {{- toYaml .resources | nindent 12 }}
          {{- end }}
          # Both ask cellshare, so that the Lease passes on when that has died or hung. The first
          # is short for the same reason; cellshare answers before it has read the cluster.
          startupProbe:
            httpGet: {path: /healthz, port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 10
          livenessProbe:
            httpGet: {path: /healthz, port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          {{- include "cellshare.confined" . | nindent 10 }}
          volumeMounts:
            - {name: kube-scheduler, mountPath: /etc/kube-scheduler, readOnly: true}
      volumes:
        - {name: config, configMap: {name: cellshare-config}}
        - {name: kube-scheduler, configMap: {name: cellshare-kube-scheduler}}
        - {name: certificate, secret: {secretName: {{ include "cellshare.certificateSecret" . }}}}
        {{- if $secretKeys }}
        - {name: prometheus, secret: {secretName: {{ quote $prometheus.secretName }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "cellshare.metadata" (list . "scheduler" "cellshare") | nindent 2 }}
spec:
  selector:
    {{- include "cellshare.selector" (list . "scheduler") | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission}
    - {name: metrics, port: 8889, targetPort: metrics}
{{- if gt (int .Values.scheduler.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "cellshare.metadata" (list . "scheduler" "cellshare") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "cellshare.selector" (list . "scheduler") | nindent 6 }}
{{- end }}
