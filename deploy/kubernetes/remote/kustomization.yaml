# Also serves remote clients, behind a Service. Name ../amd or ../nvidia below for GPUs. It needs a
# Secret hipgraphd-remote with server.crt (for the Service's name), server.key and remote.token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hipgraph
resources: [../base, service.yaml]
configMapGenerator:
  - name: hipgraphd
    behavior: replace
    files: [hipgraphd.conf]
patches:
  - target: { kind: DaemonSet, name: hipgraphd }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/ports
        value: [{ name: remote, containerPort: 7400 }]
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: { name: secrets, mountPath: /etc/hipgraphd-remote, readOnly: true }
      - op: add
        path: /spec/template/spec/volumes/-
        value: { name: secrets, secret: { secretName: hipgraphd-remote, defaultMode: 256 } }
