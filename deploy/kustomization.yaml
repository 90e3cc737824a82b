# Written by `handloom deploy` (3ac8db72cf1e), which does not overwrite your edits.
# kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: demo
resources: [kubernetes/nats.yaml, kubernetes/jaeger.yaml, kubernetes/services.yaml]
configMapGenerator:
  - name: nats
    files: [nats.conf, nats-cluster.conf]
secretGenerator:
  - name: handloom
    envs: [.env]
