# Made from the chart by generate.sh.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cellshare-agent
  namespace: "cellshare"
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: agent
    app.kubernetes.io/version: "0.1.0"
spec:
  # No surge: two agents on a node would share one socket.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      app.kubernetes.io/name: cellshare
      app.kubernetes.io/instance: "cellshare"
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cellshare
        app.kubernetes.io/instance: "cellshare"
        app.kubernetes.io/component: agent
        app.kubernetes.io/version: "0.1.0"
    spec:
      serviceAccountName: cellshare-agent
      hostPID: true  # drivers name processes by their host PID, and /proc/1/root is the host's files
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      priorityClassName: "system-node-critical"
      containers:
        - name: agent
          image: "cellshare:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [cellshare-agent]
          args:
            - --listen=[$(POD_IP)]:8890
            - --kubelet-dir=/var/lib/kubelet
            - --host-root=/proc/1/root
            - --sys-dir=/sys
            - "--dev-dir=/dev"
            - "--state-dir=/var/lib/cellshare"
            - "--driver-from=auto"
            - --topology-annotation
            - "sharedgpu/topology"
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
            requests:
              cpu: 10m
              memory: 64Mi
          # It opens the GPUs, and makes device files.
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: state, mountPath: "/var/lib/cellshare"}
            - {name: cdi, mountPath: /var/run/cdi}
            - {name: dev, mountPath: /dev}
            - {name: sys, mountPath: /sys, readOnly: true}
      volumes:
        - {name: device-plugins, hostPath: {path: "/var/lib/kubelet/device-plugins", type: Directory}}
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}}
        - {name: state, hostPath: {path: "/var/lib/cellshare", type: DirectoryOrCreate}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
