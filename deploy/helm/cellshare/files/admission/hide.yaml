# Hides all GPUs from pods that ask for none, since NVIDIA's images default to all.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: cellshare-hide
webhooks:
  - name: hide.cellshare.sharedgpu
    admissionReviewVersions: [v1]
    sideEffects: None
    # Every pod comes here, so an outage must block none.
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 2
    clientConfig:
      service: {namespace: cellshare, name: cellshare, path: /hide}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    # Drivers, exporters and the agent need to see every GPU.
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, cellshare, gpu-operator, nvidia-gpu-operator]
        - {key: sharedgpu/sees-all-gpus, operator: NotIn, values: ["true"]}
