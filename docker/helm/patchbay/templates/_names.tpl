{{/* A StatefulSet's name must leave room for a hash in a label of 63 characters. */}}
{{- define "patchbay.name" -}}
{{- ternary .Release.Name (printf "%s-patchbay" .Release.Name) (contains "patchbay" .Release.Name) | replace "." "-" | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "patchbay.selector" -}}
app.kubernetes.io/name: patchbay
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "patchbay.labels" -}}
{{ include "patchbay.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The Secrets that are mounted, as a JSON list. */}}
{{- define "patchbay.secrets" -}}
{{- concat .Values.secrets (list .Values.store.secret .Values.cluster.secret) | compact | uniq | sortAlpha | toJson -}}
{{- end }}

{{- define "patchbay.scheme" -}}
{{- if .Values.config.tls }}https{{ else }}http{{ end -}}
{{- end }}

{{/* Not empty if the metrics port is open. */}}
{{- define "patchbay.metrics" -}}
{{- if or .Values.metrics.enabled .Values.serviceMonitor.enabled }}true{{ end -}}
{{- end }}
