# midflight run examples/kustomize/upgrade.yaml --leg sound
# Each release is an overlay. There is no chart, so version only names it.
release: shop
from:
  version: 1.1.0
  deploy: [kubectl, apply, -k, old]
to:
  version: 1.2.0
  deploy: [kubectl, apply, -k, new]
images:
  - {name: "midflight.local/shop-kustomize:${{ version }}", go: ../../scenarios/reference/app, env: {VERSION: "${{ version }}"}}
targets: [web:80/]
rate: 25
timing: {baseline: 2s, settle: 3s}

legs:
  - name: sound
  - name: no-prestop
    to:
      deploy: [kubectl, apply, -k, no-prestop]
