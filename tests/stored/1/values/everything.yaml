image: {repository: registry.example.com/cellshare, tag: pinned, pullPolicy: Always}
imagePullSecrets: [{name: registry}]
config: |
  scheduler: {policy: binpack, quotas: {team: {gpu: 2}}}
prometheus:
  url: https://prometheus.example.com
  secretName: prometheus
  user: reader
  passwordKey: password
  caKey: ca.crt
gpuPods: {tolerations: ["pool=gpu:NoSchedule"], runtimeClass: nvidia}
scheduler:
  replicas: 2
  extraArgs: [--usage-interval=10s]
  resources: {requests: {cpu: 200m, memory: 256Mi}}
  priorityClassName: control
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
kubeScheduler:
  image: {repository: registry.example.com/kube-scheduler, tag: v1.33.1}
  extraArgs: [--v=2]
  resources: {limits: {memory: 1Gi}}
webhook:
  port: 9443
  hideGpus: true
  certificate: {source: cert-manager, issuerRef: {kind: ClusterIssuer, name: company}}
agent:
  nodeLabel: example.com/gpu
  nodeSelector: {pool: gpu}
  tolerations: [{key: pool, operator: Exists}]
  kubeletDir: /data/kubelet
  devicePluginDir: /data/device-plugins
  stateDir: /data/cellshare
  driverRoot: /run/nvidia/driver
  driverDir: /opt/nvidia
  jobMappingDir: /data/jobs
  topologyAnnotation: example.com/links
  extraArgs: [--sample-interval=1s]
  resources: {limits: {memory: 128Mi}}
  priorityClassName: node
limiter: {enabled: true}
gke:
  criticalPodsQuota: true
  driverInstaller: {enabled: true, image: "installer:pinned", pullPolicy: IfNotPresent}
monitoring:
  serviceMonitors: true
  interval: 30s
  alerts: true
  rdcRules: true
  dashboard: true
  labels: {release: stack}
