# They expect the scrape jobs cellshare and cellshare-agent, with honor_labels.
groups:
  - name: cellshare
    rules:
      - alert: CellshareHasNoLeader
        expr: absent(cellshare_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No GPU pod is being placed. Run cellshare doctor.
      - alert: CellshareWatchDisconnected
        expr: cellshare_watch_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: cellshare cannot watch {{ $labels.resource }}. Run cellshare doctor.
      - alert: CellshareBindsFailing
        expr: |
          sum(rate(cellshare_binds_total{outcome="failed"}[10m]))
            / sum(rate(cellshare_binds_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most binds fail. The pods' events say why.
      - alert: CellshareConfigRejected
        expr: min(cellshare_config_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cell file has mistakes, so cellshare could not restart. Its log lists them.
      - alert: CellshareNodeMisdescribed
        expr: max by (node) (cellshare_node_warnings) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The description of {{ $labels.node }} has a problem. Run cellshare doctor.
      - alert: CellsharePodsWaiting
        expr: max(cellshare_waiting_pods and on (instance) cellshare_leader == 1) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The queue has not been empty for an hour. cellshare status lists the pods.
      - alert: CellshareCannotReadPrometheus
        expr: min(cellshare_prometheus_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods are placed by bookings alone. Run cellshare doctor.
      - alert: CellshareGpuUseUnknown
        expr: |
          max by (node) (cellshare_gpu_usage_fresh == 0 and on (instance) cellshare_prometheus_up == 1)
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Prometheus has no fresh figure for a GPU of {{ $labels.node }}.
      - alert: CellshareAgentDown
        expr: up{job="cellshare-agent"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No GPU container can start on the node of the agent at {{ $labels.instance }}.
      - alert: CellshareGpuFailed
        expr: max by (node, gpu) (cellshare_agent_gpu_healthy) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.node }} has failed, and takes no new pod.
      - alert: CellsharePodOverMemory
        expr: |
          sum by (namespace, pod, node, gpu) (cellshare_agent_pod_gpu_memory_used_bytes)
            > max by (namespace, pod, node, gpu) (cellshare_agent_pod_gpu_memory_request_bytes > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} uses more GPU memory than it booked."
      - alert: CellsharePodIdle
        expr: min by (namespace, pod, uid) (cellshare_agent_pod_gpu_idle_seconds) > 4 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has left its GPUs idle for four hours. Run cellshare report."
