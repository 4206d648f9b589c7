# What else brings a pod to the webhook, for each dialect.
hami:
  resources: [nvidia.com/gpumem, nvidia.com/gpumem-percentage, nvidia.com/gpucores]
  withoutVendor: [nvidia.com/gpu]
kai:
  condition: >-
    object.spec.?schedulerName.orValue('') == 'kai-scheduler' ||
    object.metadata.?annotations.orValue({}).exists(key, key in ['gpu-fraction', 'gpu-memory'])
aliyun:
  resources: [aliyun.com/gpu-mem]
volcano:
  resources: [volcano.sh/vgpu-number, volcano.sh/vgpu-memory, volcano.sh/vgpu-memory-percentage, volcano.sh/vgpu-cores]
