# GKE Standard, with Container-Optimized OS. See docs/install.md.
agent:
  nodeLabel: cloud.google.com/gke-accelerator
  driverDir: /home/kubernetes/bin/nvidia
webhook:
  port: 10250  # a private cluster's firewall lets the control plane reach only this and 443
gke:
  criticalPodsQuota: true
