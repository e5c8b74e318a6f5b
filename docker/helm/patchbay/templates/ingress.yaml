{{- if .Values.ingress.enabled }}
{{- $ingress := .Values.ingress }}
{{- $name := include "patchbay.name" . }}
{{- $size := printf "%dm" (int $ingress.maxBodyMiB) }}
{{- $seconds := toString (int $ingress.timeoutSeconds) }}
{{- $annotations := dict }}
{{- if eq $ingress.controller "ingress-nginx" }}
  {{- range $key, $value := dict "proxy-buffering" "off" "proxy-body-size" $size "proxy-read-timeout" $seconds "proxy-send-timeout" $seconds "backend-protocol" (include "patchbay.scheme" . | upper) }}
    {{- $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $key) $value }}
  {{- end }}
{{- else if eq $ingress.controller "f5-nginx" }}
  {{- range $key, $value := dict "proxy-buffering" "False" "client-max-body-size" $size "proxy-read-timeout" (print $seconds "s") "proxy-send-timeout" (print $seconds "s") "websocket-services" $name }}
    {{- $_ := set $annotations (print "nginx.org/" $key) $value }}
  {{- end }}
  {{- if .Values.config.tls }}
    {{- $_ := set $annotations "nginx.org/ssl-services" $name }}
  {{- end }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  labels: {{- include "patchbay.labels" . | nindent 4 }}
  {{- with mergeOverwrite $annotations $ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {secretName: {{ quote . }}, hosts: [{{ quote $ingress.host }}]}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        # Only what hosts and browsers use, so that under any controller /cluster/ and /metrics stay inside.
        paths:
          {{- $paths := list "/mcp" "/servers" "/sse" "/ws" "/v1/tools" "/connect" "/oauth" "/.well-known" }}
          {{- range concat $paths (ternary (list "/ui" "/api") (list) $ingress.console) }}
          - path: {{ . }}
            {{- /* Some versions of ingress-nginx refuse a dot in a Prefix. */}}
            pathType: {{ ternary "ImplementationSpecific" "Prefix" (and (contains "." .) (eq $ingress.controller "ingress-nginx")) }}
            backend:
              service: {name: {{ $name }}, port: {number: {{ int $.Values.service.port }}}}
          {{- end }}
{{- end }}
