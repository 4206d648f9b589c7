# AMD GPUs, on nodes that AMD's GPU Operator has labelled. See docs/install.md.
agent:
  # The second is for virtual functions, as in a cloud.
  nodeLabel: [feature.node.kubernetes.io/amd-gpu, feature.node.kubernetes.io/amd-vgpu]
gpuPods:
  tolerations: [amd.com/gpu:NoSchedule]
