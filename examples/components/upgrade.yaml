# midflight run examples/components/upgrade.yaml --leg sound
# Two charts under one load. The new front speaks a protocol that only the new back knows, so the order matters.
release: front
from: {chart: ./tier}
to:
  chart: ./tier
  values: {env: {PROTOCOL: "2"}}
values: {env: {UPSTREAM: back, PROTOCOL: "1"}}
components:
  # With only a chart, it is a prerequisite: installed first, and never moved.
  - {name: cache, chart: ./tier, values: {replicas: 1}}
  - name: back
    from: {chart: ./tier, values: {env: {PROTOCOLS: "1"}}}
    to: {chart: ./tier, values: {env: {PROTOCOLS: "1,2"}}}
images:
  - {name: "midflight.local/shop:tier", go: ../../scenarios/reference/app}
targets: [front:80/]
rate: 25
timing: {baseline: 2s, settle: 3s}

legs:
  - {name: sound, order: [back, front]}
  - {name: wrong-order, order: [front, back]}
