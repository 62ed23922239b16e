# Gives the daemon the node's GPUs, through the vendor's device plugin. Raise the count to use more.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: { kind: DaemonSet, name: hipgraphd }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/resources/limits
        value: { nvidia.com/gpu: 1 }
      - op: add
        path: /spec/template/spec/tolerations
        value: [{ key: nvidia.com/gpu, operator: Exists }]
  - target: { kind: DaemonSet, name: hipgraph-slots }
    patch: |
      - op: add
        path: /spec/template/spec/tolerations
        value: [{ key: nvidia.com/gpu, operator: Exists }]
