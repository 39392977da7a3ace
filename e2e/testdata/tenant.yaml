# For a namespace that admits only restricted pods, on a cluster into which no image can be loaded.
from: ../../scenarios/reference/chart
to:
  chart: ../../scenarios/reference/chart
  set: [web.env.WORK=20ms]
set: [restricted=true, image=midflight.local/tenant-shop]
targets: [web:80/]
agents: {count: 2, patience: 10s}
timing: {baseline: 2s, settle: 3s, timeout: 2m}
