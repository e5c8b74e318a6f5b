apiVersion: v1
kind: Service
metadata:
  name: {{ include "patchbay.name" . }}
  labels: {{- include "patchbay.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "patchbay.selector" . | nindent 4 }}
  ports:
    - {name: {{ include "patchbay.scheme" . }}, port: {{ int .Values.service.port }}, targetPort: mcp}
---
# The metrics port is here, so that no load balancer publishes it.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "patchbay.name" . }}-pods
  labels:
    {{- include "patchbay.labels" . | nindent 4 }}
    app.kubernetes.io/component: pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "patchbay.selector" . | nindent 4 }}
  ports:
    - {name: {{ include "patchbay.scheme" . }}, port: 7373, targetPort: mcp}
    {{- if include "patchbay.metrics" . }}
    - {name: metrics, port: 9464, targetPort: metrics}
    {{- end }}
