# Every key is in /usr/share/doc/patchbay/docs/configuration.md. Changes apply as you save.
listen: 127.0.0.1:7373
data_dir: /var/lib/patchbay

# Every user of this machine can reach the port, so hosts need a key. Make one with:
#   sudo -u patchbay patchbay keys new NAME -c /etc/patchbay/patchbay.yaml
auth:
  required: true

# Variables for ${NAME} go in /etc/patchbay/patchbay.env, as NAME=value lines.
servers:
#  memory:
#    command: npx
#    args: [-y, "@modelcontextprotocol/server-memory"]
#  crm:
#    url: https://crm.example.com/mcp
#    headers: {Authorization: "Bearer ${CRM_TOKEN}"}
