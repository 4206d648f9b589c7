# NVIDIA's GPU Operator. See docs/install.md.
agent:
  nodeSelector: {nvidia.com/gpu.present: "true"}
