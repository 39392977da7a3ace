# What the cold-start probe creates, and then calls until it answers.
apiVersion: fission.io/v1
kind: Function
metadata:
  name: cold-${{ id }}
  namespace: default
spec:
  environment: {name: cold, namespace: default}
  package:
    packageref: {name: cold, namespace: default}
    functionName: "${{ entryPoint }}"
  requestsPerPod: 500
  idletimeout: 5
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy: {ExecutorType: poolmgr}
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: cold-${{ id }}
  namespace: default
spec:
  relativeurl: /cold-${{ id }}
  methods: [GET]
  functionref: {type: name, name: "cold-${{ id }}"}
