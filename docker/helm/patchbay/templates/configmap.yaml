{{- $config := deepCopy .Values.config }}
{{- $_ := set $config "limits" (set ($config.limits | default dict) "shutdown_grace" (printf "%ds" (int .Values.shutdown.graceSeconds))) }}
{{- /* Helm reads a bare off as false. */}}
{{- if kindIs "bool" $config.pinning }}
  {{- $_ = set $config "pinning" "off" }}
{{- end }}
{{- if and .Values.ingress.enabled (not $config.public_url) }}
  {{- $_ = set $config "public_url" (printf "https://%s" .Values.ingress.host) }}
{{- end }}
{{- with .Values.store.secret }}
  {{- $_ = set $config "store" (dict "url" (printf "${file:/etc/patchbay-secrets/%s/%s}" . $.Values.store.key)) }}
{{- end }}
{{- with .Values.cluster.secret }}
  {{- $keys := list }}
  {{- range $.Values.cluster.keys }}
    {{- $keys = append $keys (printf "${file:/etc/patchbay-secrets/%s/%s}" $.Values.cluster.secret .) }}
  {{- end }}
  {{- $_ = set $config "cluster" (dict "keys" $keys) }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "patchbay.name" . }}
  labels: {{- include "patchbay.labels" . | nindent 4 }}
data:
  patchbay.yaml: |
    {{- toYaml $config | nindent 4 }}
