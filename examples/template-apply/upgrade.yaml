# midflight run examples/template-apply/upgrade.yaml --leg sound
# Rendering and then applying on the server is near to what Argo CD does. Nothing here runs hooks in order, or prunes.
dir: builtin:reference
charts: ./charts
to: latest
images:
  - {name: "midflight.local/shop:${{ appVersion }}", go: ./app, env: {VERSION: "${{ appVersion }}"}}
deploy:
  - bash
  - -c
  - >-
    set -o pipefail;
    helm template "$MIDFLIGHT_RELEASE" "$MIDFLIGHT_CHART" --values "$MIDFLIGHT_VALUES" |
    kubectl apply --server-side --filename -
targets: [web:80/]
rate: 25
timing: {baseline: 2s, settle: 3s}

legs:
  - name: sound
  - name: no-prestop
    to:
      set: [web.preStopSeconds=0]
