apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hipgraph
resources: [namespace.yaml, daemon.yaml, plugin.yaml]
# A change to the file gives the ConfigMap a new name, which restarts the daemons.
configMapGenerator:
  - name: hipgraphd
    files: [hipgraphd.conf]
