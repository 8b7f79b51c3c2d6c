apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: paddock
handler: paddock # the name of the runtime in the node's config
scheduling:
  nodeSelector:
    paddock-sandbox.github.io/runtime: "true"
