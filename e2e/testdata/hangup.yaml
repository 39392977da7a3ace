# A roll that drops kept-alive connections, within its budget.
from:
  chart: ../../scenarios/reference/chart
  set: [web.shutdown=hangup]
to: ../../scenarios/reference/chart
images:
  - {name: "midflight.local/shop:${{ appVersion }}", go: ../../scenarios/reference/app}
streams:
  - {target: "web:http", budget: {transport: 50%}}
timing: {baseline: 2s, settle: 2s}
