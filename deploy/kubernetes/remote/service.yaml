# A client keeps one connection, and so stays with the node that it first reaches.
apiVersion: v1
kind: Service
metadata:
  name: hipgraphd
spec:
  selector: { app.kubernetes.io/name: hipgraphd }
  ports:
    - { name: remote, port: 7400, targetPort: remote }
