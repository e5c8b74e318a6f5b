# Laid over the example for a team, this takes the templates' other branches.
image:
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullSecrets: [registry]
secrets: [tokens, certificate, patchbay]
config:
  tls: {cert: /etc/patchbay-secrets/certificate/tls.crt, key: /etc/patchbay-secrets/certificate/tls.key}
  pinning: off
  limits: {sessions: 2000000, message_size: "${MESSAGE_SIZE}"}
env:
  - {name: MESSAGE_SIZE, value: 64MiB}
persistence: {enabled: false}
shutdown: {delaySeconds: 0, graceSeconds: 90}
service: {type: LoadBalancer, port: 443, annotations: {example.com/internal: "true"}}
ingress: {console: false, controller: f5-nginx, maxBodyMiB: 64, annotations: {nginx.org/proxy-read-timeout: 2h}}
networkPolicy: {clients: [], egress: []}
podDisruptionBudget: {maxUnavailable: 34%}
spread: {topologyKeys: []}
user: null
serviceAccountName: default
podAnnotations: {example.com/team: tools}
podLabels: {app.kubernetes.io/name: other, team: tools}
nodeSelector: {kubernetes.io/os: linux}
tolerations:
  - {key: dedicated, operator: Exists}
volumes:
  - {name: cache, emptyDir: {}}
volumeMounts:
  - {name: cache, mountPath: /var/cache/servers}
