# Sends pods that ask for the vendor's resource to cellshare's scheduler.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: cellshare-vendor
webhooks:
  - name: vendor.cellshare.sharedgpu
    admissionReviewVersions: [v1]
    sideEffects: None
    # They ran before cellshare came, so an outage must block none. The agent books one that slips past.
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 2
    clientConfig:
      service: {namespace: cellshare, name: cellshare, path: /mutate}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, cellshare]
    matchConditions:
      - name: asks-for-the-vendors-resource
        expression: >-
          [object.spec.?initContainers.orValue([]), object.spec.containers].exists(list, list.exists(each,
          each.?resources.?limits.orValue({}).exists(name,
          name == 'nvidia.com/gpu' || name == 'amd.com/gpu' || name.startsWith('nvidia.com/mig-'))))
