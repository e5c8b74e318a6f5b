# Only the pod's own containers reach loopback, so there is no auth.
listen: 127.0.0.1:7373

servers:
  crm:
    url: https://crm.example.com/mcp
    headers: {Authorization: "Bearer ${file:/etc/patchbay-secrets/crm-token}"}
    # The application does not start, and the pod is not ready, while this server is down.
    # required: true

audit:
  # The journal's volume ends with the pod, so the cluster's log collector keeps the lasting copy.
  sinks: [stdout]
  retention: 7d

limits:
  shutdown_grace: 20s # part of terminationGracePeriodSeconds
