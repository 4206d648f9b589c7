#!/usr/bin/env bash
# certificate.sh [KUBECTL_FLAGS…]: gives the webhook a new certificate, once the manifests are
# applied. The key is kept nowhere but in the Secret.
set -euo pipefail
host=cellshare.cellshare.svc
kubectl=(kubectl --namespace cellshare "$@")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
  -subj "/CN=$host" -addext "subjectAltName=DNS:$host" -keyout "$work/key" -out "$work/crt"
certificate=$(openssl base64 -A -in "$work/crt")

"${kubectl[@]}" patch mutatingwebhookconfiguration cellshare --patch "webhooks:
  - {name: gpu-pods.cellshare.sharedgpu, clientConfig: {caBundle: $certificate}}"
for name in hide vendor; do
  "${kubectl[@]}" patch mutatingwebhookconfiguration "cellshare-$name" --patch "webhooks:
    - {name: $name.cellshare.sharedgpu, clientConfig: {caBundle: $certificate}}"
done
"${kubectl[@]}" apply --server-side --filename - <<END
apiVersion: v1
kind: Secret
metadata:
  name: cellshare-certificate
  labels:
    app.kubernetes.io/name: cellshare
    app.kubernetes.io/instance: cellshare
    app.kubernetes.io/component: webhook
type: kubernetes.io/tls
data:
  ca.crt: $certificate
  tls.crt: $certificate
  tls.key: $(openssl base64 -A -in "$work/key")
END
