apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hipgraphd
spec:
  # A new pod cannot take over the sessions, so each node is drained first.
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: { app.kubernetes.io/name: hipgraphd }
  template:
    metadata:
      labels: { app.kubernetes.io/name: hipgraphd }
    spec:
      nodeSelector: { hipgraph.io/enabled: "true" }
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      initContainers:
        # Replacing the files leaves alone the copies that running pods have mapped.
        - name: library
          image: hipgraphd
          imagePullPolicy: IfNotPresent
          command: [cp, -R, --remove-destination, /opt/hipgraph/lib/hipgraph/., /library]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: library, mountPath: /library }
      containers:
        - name: daemon
          image: hipgraphd
          imagePullPolicy: IfNotPresent
          args: [--config, /etc/hipgraphd/hipgraphd.conf]
          env:
            # Drivers keep compiled code there.
            - { name: HOME, value: /var/cache/hipgraphd }
          securityContext: *confined
          resources:
            requests: { cpu: "1", memory: 1Gi }
          startupProbe:
            exec: &status
              command: [hipgraph, status]
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 60
          readinessProbe: { exec: *status, timeoutSeconds: 10 }
          livenessProbe: { exec: *status, timeoutSeconds: 10 }
          volumeMounts:
            - { name: settings, mountPath: /etc/hipgraphd, readOnly: true }
            - { name: sockets, mountPath: /run/hipgraphd }
            - { name: scratch, mountPath: /tmp }
            - { name: cache, mountPath: /var/cache/hipgraphd }
      volumes:
        - name: settings
          configMap: { name: hipgraphd }
        - name: sockets
          hostPath: { path: /run/hipgraphd, type: DirectoryOrCreate }
        - name: library
          hostPath: { path: /var/lib/hipgraph-client, type: DirectoryOrCreate }
        - name: scratch
          emptyDir: {}
        - name: cache
          hostPath: { path: /var/cache/hipgraphd, type: DirectoryOrCreate }
