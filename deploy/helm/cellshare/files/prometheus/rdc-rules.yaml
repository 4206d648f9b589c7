# Gives pod labels to the series of AMD's RDC exporter, which has none. See docs/monitoring.md.
groups:
  - name: cellshare-rdc
    rules:
      # Without honor_labels, the scrape moves the pod's names to exported_*.
      - record: pod_gpu:cellshare_request:share
        expr: |
          max by (namespace, pod, node, gpu) (
            label_replace(label_replace(label_replace(cellshare_agent_pod_gpu_request,
              "namespace", "$1", "exported_namespace", "(.+)"),
              "pod", "$1", "exported_pod", "(.+)"),
              "node", "$1", "exported_node", "(.+)"))

      # The node is the scrape's node label, else the host of its instance.
      - record: gpu:rdc_utilization:ratio
        expr: |
          max by (node, gpu) (label_replace(
            gpu_util{node!=""} or label_replace(gpu_util{node=""},
              "node", "$1", "instance", "(.+?)(?::[0-9]+)?"),
            "gpu", "$1", "gpu_index", "(.+)")) / 100
      - record: gpu:rdc_memory_used:bytes
        expr: |
          max by (node, gpu) (label_replace(
            gpu_memory_usage{node!=""} or label_replace(gpu_memory_usage{node=""},
              "node", "$1", "instance", "(.+?)(?::[0-9]+)?"),
            "gpu", "$1", "gpu_index", "(.+)")) * 1e6

      # The whole GPU's figure, once for each pod on it. Never sum these over pods.
      - record: pod_gpu:rdc_device_utilization:ratio
        expr: |
          gpu:rdc_utilization:ratio
            * on (node, gpu) group_right () (pod_gpu:cellshare_request:share >= bool 0)
      - record: pod_gpu:rdc_device_memory_used:bytes
        expr: |
          gpu:rdc_memory_used:bytes
            * on (node, gpu) group_right () (pod_gpu:cellshare_request:share >= bool 0)

      # The GPU's utilization divided by requests, for accounting. A request of 0 weighs 0.001.
      - record: pod_gpu:rdc_apportioned_utilization:ratio
        expr: |
          pod_gpu:rdc_device_utilization:ratio * clamp_min(pod_gpu:cellshare_request:share, 0.001)
            / on (node, gpu) group_left
          sum by (node, gpu) (clamp_min(pod_gpu:cellshare_request:share, 0.001))
