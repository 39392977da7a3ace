# midflight run builtin:soak --leg crash-rolled-back
# Each leg plants one defect that shows only after the rollout. Its -fixed twin differs only by the fix.
name: soak
charts: ./charts
to: latest
images:
  - name: midflight.local/shop:${{ appVersion }}
    go: ./app
    env:
      VERSION: ${{ appVersion }}
streams:
  - {name: web, target: "web:80/"}
rate: 25
vars:
  # How old a new pod is when its defect shows.
  fuse: 22s
timing:
  baseline: 2s
  settle: 3s
  soak: 25s
  timeout: 2m
# A defect's fuse is timed from the upgrade.
path: [upgrade]

legs:
  - &rolls-back
    name: crash-rolled-back
    onBreach: rollback
    to:
      set: ["web.env.CRASH_AFTER=${{ fuse }}"]
  - <<: *rolls-back
    name: crash-rolled-back-fixed
    to:
      set: [web.env.CRASH_AFTER=0s]

  - name: stuck-rolled-back
    path: [] # the default one
    onBreach: rollback
    to:
      set: [image=midflight.local/absent]

  # Restarts and failures are allowed here, and a loop still is not.
  - &lenient
    name: crash-loop
    checks: {restarts: 20}
    budget: {transport: 100%}
    timing: {soak: 45s}
    to:
      set: ["web.env.CRASH_AFTER=${{ fuse }}", web.env.CRASH_LOOP=true]
  - <<: *lenient
    name: crash-loop-fixed
    to:
      set: [web.env.CRASH_AFTER=0s, web.env.CRASH_LOOP=true]

  - <<: *lenient
    name: oom-killed
    to:
      set: [web.memoryLimit=64Mi, web.env.LEAK_EVERY=400ms]
  - <<: *lenient
    name: oom-killed-fixed
    to:
      set: [web.memoryLimit=64Mi, web.env.LEAK_EVERY=0s]

  # The pod still answers, so only its readiness shows the defect.
  - &flapping
    name: readiness-flap
    budget: {transport: 100%}
    to:
      set: ["web.env.UNREADY_AT=${{ fuse }}"]
  - <<: *flapping
    name: readiness-flap-fixed
    to:
      set: [web.env.UNREADY_AT=0s]

  # About a fifth of the soak's requests fail, and half of those in one window.
  - &windowed
    name: error-window
    budget: {unattributed: 30%}
    checks: {window: 10s}
    onBreach: continue
    to:
      set: ["web.env.FAILING_AT=${{ fuse }}"]
  - <<: *windowed
    name: error-window-fixed
    to:
      set: [web.env.FAILING_AT=0s]

  - &compared
    name: latency-regression
    rate: 100
    checks: {maxSlowdown: 1.5}
    timing: {soak: 1s}
    to:
      set: [web.env.WORK=90ms]
  - <<: *compared
    name: latency-regression-fixed
    to:
      set: [web.env.WORK=30ms]

  # A kubelet measures only every 10 to 20 s.
  - &measured
    name: memory-growing
    timing: {soak: 100s}
    to:
      set: [web.env.LEAK_EVERY=1s]
  - <<: *measured
    name: memory-growing-fixed
    to:
      set: [web.env.LEAK_EVERY=0s]
