# NVIDIA's GPU Operator. See docs/platforms.md.
agent:
  nodeSelector: {nvidia.com/gpu.present: "true"}
