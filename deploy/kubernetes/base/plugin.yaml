# generic-device-plugin offers each slot's folder as one hipgraph.io/gpu, and has the kubelet mount
# that folder and the client library into the container that gets it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hipgraph-slots
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: hipgraph-slots }
  template:
    metadata:
      labels: { app.kubernetes.io/name: hipgraph-slots }
    spec:
      nodeSelector: { hipgraph.io/enabled: "true" }
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      containers:
        - name: plugin
          image: squat/generic-device-plugin:0.2.0
          args:
            - --domain=hipgraph.io
            - --device
            - |
              name: gpu
              groups:
                - paths:
                    - path: /run/hipgraphd/tenants/slot-*
                      mountPath: /run/hipgraphd
                      type: Mount
                      readOnly: true
                    - path: /var/lib/hipgraph-client
                      mountPath: /opt/hipgraph-client
                      type: Mount
                      readOnly: true
                      limit: 1024
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 20m, memory: 32Mi }
          volumeMounts:
            - { name: plugins, mountPath: /var/lib/kubelet/device-plugins }
            - { name: sockets, mountPath: /run/hipgraphd, readOnly: true }
            - { name: library, mountPath: /var/lib/hipgraph-client, readOnly: true }
      volumes:
        - name: plugins
          hostPath: { path: /var/lib/kubelet/device-plugins }
        - name: sockets
          hostPath: { path: /run/hipgraphd, type: DirectoryOrCreate }
        - name: library
          hostPath: { path: /var/lib/hipgraph-client, type: DirectoryOrCreate }
