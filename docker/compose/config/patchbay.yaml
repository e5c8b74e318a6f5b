listen: 0.0.0.0:7373

auth:
  required: true

# The password comes from PGPASSWORD.
store:
  url: postgres://patchbay@postgres/patchbay?sslmode=disable

# The demo's two servers. Put your own in their place; changes apply as you save.
servers:
  inventory: {command: patchbay, args: [demo-server, inventory]}
  notes: {command: patchbay, args: [demo-server, notes]}
