resources: [../new]
patches:
  - target: {kind: Deployment, name: web}
    patch: '[{"op": "remove", "path": "/spec/template/spec/containers/0/lifecycle"}]'
