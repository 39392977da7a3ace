# A roll that drops kept-alive connections, within its budget.
from:
  chart: ../../scenarios/reference/chart
  set: [web.shutdown=hangup]
to: ../../scenarios/reference/chart
# Runs that share a cluster need a name for each build.
set: [image=midflight.local/hangup-shop]
images:
  - {name: "midflight.local/hangup-shop:${{ appVersion }}", go: ../../scenarios/reference/app}
streams:
  - {target: "web:http", budget: {transport: 50%}}
timing: {baseline: 2s, settle: 2s}
