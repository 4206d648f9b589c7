# Made from the chart by generate.sh.
---
apiVersion: v1
kind: Service
metadata:
  name: cellshare
  namespace: "cellshare"
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: scheduler
  ports:
    - {name: admission, port: 443, targetPort: admission}
    - {name: metrics, port: 8889, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cellshare
  namespace: "cellshare"
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  # GPU pods are refused while no replica answers the webhook.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: cellshare
      app.kubernetes.io/instance: "cellshare"
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cellshare
        app.kubernetes.io/instance: "cellshare"
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/version: "0.1.0"
      annotations:
        kubectl.kubernetes.io/default-container: cellshare
        # kube-scheduler reads its file only at start.
        checksum/kube-scheduler: "62f44770b5747161f4ba9382fb78585197273778135cb0ba06904b96a1ecb5fc"
    spec:
      serviceAccountName: cellshare
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: "system-cluster-critical"
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: cellshare
              app.kubernetes.io/instance: "cellshare"
              app.kubernetes.io/component: scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Kubelet pulls and starts these in order, so cellshare is there for kube-scheduler's probes.
      containers:
        - name: cellshare
          image: "cellshare:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [cellshare, serve]
          args:
            - --config=/etc/cellshare/config/kubeshare-config.yaml
            - --config-backup=cellshare/cellshare-config-backup
            - --listen=127.0.0.1:8888
            - --status-listen=[$(POD_IP)]:8889
            - --ui-listen=127.0.0.1:8891
            - --leader-elect
            - --lease=kube-system/kubeshare-scheduler
            - --admission-listen=[$(POD_IP)]:8443
            - --admission-cert-file=/etc/cellshare/certificate/tls.crt
            - --admission-key-file=/etc/cellshare/certificate/tls.key
            - "--toleration=nvidia.com/gpu:NoSchedule"
            - "--toleration=amd.com/gpu:NoSchedule"
            - --dialect=vendor
          env:
            # Of either IP family; an address without a host would be IPv4.
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: admission, containerPort: 8443}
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
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/cellshare/config, readOnly: true}
            - {name: certificate, mountPath: /etc/cellshare/certificate, readOnly: true}
        - name: kube-scheduler
          image: "registry.k8s.io/kube-scheduler:v1.34.3"
          command: [kube-scheduler]
          args:
            - --config=/etc/kube-scheduler/config.yaml
            - --secure-port=0
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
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
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kube-scheduler, mountPath: /etc/kube-scheduler, readOnly: true}
      volumes:
        - {name: config, configMap: {name: cellshare-config}}
        - {name: kube-scheduler, configMap: {name: cellshare-kube-scheduler}}
        - {name: certificate, secret: {secretName: cellshare-certificate}}
