# midflight run builtin:pitfalls --leg candidate-drops-drain
# Upgrades that look sound to a test of the old pods' shutdown alone. A -fixed twin differs only by the fix.
name: pitfalls
charts: ./charts
to: latest
images:
  - name: midflight.local/shop:${{ appVersion }}
    go: ./app
    env:
      VERSION: ${{ appVersion }}
targets: [web:80/]
rate: 25
attribution:
  - header: X-Shop-Component
    reasonField: reason
timing:
  baseline: 2s
  settle: 3s
  timeout: 2m

legs:
  # The old pods leave well, so only a restart of the candidate shows that the new ones do not.
  - name: candidate-drops-drain
    to:
      set: [web.preStopSeconds=0, web.shutdown=exit]

  # Nothing in the candidate can save the old pods' requests.
  - name: candidate-fixes-drain
    from:
      set: [web.preStopSeconds=0, web.shutdown=exit]
    checks: {gate: candidate}

  # The upgrade replaces only the tier behind the target.
  - &behind
    name: target-not-rolled
    from: N
    targets: [proxy:80/]
    to:
      set: [web.env.EDITION=2]
    set: [proxy.enabled=true, proxy.preStopSeconds=0, proxy.shutdown=exit]
  - <<: *behind
    name: target-not-rolled-fixed
    set: [proxy.enabled=true]

  # The restart is the whole test.
  - name: no-op
    from: N
    checks: {allowNoOp: true}

  # Every request succeeds, a hundred times slower.
  - name: everything-hangs
    to:
      set: [web.env.WORK=3s]

  - name: hook-pod-in-service
    set: [migration=8s, migrationLooksLikeWeb=true]
  - name: hook-pod-in-service-fixed
    set: [migration=8s]

  - name: sidecar-exits-first
    set: [web.sidecar=container]
  - name: sidecar-exits-first-fixed
    set: [web.sidecar=native]

  # No old pod matches the new selector, and the first new one is Ready a moment later.
  - name: moment-without-endpoints
    to:
      set: [service.selectsVersion=true]

  - name: service-port-renumbered
    targets: [web:http/]
    to:
      set: [service.port=8080]

  # The load does not pass through the Ingress, so no request fails.
  - &routed
    name: ingress-port-renamed
    set: [ingress.host=shop.test]
    to:
      set: [service.portName=tcp-http]
  - <<: *routed
    name: ingress-port-renamed-fixed
    to:
      set: [service.portName=tcp-http, ingress.portName=tcp-http]

  # 1.2.0 has moved service.type to service.spec.type, and refuses the older serviceType.
  - name: override-ignored
    set: [service.type=NodePort]
  - name: override-ignored-fixed
    set: [service.type=NodePort, service.spec.type=NodePort]

  - name: values-schema-break
    set: [serviceType=NodePort]
