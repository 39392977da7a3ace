# What the write probe creates, updates and deletes. The webhook sees all three, and no pod is made for it.
apiVersion: fission.io/v1
kind: Package
metadata:
  name: written-${{ id }}
  namespace: default
spec:
  environment: {name: midflight, namespace: default}
  deployment:
    type: literal
    literal: "${{ package }}"
