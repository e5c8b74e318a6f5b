# An application with Patchbay as its sidecar; see docs/deployment.md.
#   kubectl create secret generic agent-patchbay --from-file=crm-token
#   kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [sidecar.yaml]

# No image is published. Name your own build of Patchbay, and your application.
images:
  - {name: patchbay, newName: registry.example.com/patchbay, newTag: 0.1.0}
  - {name: agent, newName: registry.example.com/agent, newTag: 1.0.0}

configMapGenerator:
  - name: agent-patchbay
    files: [patchbay.yaml]
    # With a fixed name, an edit is reloaded and the application keeps running.
    options: {disableNameSuffixHash: true}
