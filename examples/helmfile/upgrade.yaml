# midflight run examples/helmfile/upgrade.yaml --leg sound
# The helmfile reads each release's chart and values from the variables that midflight sets.
release: shop
from: ../../scenarios/reference/chart
to: ../../scenarios/reference/chart
deploy: [helmfile, sync]
images:
  - {name: "midflight.local/shop-helmfile:${{ appVersion }}", go: ../../scenarios/reference/app}
values: {image: midflight.local/shop-helmfile}
targets: [web:80/]
rate: 25
timing: {baseline: 2s, settle: 3s}

legs:
  - name: sound
    to:
      set: [web.env.EDITION=2]
  - name: no-prestop
    to:
      set: [web.preStopSeconds=0]
