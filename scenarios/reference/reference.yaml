# midflight run builtin:reference --leg sound
# Unpacking a built-in scenario publishes ./chart as ./charts/shop-{1.0.0,1.1.0,1.2.0}.
name: reference
charts: ./charts
to: latest
images:
  - name: midflight.local/shop:${{ appVersion }}
    go: ./app
    env:
      VERSION: ${{ appVersion }}
targets: [web:80/]
timing:
  baseline: 3s
  settle: 3s
  timeout: 2m

legs:
  - name: sound
    from: N-1

  - name: sound-skip
    from: N-2

  # The pods leave the moment that they are told to.
  - name: abrupt
    values:
      web: {preStopSeconds: 0, shutdown: exit}

  # The pods drain, but stop listening while routes still lead to them.
  - name: no-prestop
    set: [web.preStopSeconds=0]

  - name: unchanged
    from: N

  - name: rejected
    to:
      values:
        selectorLabels: {track: stable}

  - name: stuck
    to:
      values:
        web:
          nodeSelector: {disk: none-has-this}
    timing:
      stuckAfter: 3s
