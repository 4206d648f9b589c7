{{- /* The Secret and the webhooks share a file, so that both get the same new authority. */}}
{{- $certificate := .Values.webhook.certificate }}
{{- $secret := include "cellshare.certificateSecret" . }}
{{- $host := printf "cellshare.%s.svc" .Release.Namespace }}
{{- $bundle := "" }}

{{- if eq $certificate.source "helm" }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if not (and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key")) }}
{{- $authority := genCA "cellshare" 3650 }}
{{- $pair := genSignedCert $host nil (list $host) 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $bundle = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "cellshare.metadata" (list . "webhook" $secret) | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}

{{- else if eq $certificate.source "cert-manager" }}
{{- if not $certificate.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "cellshare.metadata" (list . "webhook" "cellshare") | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "cellshare.metadata" (list . "webhook" "cellshare") | nindent 2 }}
spec:
  secretName: {{ $secret }}
  secretTemplate:
    labels:
      {{- include "cellshare.selector" (list . "webhook") | nindent 6 }}
  commonName: cellshare
  dnsNames: [{{ $host }}]
  issuerRef: {{ $certificate.issuerRef | default (dict "kind" "Issuer" "name" "cellshare") | toJson }}
  {{- if not $certificate.issuerRef }}
  # Renewing a self-signed one refuses GPU pods until kubelet has updated the mounted copy.
  duration: 87600h
  {{- end }}

{{- else }}
{{- $bundle = b64enc $certificate.caBundle }}
{{- end }}

{{- $vendor := include "cellshare.vendorDialect" . }}
{{- range $file := list "policy" "webhook" (ternary "hide" "" .Values.webhook.hideGpus) (and $vendor "vendor") | compact }}
{{- range $.Files.Get (printf "files/admission/%s.yaml" $file) | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" (include "cellshare.labels" (list $ "webhook") | fromYaml) }}
{{- range $object.webhooks }}
{{- $_ := set .clientConfig.service "namespace" $.Release.Namespace }}
{{- if $bundle }}{{ $_ := set .clientConfig "caBundle" $bundle }}{{ end }}
{{- if eq $certificate.source "cert-manager" }}
{{- $_ := set $object.metadata "annotations" (dict "cert-manager.io/inject-ca-from" (print $.Release.Namespace "/cellshare")) }}
{{- end }}
{{- range $condition := eq $file "webhook" | ternary .matchConditions list }}
{{- range $name := without ($.Values.dialects | default list) "vendor" }}
{{- $dialect := get ($.Files.Get "files/admission/dialects.yaml" | fromYaml) $name }}
{{- range concat ($dialect.resources | default list) (and (not $vendor) $dialect.withoutVendor | default list) }}
{{- $_ := set $condition "expression" (replace "name in [" (printf "name in ['%s', " .) $condition.expression) }}
{{- end }}
{{- with $dialect.condition }}
{{- $_ := set $condition "expression" (print $condition.expression " || " .) }}
{{- end }}
{{- end }}
{{- end }}
{{- with .namespaceSelector }}
{{- $spared := first .matchExpressions }}
{{- $_ := set $spared "values" (append (without $spared.values "cellshare") $.Release.Namespace | uniq) }}
{{- end }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
