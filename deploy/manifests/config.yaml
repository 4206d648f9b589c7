# Made from the chart by generate.sh.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cellshare-config
  namespace: "cellshare"
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: config
    app.kubernetes.io/version: "0.1.0"
data:
  kubeshare-config.yaml: |
    # No cells: each node's GPUs are as its agent reports them.
    scheduler: {}
---
# The scheduler writes its last good cell file here, and starts from that if the file above is broken.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cellshare-config-backup
  namespace: "cellshare"
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: config-backup
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cellshare-kube-scheduler
  namespace: "cellshare"
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: "cellshare"
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    # As `cellshare scheduler-config` prints it.
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection:
      kubeconfig: ""
      qps: 2000
      burst: 4000
    leaderElection:
      leaderElect: true
      resourceNamespace: kube-system
      resourceName: kubeshare-scheduler
      leaseDuration: 10s
      renewDeadline: 7s
      retryPeriod: 2s
    percentageOfNodesToScore: 100
    profiles:
      - schedulerName: kubeshare-scheduler
        pluginConfig:
          # These state a GPU request, and no node has them.
          - name: NodeResourcesFit
            args:
              ignoredResources: [sharedgpu/milli, sharedgpu/memory]
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        prioritizeVerb: prioritize
        preemptVerb: preempt
        bindVerb: bind
        weight: 1
        nodeCacheCapable: true
        httpTimeout: 40s
