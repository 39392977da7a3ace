apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: canaries.edges.midflight.dev}
spec:
  group: edges.midflight.dev
  scope: Namespaced
  names: {kind: Canary, plural: canaries}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
