# The least that the chart takes, and a server.
image: {repository: registry.example.com/patchbay, tag: 0.1.0}
secrets: [tokens]
config:
  auth: {required: true}
  servers:
    crm:
      url: https://crm.example.com/mcp
      headers: {Authorization: "Bearer ${file:/etc/patchbay-secrets/tokens/crm-token}"}
