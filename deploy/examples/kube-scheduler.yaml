# Makes the cluster's own kube-scheduler call cellshare. See docs/install.md.
#
# An extender applies to every profile. managedResources limits it to pods that have a slot, which
# the webhook gives to each GPU pod, so other pods are placed while cellshare is down. Without it,
# as --no-slot requires, every pod of the cluster waits for cellshare.
# Only one extender of a kube-scheduler may have a bindVerb.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
profiles:
  - schedulerName: default-scheduler
  - schedulerName: kubeshare-scheduler
    percentageOfNodesToScore: 100  # with a sample, a pod can fail although a node has room
    pluginConfig:
      - {name: NodeResourcesFit, args: {ignoredResources: [sharedgpu/milli, sharedgpu/memory]}}
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    bindVerb: bind
    weight: 1
    nodeCacheCapable: true
    httpTimeout: 40s
    managedResources: [{name: sharedgpu/slot}]
