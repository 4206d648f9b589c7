# The image that you built from the Containerfile.
image:
  repository: cellshare
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []  # such as [{name: registry}]

# The text of kubeshare-config.yaml: --set-file config=FILE. A change needs no restart.
# See docs/nodes.md, and docs/reference.md for its settings.
# While it has a mistake, the last good file stays in use, through restarts too.
config: ""

# Where to read live GPU use. Without a URL, bookings alone decide.
prometheus:
  url: ""
  secretName: ""  # a Secret in this namespace, and below, the keys of it that apply
  tokenKey: ""
  user: ""
  passwordKey: ""
  caKey: ""

# The manifests to run unchanged: any of vendor (nvidia.com/gpu, MIG and amd.com/gpu), hami, kai, aliyun and volcano.
dialects: [vendor]

# Makes Cluster Autoscaler or Karpenter add nodes for the jobs that wait for room.
autoscaling:
  enabled: false
  resource: nvidia.com/gpu  # what to ask of a pool that has no node yet

# What the webhook adds to each GPU pod.
gpuPods:
  tolerations: [nvidia.com/gpu:NoSchedule, amd.com/gpu:NoSchedule]  # KEY[=VALUE][:EFFECT]
  runtimeClass: ""  # nvidia, without the agent, where that is not the nodes' default runtime

scheduler:
  replicas: 1  # 2 for failover, which also adds a disruption budget
  extraArgs: []  # for `cellshare serve`, each as --flag=value
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []

kubeScheduler:
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: ""  # default: the cluster's version
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}

webhook:
  port: 8443  # on the pod; the API server must be able to reach it
  hideGpus: true  # from pods that ask for none
  certificate:
    # helm: made at installation, and kept. cert-manager: issued and renewed by it.
    # secret: you make the Secret cellshare-certificate, and give its authority as caBundle.
    source: helm
    caBundle: ""  # PEM
    issuerRef: {}  # for cert-manager; default: a self-signed Issuer

agent:
  # Without it, containers get their GPUs through NVIDIA_VISIBLE_DEVICES alone.
  enabled: true
  nodeLabel: ""  # run only on nodes that have this label, or one of a list, whatever its value
  nodeSelector: {}
  tolerations: [{operator: Exists}]
  kubeletDir: /var/lib/kubelet  # kubelet's --root-dir
  devicePluginDir: /var/lib/kubelet/device-plugins  # which that flag does not move
  stateDir: /var/lib/cellshare
  # NVIDIA's driver is found on the host, in the GPU Operator's container or in GKE's folder.
  driverRoot: /  # the root file system of a driver that is anywhere else
  driverDir: ""  # a folder with the driver's lib64, which GPU containers get at /usr/local/nvidia
  driverFrom: auto  # where containers get it from: spec, variable or files
  fatalXids: null  # the Xid errors that fail a GPU, such as [48, 79]; default: those that need a reset
  memoryGuard: true  # evicts a pod that takes GPU memory which a neighbour has booked
  jobMappingDir: ""  # a host folder to keep for dcgm-exporter's --hpc-job-mapping-dir
  topologyAnnotation: sharedgpu/topology  # "" keeps a matrix of your own
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  priorityClassName: system-node-critical

# Enforces gpu_mem and gpu_limit inside NVIDIA containers. Off, since it has not yet run on a real GPU.
limiter:
  enabled: false

gke:
  criticalPodsQuota: false  # without one, GKE refuses the system priority classes here
  driverInstaller:
    # It runs unless a driver is loaded, and puts the agent on the host's network.
    enabled: false  # Google's installer for Container-Optimized OS, as the agent's init container
    image: cos-nvidia-installer:fixed  # preloaded on the nodes
    pullPolicy: Never

# All but the dashboard need the Prometheus Operator.
monitoring:
  serviceMonitors: false
  interval: 15s
  alerts: false
  rdcRules: false  # per-pod series from AMD's RDC exporter
  dashboard: false  # a ConfigMap for Grafana's sidecar
  labels: {}  # by which your Prometheus selects them, such as {release: kube-prometheus-stack}
