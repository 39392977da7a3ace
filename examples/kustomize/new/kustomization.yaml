resources: [../base]
images:
  - {name: midflight.local/shop-kustomize, newTag: 1.2.0}
