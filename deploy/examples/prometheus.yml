# A whole configuration for a Prometheus inside the cluster. See docs/monitoring.md.
# Put the chart's files/prometheus/alerts.yaml beside it, or drop rule_files.
# Debian 12's Prometheus is built without kubernetes_sd_configs, and refuses this file.
global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: cellshare-agent  # use of each GPU, and by each pod
    honor_labels: true         # keeps the names of the pods that are measured
    kubernetes_sd_configs:
      - {role: pod, namespaces: {names: [cellshare]}}
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_component
          - __meta_kubernetes_pod_container_port_name
        regex: agent;metrics
  - job_name: cellshare        # bookings and health, for the report, alerts and dashboard
    kubernetes_sd_configs:
      - {role: pod, namespaces: {names: [cellshare]}}
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_component
          - __meta_kubernetes_pod_container_port_name
        regex: scheduler;metrics
