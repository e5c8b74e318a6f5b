apiVersion: v2
name: patchbay
description: Patchbay as a team's MCP gateway
type: application
version: 0.1.0
# The preStop hook's sleep action is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
