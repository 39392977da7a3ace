apiVersion: fission.io/v1
kind: Environment
metadata:
  name: midflight
spec:
  version: 3 # the only one that honours poolsize
  runtime:
    image: "${{ runtime }}"
  poolsize: 2
  terminationGracePeriod: 10 # also the preStop sleep of every function pod
