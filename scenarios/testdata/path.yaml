from: N-2
to: ./chart
targets: [web:80/]
before: [{run: [migrate]}]
path:
  - chart: N-1
    faults: [{kind: dns-outage, at: new-pod-ready, delay: 1s}]
  - hold: {for: 20s, old: [executor]}
  - restart
  - {do: configure, set: [gate=true]}
