# Values for three replicas behind an ingress; see docs/deployment.md.
image: {repository: registry.example.com/patchbay, tag: 0.1.0}
replicas: 3

store: {secret: patchbay, key: url}
cluster: {secret: patchbay, keys: [key]}
secrets: [tokens]

config:
  auth:
    required: true # keys come from `patchbay keys new`; add oidc for an identity provider
    admins: [ops] # who may use the console
  servers:
    crm:
      url: https://crm.example.com/mcp
      headers: {Authorization: "Bearer ${file:/etc/patchbay-secrets/tokens/crm-token}"}

ingress:
  enabled: true
  host: mcp.example.com
  tlsSecret: mcp-example-com
  console: true
  className: nginx
  controller: ingress-nginx

serviceMonitor:
  enabled: true

networkPolicy:
  ingressController:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress-nginx}}
  monitoring:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
