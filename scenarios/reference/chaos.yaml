# midflight run builtin:chaos --leg kill-pod
# A leg for each path and each kind of fault, on the reference chart.
name: chaos
charts: ./charts
to: latest
images:
  - name: midflight.local/shop:${{ appVersion }}
    go: ./app
    env:
      VERSION: ${{ appVersion }}
rate: 25
streams:
  - {name: keep-alive, target: "web:80/", timeout: 3s, identityHeader: X-Pod}
  - {name: fresh, target: "web:80/", timeout: 3s, identityHeader: X-Pod, fresh: true}
attribution:
  - header: X-Shop-Component
    reasonField: reason
timing:
  baseline: 2s
  settle: 3s
  timeout: 2m
  stuckAfter: 15s
# The catalogue has the restart that follows by default, and these legs are about other hops.
path: [upgrade]

legs:
  - name: rollback
    path: [upgrade, rollback, upgrade]

  - name: chain
    from: N-2
    path: [{chart: N-1}, upgrade]

  # The candidate's own shutdown is abrupt, which the upgrade to it cannot show.
  - name: restart
    to:
      set: [web.preStopSeconds=0, web.shutdown=exit]
    path: [upgrade, restart]

  - name: mixed-skew
    path: [{hold: {for: 5s}}]

  # The new proxy speaks a protocol that the old web tier does not know.
  - &proxied
    name: old-backend
    values:
      proxy: {enabled: true}
    streams:
      - {name: keep-alive, target: "proxy:80/", timeout: 5s}
      - {name: fresh, target: "proxy:80/", timeout: 5s, fresh: true}
    to:
      set: ['web.env.PROTOCOLS=1\,2', proxy.env.PROTOCOL=2]
    path: [{hold: {for: 5s, old: [web]}}]

  - <<: *proxied
    name: old-front
    path: [{hold: {for: 5s, old: [proxy]}}]

  - name: settings
    from: N
    path:
      - {do: configure, set: [web.env.BROKEN=true], budget: {unattributed: 100%}}
      - {do: configure, set: [web.env.BROKEN=false], budget: {unattributed: 100%}}

  - name: kill-pod
    faults: [{kind: kill-pod, at: half-rolled, delay: 2s}]

  - name: delete-pod
    values: {migration: 3s}
    faults: [delete-pod@hook-running]

  - name: freeze-pod
    faults: [{kind: freeze-pod, at: new-pod-ready, delay: 2s}]

  - name: blackhole-pod
    faults: [{kind: blackhole-pod, at: old-pod-terminating, delay: 2s}]

  - name: packet-loss
    faults: [{kind: packet-loss, at: new-pod-ready, delay: 2s, loss: 60, for: 8s}]

  - name: stall-kube-proxy
    faults: [{kind: stall-kube-proxy, at: upgrade-started, for: 12s}]

  - <<: *proxied
    name: dns-outage
    to: {}
    path: [upgrade]
    faults: [dns-outage@helm-returned]

  - name: apiserver-outage
    faults: [{kind: apiserver-outage, at: new-pod-ready, for: 8s}]

  - name: interrupt-helm
    faults: [interrupt-helm@upgrade-started]

  - name: interrupt-helm-rollback
    faults: [{kind: interrupt-helm, at: new-pod-ready, recover: rollback}]

  - &spread
    name: drain-node
    values: {highlyAvailable: true}
    faults: [{kind: drain-node, at: half-rolled, for: 10s}]

  - <<: *spread
    name: stop-node
    faults: [{kind: stop-node, at: half-rolled, delay: 2s}]

  - <<: *spread
    name: partition-node
    faults: [{kind: partition-node, at: half-rolled, delay: 2s}]

  # The old pods leave badly while a new one is killed. Each failure keeps its own cause.
  - name: coincidence
    from:
      set: [web.shutdown=hangup]
    faults: [{kind: kill-pod, at: old-pod-terminating, delay: 2500ms, victim: {release: new}}]

  # The chart has no hook.
  - name: never-fired
    faults: [kill-pod@hook-running]

  # A defect for `midflight explore` to find: no plain upgrade shows it.
  - name: stale-lock
    set: [web.env.LOCK_FILE=true]

  - name: stale-lock-killed
    set: [web.env.LOCK_FILE=true]
    faults: [kill-pod@new-pod-ready]
