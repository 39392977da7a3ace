# midflight run builtin:catalogue --leg no-endpoints --leg no-endpoints-fixed
# Each leg plants one defect. Its -fixed twin differs only by the fix that midflight suggests.
name: catalogue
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
  - name: exit-before-deregistration
    set: [web.preStopSeconds=0]
  - name: exit-before-deregistration-fixed
    set: [web.preStopSeconds=3]

  - name: keep-alive-not-drained
    set: [web.shutdown=hangup]
  - name: keep-alive-not-drained-fixed
    set: [web.shutdown=drain]

  - &slow
    name: in-flight-cut
    values:
      web:
        env: {WORK: 300ms}
    set: [web.shutdown=exit]
  - <<: *slow
    name: in-flight-cut-fixed
    set: [web.shutdown=drain]

  - &very-slow
    name: killed-at-deadline
    values:
      web:
        env: {WORK: 6s}
    targets: []
    streams:
      - {name: web/slow, target: "web:80/", fresh: true, rate: 10, budget: {stallOver: 8s}}
    set: [web.graceSeconds=4]
  - <<: *very-slow
    name: killed-at-deadline-fixed
    set: [web.graceSeconds=30]

  - &impatient
    name: blackholed-connection
    targets: []
    streams:
      - {name: web/keep-alive, target: "web:80/", timeout: 2s}
    set: [web.shutdown=vanish]
  - <<: *impatient
    name: blackholed-connection-fixed
    set: [web.shutdown=drain]

  - name: ready-too-early
    to:
      set: [web.env.WARM_UP=5s, web.readinessPath=/alive]
  - name: ready-too-early-fixed
    to:
      set: [web.env.WARM_UP=5s, web.readinessPath=/ready]

  - name: no-endpoints
    set: [web.strategy=Recreate]
  - name: no-endpoints-fixed
    set: [web.strategy=RollingUpdate]

  - &proxied
    name: backend-disrupted
    values:
      proxy: {enabled: true}
    targets: [proxy:80/]
    set: [web.preStopSeconds=0]
  - <<: *proxied
    name: backend-disrupted-fixed
    set: [web.preStopSeconds=3]

  # Each pod can take 25 requests a second, and 45 come.
  - &limited
    name: capacity-collapse
    values:
      web:
        replicas: 3
        env: {ADMIT_EVERY: 40ms}
    targets: []
    streams:
      - {name: web/fresh, target: "web:80/", fresh: true, rate: 45}
    to:
      set: [web.replicas=1]
  - <<: *limited
    name: capacity-collapse-fixed
    to:
      set: [web.replicas=3]

  # The new web tier understands both protocols, and the old one only the first.
  - &two-protocols
    name: version-skew
    values:
      proxy: {enabled: true}
      web: {minReadySeconds: 2}
    targets: [proxy:80/]
    to:
      set: ['web.env.PROTOCOLS=1\,2', proxy.env.PROTOCOL=2]
  - <<: *two-protocols
    name: version-skew-fixed
    to:
      set: ['web.env.PROTOCOLS=1\,2', proxy.env.PROTOCOL=1]

  - <<: *proxied
    name: credential-rotated
    set: [token.keep=false]
  - <<: *proxied
    name: credential-rotated-fixed
    set: [token.keep=true]

  - name: new-version-broken
    to:
      set: [web.env.BROKEN=true]
  - name: new-version-broken-fixed
    to:
      set: [web.env.BROKEN=false]

  - &soaked
    name: late-crash
    timing: {soak: 6s}
    to:
      set: [web.env.CRASH_AFTER=10s]
  - <<: *soaked
    name: late-crash-fixed
    to:
      set: [web.env.CRASH_AFTER=0s]

  - &http2
    name: http2-no-goaway
    targets: []
    streams:
      - {name: web/http2, target: "web:80/", protocol: http2}
    values:
      web:
        env: {WORK: 300ms}
    set: [web.shutdown=exit]
  - <<: *http2
    name: http2-no-goaway-fixed
    set: [web.shutdown=drain]

  # Every response is a 200, and the failure is in its trailers.
  - &grpc
    name: grpc-status
    targets: []
    streams:
      - {name: web/grpc, target: "web:80/shop.Shop/GetStock", protocol: grpc}
    to:
      set: [web.env.BROKEN=true]
  - <<: *grpc
    name: grpc-status-fixed
    to:
      set: [web.env.BROKEN=false]

  - &sockets
    name: websocket-cut
    targets: []
    streams:
      - {name: web/socket, target: "web:80/socket", protocol: websocket, hold: 6s, rate: 10}
    set: [web.shutdown=exit]
  - <<: *sockets
    name: websocket-cut-fixed
    set: [web.shutdown=drain]

  - &events
    name: events-cut
    targets: []
    streams:
      - {name: web/events, target: "web:80/events", hold: 6s, rate: 10}
    set: [web.shutdown=exit]
  - <<: *events
    name: events-cut-fixed
    set: [web.shutdown=drain]

  # The migration is a plain Job, so the new pods serve before it has ended.
  - name: migration-not-finished
    to:
      set: [migration=10s, schemaBy=job]
  - name: migration-not-finished-fixed
    to:
      set: [migration=10s, schemaBy=hook]

  - &journey
    name: session-lost
    targets: []
    streams:
      - name: shopper
        target: web:80
        journey:
          - {name: log in, once: true, method: POST, path: "/login?user=${{ id }}", capture: {user: {json: user}}}
          - {name: basket, path: /basket, expect: {body: "the basket of ${{ user }}"}}
    to:
      set: [web.env.SESSION_KEY=another]
  - <<: *journey
    name: session-lost-fixed
    to: {}

  - &tcp
    name: tcp-refused
    targets: []
    streams:
      - name: web/tcp
        target: web:80
        protocol: tcp
        fresh: true
        body: "GET / HTTP/1.0\r\n\r\n"
        expect: {body: read 0 bytes}
    set: [web.preStopSeconds=0]
  - <<: *tcp
    name: tcp-refused-fixed
    set: [web.preStopSeconds=3]

  - &command
    name: command-fails
    targets: []
    probes:
      - {kind: command, target: "web:80", image: "midflight.local/shop:1.1.0", run: [/app, "http://web/"], rate: 4}
    checks: {minExposed: 10}
    set: [web.strategy=Recreate]
  - <<: *command
    name: command-fails-fixed
    set: [web.strategy=RollingUpdate]
