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
  memoryLimit: ""
  # A helper that every request needs, and that exits on SIGTERM: "container" or "native".
  sidecar: ""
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

# Up to 1.1.0 the Services' type is service.type, or the older serviceType. From 1.2.0 it is service.spec.type.
service:
  port: 80
  portName: http
  # With true, the pods get a label with their version, and the Services select by it.
  selectsVersion: false

# With a host, an Ingress leads to web.
ingress:
  host: ""
  portName: http

token:
  # With false, each upgrade makes a new one.
  keep: true

# How long a pre-upgrade hook runs, if there is to be one.
migration: ""
# Gives the hook's pod the labels and the port of web, though it listens on nothing.
migrationLooksLikeWeb: false
# Has web need what the migration leaves: "hook" runs that first, and "job" runs it beside the roll.
schemaBy: ""

# Keeps at least one pod of each tier through evictions, and spreads the pods over the nodes.
highlyAvailable: false

# Meets the restricted Pod Security Standard.
restricted: false

# Added to the selectors of the Deployments, which Kubernetes does not let an upgrade change.
selectorLabels: {}

# The image of the operator and of the store. The tag is the chart's appVersion.
operatorImage: midflight.local/shop-operator

# A Shelf CRD, with a controller and a mutating webhook.
operator:
  enabled: false
  strategy: RollingUpdate
  # With false, each upgrade makes a new CA for the webhook.
  keepCA: true
  # A second controller, which upgrades leave at 1.1.0.
  straggler: false
  env:
    DISCOUNTS: "true"
  crd:
    # Fields that the schema leaves out.
    without: []
    # Whether 1.2.0 has the note field.
    note: true
    defaultGrace: 0

# A store of orders.
store:
  enabled: false
  # postgres or sqlite
  database: postgres
  postgresImage: midflight.local/postgres:17
  # A container with a shell's tools, beside the store.
  sidecar: false
  env: {}

# The name of a volume claim, if there is to be one.
claim: ""
