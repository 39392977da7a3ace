# A roll that drops kept-alive connections, within its budget, seen through a published port.
from:
  chart: ../../scenarios/reference/chart
  set: [web.shutdown=hangup]
to: ../../scenarios/reference/chart
images:
  - {name: "midflight.local/shop:${{ appVersion }}", go: ../../scenarios/reference/app}
cluster: {access: published-port}
streams:
  - {target: "web:http", identityHeader: X-Pod, budget: {transport: 50%}}
timing: {baseline: 2s, settle: 2s}
