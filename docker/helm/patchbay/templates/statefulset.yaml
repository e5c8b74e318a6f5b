{{- $name := include "patchbay.name" . }}
{{- $scheme := include "patchbay.scheme" . }}
{{- $secrets := include "patchbay.secrets" . | fromJsonArray }}
{{- /* The config is reloaded in place. These parts of it need a restart, so a change to them replaces the pods. */}}
{{- $fixed := list .Values.store .Values.cluster.secret $scheme (dig "limits" "header_timeout" "" .Values.config) -}}
# Each replica keeps its volume, since its next start copies the records that it had not yet sent to PostgreSQL.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "patchbay.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ $name }}-pods
  # No replica waits for another to start. An update still replaces one at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "patchbay.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "patchbay.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/restart-settings" (toJson $fixed | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.graceSeconds 10 }}
      # Otherwise each Service named patchbay… adds PATCHBAY_… variables, the prefix of the settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with .Values.user }}
        runAsUser: {{ int . }}
        runAsGroup: {{ int . }}
        fsGroup: {{ int . }}
        {{- end }}
        # Otherwise every start walks the journal, and opens the key files to the group.
        fsGroupChangePolicy: OnRootMismatch
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.spread.topologyKeys }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: {{ $.Values.spread.whenUnsatisfiable }}
          labelSelector:
            matchLabels: {{- include "patchbay.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- if .Values.store.move }}
      # Before serve, which would pin the servers' tools anew.
      initContainers:
        - name: move
          args: [store, move]
          {{- include "patchbay.container" . | nindent 10 }}
      {{- end }}
      containers:
        - name: patchbay
          args: [serve]
          {{- include "patchbay.container" . | nindent 10 }}
          ports:
            - {name: mcp, containerPort: 7373}
            {{- if include "patchbay.metrics" . }}
            - {name: metrics, containerPort: 9464}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: mcp, scheme: {{ upper $scheme }}}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: mcp, scheme: {{ upper $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: mcp, scheme: {{ upper $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 5
          {{- with .Values.shutdown.delaySeconds }}
          lifecycle:
            preStop:
              # The kubelet's own sleep, since the image has none.
              sleep: {seconds: {{ int . }}}
          {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: tmp
          emptyDir: {}
        {{- if not .Values.persistence.enabled }}
        - name: data
          emptyDir: {}
        {{- end }}
        {{- range $i, $secret := $secrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.persistence.size }}}
  {{- end }}
