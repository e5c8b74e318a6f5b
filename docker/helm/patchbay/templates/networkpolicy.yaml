{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $replicas := list (dict "podSelector" (dict "matchLabels" (include "patchbay.selector" . | fromYaml))) -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "patchbay.name" . }}
  labels: {{- include "patchbay.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "patchbay.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{- concat $replicas $policy.clients $policy.ingressController | toYaml | nindent 8 }}
      ports:
        - {protocol: TCP, port: 7373}
    {{- /* A rule with an empty from would admit everyone. */}}
    {{- with $policy.monitoring }}
    - from: {{- toYaml . | nindent 8 }}
      ports:
        - {protocol: TCP, port: 9464}
    {{- end }}
  egress:
    - to: {{- toYaml $replicas | nindent 8 }}
      ports:
        - {protocol: TCP, port: 7373}
    # To any address, since a resolver on the node is no pod.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    {{- range $policy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
