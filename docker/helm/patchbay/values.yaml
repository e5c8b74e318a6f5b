# See docs/deployment.md. The image and one of config.auth's settings are required.

# No image is published, so build one and push it to your own registry.
image:
  repository: ""
  tag: ""
  # sha256:…; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# More than one needs store.secret and cluster.secret.
replicas: 1

# Patchbay's config file; see docs/configuration.md. It goes into a ConfigMap, so take secrets from ${file:…}.
# The chart sets listen, data_dir, store, cluster, telemetry and limits.shutdown_grace.
config: {}

# Names of existing Secrets. Each entry becomes the file /etc/patchbay-secrets/<Secret>/<entry>.
secrets: []

# The existing Secret, and its entry, with PostgreSQL's URL. Without it, state is kept on the volume.
store:
  secret: ""
  key: url
  # Copies the volume's state there before each start. Turn it off afterwards, since such a pod cannot start while PostgreSQL is away.
  move: false

# The existing Secret with the keys that replicas share, and its entries in order. The first seals, and all open.
cluster:
  secret: ""
  keys: [key]

# More variables, as in a container. OTEL_EXPORTER_OTLP_ENDPOINT belongs here.
env: []

# Each replica's data folder. Kubernetes does not let these change after the install.
persistence:
  # false needs store.secret and cluster.secret, and loses the records that a pod has not yet copied there.
  enabled: true
  size: 10Gi
  # Empty for the cluster's default.
  storageClass: ""

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

# A pod's grace period is the sum of these and 10 s.
shutdown:
  # How long a pod serves on while load balancers take it out.
  delaySeconds: 10
  # How long calls in flight then get to finish.
  graceSeconds: 20

service:
  type: ClusterIP
  port: 7373
  annotations: {}

ingress:
  enabled: false
  # config.public_url defaults to https://<host>.
  host: ""
  className: ""
  # The Secret with the host's certificate.
  tlsSecret: ""
  # Whether to pass the console, at /ui and /api.
  console: false
  # Whose annotations to write for streams and large bodies: ingress-nginx, f5-nginx or other (none).
  controller: other
  # Keep it at or above config.limits.message_size.
  maxBodyMiB: 32
  # How long a request or stream may be silent.
  timeoutSeconds: 3600
  # These win over the chart's.
  annotations: {}

# The first three lists hold peers, as in a NetworkPolicy's from. An empty one admits nobody.
networkPolicy:
  enabled: true
  # Hosts inside the cluster. The default is every pod in the release's namespace.
  clients:
    - podSelector: {}
  # Such as: - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}
  ingressController: []
  # Who may read the metrics port.
  monitoring: []
  # Rules for what Patchbay reaches besides DNS and its replicas: servers, PostgreSQL, the identity provider, a collector.
  egress:
    - to:
        - podSelector: {}
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 5432}

# Serves /metrics on port 9464, with no key.
metrics:
  enabled: false

# Needs the Prometheus Operator, and turns metrics on.
serviceMonitor:
  enabled: false
  interval: 30s
  # For Prometheus's serviceMonitorSelector.
  labels: {}

# Made when there are several replicas.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Node labels over whose values the replicas are spread.
spread:
  topologyKeys: [kubernetes.io/hostname, topology.kubernetes.io/zone]
  # DoNotSchedule makes it a demand.
  whenUnsatisfiable: ScheduleAnyway

# null leaves the choice to the platform, as OpenShift wants.
user: 65532
# An existing account. Its token is not mounted.
serviceAccountName: ""
priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# More volumes and their mounts, as in a pod: for OpenAPI documents, plugins or certificates.
volumes: []
volumeMounts: []
