# What a client in the cluster meets on its way to a Service.
from: ./chart
to:
  chart: ./chart
  set: [generation=2]
path: [upgrade]
images:
  - {name: "midflight.local/door:1.0.0", go: ../../../scenarios/reference/app}
targets: [web:http/]
rate: 20
timing: {baseline: 2s, settle: 3s, timeout: 2m}

legs:
  - name: port-renumbered
    to:
      set: [generation=2, service.port=8080]

  - name: headless
    set: [service.headless=true]

  - name: quota
    set: [quota=true]

  - name: probes-with-no-api-server
    probes:
      - {name: cold, kind: cold-work, manifest: ./cold.yaml, target: "web:http/${{ id }}", rate: 2, timeout: 30s}
    faults: [{kind: apiserver-outage, at: new-pod-ready, for: 5s}]

  # The pods' preStop covers kube-proxy's default lag, and not this one.
  - name: route-lag
    cluster: {routeLag: 10s}
    timing: {settle: 11s}

  # These nodes enforce no policy, so the run only says what this one would do.
  - name: policy-added
    to:
      set: [generation=2, admit.role=client]

  # The legs below need the image that scripts/traefik-image makes.

  # The controller still sends requests to a pod that has stopped listening.
  - &routed
    name: ingress
    via: ingress
    cluster: {ingressImage: "midflight.local/traefik:3.7.1"}
    set: [ingress.enabled=true, ingress.tls=true, preStopSeconds=0]
  - <<: *routed
    name: ingress-fixed
    set: [ingress.enabled=true, ingress.tls=true, preStopSeconds=5]

  - <<: *routed
    name: http-route
    set: [httpRoute.enabled=true]
