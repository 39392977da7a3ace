# midflight run builtin:agents --leg sound
# The reference chart, under load from four pods on a cluster of three nodes.
name: agents
charts: ./charts
to: latest
images:
  - name: midflight.local/shop:${{ appVersion }}
    go: ./app
    env:
      VERSION: ${{ appVersion }}
cluster: {nodes: 3}
agents: 4
# The servers log each request with its path, so their account can be held against the ledger.
set: [web.env.LOG_REQUESTS=true]
streams:
  - {name: web/keep-alive, target: "web:80/kept"}
  - {name: web/fresh, target: "web:80/fresh", fresh: true}
timing:
  baseline: 2s
  settle: 3s
  timeout: 2m
# The servers' account is held against one roll.
path: [upgrade]

legs:
  - name: sound

  - name: exit-before-deregistration
    set: [web.preStopSeconds=0]

  - name: ready-too-early
    to:
      set: [web.env.WARM_UP=5s, web.readinessPath=/alive]

  - name: apiserver-outage
    faults:
      - {kind: apiserver-outage, at: helm-returned, for: 12s}

  - name: drain-node
    set: [highlyAvailable=true]
    faults: [drain-node@half-rolled]

  - name: no-image
    agents: {image: "localhost:1/none:1"}
    timing: {stuckAfter: 10s}
