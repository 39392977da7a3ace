to: ./chart
targets: [web:80/]
profile: release-candidate
onBreach: rollback
path: [{hold: {for: 5s}}]
probes:
  - {kind: acknowledged-write, target: "web:80/orders/${{ id }}", readBack: /orders}
state:
  objects: [./seeds.yaml]
  databases:
    - {name: orders, labels: {app: db}, postgres: {}}
