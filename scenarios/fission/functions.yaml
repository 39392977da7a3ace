apiVersion: fission.io/v1
kind: Package
metadata:
  name: hello
spec:
  environment: {name: midflight, namespace: default}
  deployment:
    type: literal
    literal: "${{ package }}"
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: poolmgr
spec:
  environment: {name: midflight, namespace: default}
  package:
    packageref: {name: hello, namespace: default}
    functionName: "${{ entryPoint }}"
  # High, so that overlapping requests share the one warm pod.
  requestsPerPod: 500
  concurrency: 500
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy: {ExecutorType: poolmgr}
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: poolmgr
spec:
  relativeurl: /poolmgr
  methods: [GET, POST]
  functionref: {type: name, name: poolmgr}
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: newdeploy
spec:
  environment: {name: midflight, namespace: default}
  package:
    packageref: {name: hello, namespace: default}
    functionName: "${{ entryPoint }}"
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy: {ExecutorType: newdeploy, MinScale: 1, MaxScale: 1}
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: newdeploy
spec:
  relativeurl: /newdeploy
  methods: [GET, POST]
  functionref: {type: name, name: newdeploy}
