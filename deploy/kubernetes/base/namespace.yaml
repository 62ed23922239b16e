apiVersion: v1
kind: Namespace
metadata:
  name: hipgraph
  labels:
    # The daemon and the device plugin mount the node's folders. Clients do not.
    pod-security.kubernetes.io/enforce: privileged
