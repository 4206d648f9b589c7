# Prepares GPU pods. The chart fills in clientConfig with the Service of `cellshare serve` and its CA.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: cellshare
webhooks:
  - name: gpu-pods.cellshare.sharedgpu
    admissionReviewVersions: [v1]
    sideEffects: None
    # A GPU pod that slipped past would start without its GPU. Other pods never come here.
    failurePolicy: Fail
    # For containers that other webhooks add.
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 10
    clientConfig:
      service: {namespace: cellshare, name: cellshare, path: /mutate}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      - name: has-a-sharedgpu-key
        expression: >-
          [object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})]
          .exists(keys, keys.exists(key, key.lowerAscii().startsWith('sharedgpu/'))) ||
          [object.spec.?initContainers.orValue([]), object.spec.containers].exists(list, list.exists(each,
          each.?resources.?limits.orValue({}).exists(name, name in ['sharedgpu/milli', 'sharedgpu/memory'])))
