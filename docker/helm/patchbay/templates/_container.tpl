{{/* What every container of the binary has. */}}
{{- define "patchbay.container" -}}
{{- with .Values.image -}}
image: {{ print .repository (ternary (print ":" .tag) (print "@" .digest) (empty .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
env:
  - {name: PATCHBAY_CONFIG, value: /etc/patchbay/patchbay.yaml}
  - {name: PATCHBAY_DATA_DIR, value: /var/lib/patchbay}
  - {name: PATCHBAY_LISTEN, value: "0.0.0.0:7373"}
  {{- if include "patchbay.metrics" . }}
  - {name: PATCHBAY_TELEMETRY_METRICS_LISTEN, value: "0.0.0.0:9464"}
  {{- end }}
  {{- if and .Values.store.secret .Values.cluster.secret }}
  - name: POD_IP
    valueFrom:
      fieldRef: {fieldPath: status.podIP}
  - {name: PATCHBAY_CLUSTER_ADVERTISE, value: "{{ include "patchbay.scheme" . }}://$(POD_IP):7373"}
  {{- end }}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
resources: {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# No subPath: a file that is mounted so never changes, and could not be reloaded.
volumeMounts:
  - {name: config, mountPath: /etc/patchbay, readOnly: true}
  - {name: data, mountPath: /var/lib/patchbay}
  - {name: tmp, mountPath: /tmp}
  {{- range $i, $secret := include "patchbay.secrets" . | fromJsonArray }}
  - {name: secret-{{ $i }}, mountPath: /etc/patchbay-secrets/{{ $secret }}, readOnly: true}
  {{- end }}
  {{- range .Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
