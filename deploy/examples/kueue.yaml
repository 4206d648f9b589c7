# A Kueue queue whose jobs may have 8 GPUs, asked for as sharedgpu/milli and sharedgpu/memory.
# If Kueue manages plain pods, it also sees the sharedgpu/slot that the webhook adds. Put that name
# under resources.excludeResourcePrefixes in Kueue's configuration.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory, sharedgpu/milli, sharedgpu/memory]
      flavors:
        - name: shared  # a ResourceFlavor without node labels
          resources:
            - {name: cpu, nominalQuota: 128}
            - {name: memory, nominalQuota: 1Ti}
            - {name: sharedgpu/milli, nominalQuota: 8000}
            - {name: sharedgpu/memory, nominalQuota: 640Gi}
