# The tag is the chart's appVersion.
image: midflight.local/shop

web:
  replicas: 2
  strategy: RollingUpdate
  minReadySeconds: 0
  # Long enough for kube-proxy, which syncs at most once a second, to stop sending new connections.
  preStopSeconds: 3
  graceSeconds: 30
  # /ready waits for the warm-up, and /alive does not.
  readinessPath: /ready
  # drain, exit, hangup or vanish
  shutdown: drain
  env:
    WORK: 30ms
    PROTOCOLS: "1"
  nodeSelector: {}

# A tier in front of web, which presents a token and a protocol version to it.
proxy:
  enabled: false
  replicas: 2
  strategy: RollingUpdate
  minReadySeconds: 0
  preStopSeconds: 3
  graceSeconds: 30
  readinessPath: /ready
  shutdown: drain
  env:
    UPSTREAM: web
    PROTOCOL: "1"
  nodeSelector: {}

token:
  # With false, each upgrade makes a new one.
  keep: true

# How long a pre-upgrade hook runs, if there is to be one.
migration: ""

# Keeps at least one pod of each tier through evictions, and spreads the pods over the nodes.
highlyAvailable: false

# Added to the selectors of the Deployments, which Kubernetes does not let an upgrade change.
selectorLabels: {}
