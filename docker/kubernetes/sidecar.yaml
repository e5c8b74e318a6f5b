# Needs Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
    spec:
      # One period covers both: 30 s for the application, and once that has ended,
      # Patchbay's limits.shutdown_grace and 10 s to close its servers and sinks.
      terminationGracePeriodSeconds: 60
      # Otherwise each Service named patchbay… adds PATCHBAY_… variables, the prefix of the settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        # Lets Patchbay read its secrets and write its volume.
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch

      initContainers:
        - name: patchbay
          image: patchbay
          # This makes it a sidecar: it starts before the application and is stopped after it.
          restartPolicy: Always
          args: [serve]
          env:
            - {name: PATCHBAY_CONFIG, value: /etc/patchbay/patchbay.yaml}
            - {name: PATCHBAY_DATA_DIR, value: /var/lib/patchbay}
          # The kubelet's HTTP probes go to the pod's address, and cannot reach loopback.
          # The application starts once this one has passed.
          startupProbe:
            exec:
              command: [/usr/local/bin/patchbay, health, --ready]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            exec:
              command: [/usr/local/bin/patchbay, health, --ready]
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            exec:
              command: [/usr/local/bin/patchbay, health]
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # No subPath: a file that is mounted so never changes, and could not be reloaded.
          volumeMounts:
            - {name: patchbay-config, mountPath: /etc/patchbay, readOnly: true}
            - {name: patchbay-secrets, mountPath: /etc/patchbay-secrets, readOnly: true}
            - {name: patchbay-data, mountPath: /var/lib/patchbay}
            - {name: patchbay-tmp, mountPath: /tmp}

      containers:
        # Your application. It mounts none of Patchbay's volumes, so it sees no server's credentials.
        - name: agent
          image: agent
          env:
            - {name: MCP_URL, value: "http://127.0.0.1:7373/mcp"}
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}

      volumes:
        - name: patchbay-config
          configMap: {name: agent-patchbay}
        - name: patchbay-secrets
          secret: {secretName: agent-patchbay, defaultMode: 0440}
        # It outlasts the container but not the pod. In a StatefulSet, make it a volumeClaimTemplate.
        - name: patchbay-data
          emptyDir: {}
        - name: patchbay-tmp
          emptyDir: {}
