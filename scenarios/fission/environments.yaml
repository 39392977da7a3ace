# The cold starts have a pool of their own, so that its pods can be told from the rollout's. Its grace is an explicit 0.
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: cold
spec:
  version: 3
  runtime:
    image: "${{ runtime }}"
  poolsize: 2
  terminationGracePeriod: 0
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: cold
spec:
  environment: {name: cold, namespace: default}
  deployment:
    type: literal
    literal: "${{ package }}"
---
# Stored with no terminationGracePeriod.
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: unset
spec:
  version: 3
  runtime:
    image: "${{ runtime }}"
  poolsize: 1
