{{- if and .Values.limiter.enabled (not .Values.agent.enabled) }}
{{- fail "limiter.enabled needs agent.enabled, since the agent gives containers the library" }}
{{- end }}
{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $onHost := eq $agent.driverRoot "/" }}
{{- $installer := .Values.gke.driverInstaller }}
{{- if and $installer.enabled (not $agent.driverDir) }}
{{- fail "gke.driverInstaller needs agent.driverDir; add -f presets/gke.yaml" }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "cellshare.metadata" (list . "agent" "cellshare-agent") | nindent 2 }}
spec:
  # No surge: two agents on a node would share one socket.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "cellshare.selector" (list . "agent") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cellshare.labels" (list . "agent") | nindent 8 }}
    spec:
      serviceAccountName: cellshare-agent
      hostPID: true  # drivers name processes by their host PID, and /proc/1/root is the host's files
      {{- include "cellshare.placement" (list . $agent) | nindent 6 }}
      {{- with $agent.nodeLabel }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              {{- range kindIs "string" . | ternary (list .) . }}
              - matchExpressions: [{key: {{ quote . }}, operator: Exists}]
              {{- end }}
      {{- end }}
      {{- if $installer.enabled }}
      hostNetwork: true  # as in Google's own DaemonSet
      initContainers:
        - name: driver-installer
          image: {{ quote $installer.image }}
          imagePullPolicy: {{ $installer.pullPolicy }}
          # This runs at each start of the agent, and must leave a driver that is in use alone.
          command: [bash, -c, 'grep -q "^nvidia " /proc/modules || exec /cos-gpu-installer install']
          env:
            - {name: ROOT_MOUNT_DIR, value: /root}
            - {name: NVIDIA_INSTALL_DIR_HOST, value: {{ quote $agent.driverDir }}}
            - {name: NVIDIA_INSTALL_DIR_CONTAINER, value: /usr/local/nvidia}
            - {name: VULKAN_ICD_DIR_HOST, value: {{ print $agent.driverDir "/vulkan/icd.d" | quote }}}
            - {name: VULKAN_ICD_DIR_CONTAINER, value: /etc/vulkan/icd.d}
            - {name: COS_TOOLS_DIR_HOST, value: /var/lib/cos-tools}
            - {name: COS_TOOLS_DIR_CONTAINER, value: /build/cos-tools}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: root, mountPath: /root}
            - {name: dev, mountPath: /dev}
            - {name: driver, mountPath: /usr/local/nvidia}
            - {name: vulkan, mountPath: /etc/vulkan/icd.d}
            - {name: cos-tools, mountPath: /build/cos-tools}
      {{- end }}
      containers:
        - name: agent
          {{- include "cellshare.image" . | nindent 10 }}
          command: [cellshare-agent]
          args:
            - --listen=[$(POD_IP)]:8890
            - --kubelet-dir=/var/lib/kubelet
            - --host-root=/proc/1/root
            - --sys-dir=/sys
            - {{ print "--dev-dir=" (clean (print $agent.driverRoot "/dev")) | quote }}
            - {{ print "--state-dir=" $agent.stateDir | quote }}
            {{- with $agent.driverDir }}
            - {{ print "--driver-dir=" . | quote }}
            - {{ print "--nvml-dir=" . "/lib64" | quote }}
            {{- else }}
            {{- if not $onHost }}
            {{- /* Debian's own links go through /etc/alternatives, so its folder is named too. */}}
            {{- range list "lib/x86_64-linux-gnu" "lib/x86_64-linux-gnu/nvidia/current" "lib/aarch64-linux-gnu" "lib/aarch64-linux-gnu/nvidia/current" "lib64" "lib" }}
            - {{ printf "--nvml-dir=%s/usr/%s" $agent.driverRoot . | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            - {{ print "--driver-from=" ($agent.driverFrom | default "auto") | quote }}
            {{- if kindIs "slice" $agent.fatalXids }}
            - {{ print "--fatal-xids=" (join "," $agent.fatalXids | default "none") | quote }}
            {{- end }}
            {{- if not (include "cellshare.memoryGuard" .) }}
            - --no-memory-guard
            {{- end }}
            {{- if not (include "cellshare.vendorDialect" .) }}
            - --no-vendor-resource
            {{- end }}
            {{- if .Values.limiter.enabled }}
            - --limiter=/usr/lib/cellshare/libcellshare-limiter.so
            {{- end }}
            {{- with $agent.jobMappingDir }}
            - {{ print "--job-mapping-dir=" . | quote }}
            {{- end }}
            {{- /* Two elements, since --flag= with nothing after it would take the next one. */}}
            - --topology-annotation
            - {{ quote $agent.topologyAnnotation }}
            {{- range $agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: metrics, containerPort: 8890}
          readinessProbe:
            httpGet: {path: /readyz, port: 8890}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 8890}
            initialDelaySeconds: 10
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml $agent.resources | nindent 12 }}
          # It opens the GPUs, and makes device files.
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: state, mountPath: {{ quote $agent.stateDir }}}
            - {name: cdi, mountPath: /var/run/cdi}
            - {name: dev, mountPath: /dev}
            - {name: sys, mountPath: /sys, readOnly: true}
            {{- if $agent.driverDir }}
            - {name: driver, mountPath: {{ quote $agent.driverDir }}, readOnly: true, mountPropagation: HostToContainer}
            {{- else if not $onHost }}
            # The folder above, since a driver container mounts its root there after we have started.
            - {name: driver, mountPath: {{ dir $agent.driverRoot | quote }}, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- with $agent.jobMappingDir }}
            - {name: job-mapping, mountPath: {{ quote . }}}
            {{- end }}
      volumes:
        {{- /* Kubelet's --root-dir moves only the second. */}}
        - {name: device-plugins, hostPath: {path: {{ quote $agent.devicePluginDir }}, type: Directory}}
        - {name: pod-resources, hostPath: {path: {{ print $agent.kubeletDir "/pod-resources" | quote }}, type: Directory}}
        - {name: state, hostPath: {path: {{ quote $agent.stateDir }}, type: DirectoryOrCreate}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
        {{- if or $agent.driverDir (not $onHost) }}
        - {name: driver, hostPath: {path: {{ $agent.driverDir | default (dir $agent.driverRoot) | quote }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- with $agent.jobMappingDir }}
        - {name: job-mapping, hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $installer.enabled }}
        - {name: root, hostPath: {path: /, type: Directory}}
        - {name: vulkan, hostPath: {path: {{ print $agent.driverDir "/vulkan/icd.d" | quote }}, type: DirectoryOrCreate}}
        - {name: cos-tools, hostPath: {path: /var/lib/cos-tools, type: DirectoryOrCreate}}
        {{- end }}
{{- end }}
