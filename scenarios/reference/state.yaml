# midflight run builtin:state --var operator=CHECKOUT/scenarios/reference/operator --leg field-pruned
# Each leg plants one defect in new work or stored state. Its -fixed twin differs only by the fix.
# The legs with a database need the image that scripts/postgres-image makes.
name: state
charts: ./charts
to: latest
vars:
  # Its source needs the project's modules.
  operator: ./operator
images:
  - name: midflight.local/shop:${{ appVersion }}
    go: ./app
    env:
      VERSION: ${{ appVersion }}
  - name: midflight.local/shop-operator:${{ appVersion }}
    go: ${{ operator }}
    env:
      VERSION: ${{ appVersion }}
values:
  web: {replicas: 1}
streams:
  - {name: web, target: "web:80/", rate: 10}
state: {within: 5s}
timing:
  baseline: 2s
  settle: 3s
  timeout: 2m
# A restart of the one database would lose requests in every leg.
path: [upgrade]

legs:
  # New work

  - &writes
    name: webhook-gap
    values: &operator
      operator: {enabled: true}
    probes:
      - {kind: api-write, manifest: ./seeds/shelf.yaml, rate: 4}
    set: [operator.strategy=Recreate]
  - <<: *writes
    name: webhook-gap-fixed
    set: [operator.strategy=RollingUpdate]

  - <<: *writes
    name: rotated-ca
    set: [operator.keepCA=false]
  - <<: *writes
    name: rotated-ca-fixed
    set: [operator.keepCA=true]

  - &cold
    name: cold-gap
    values: *operator
    probes:
      - kind: cold-work
        manifest: ./seeds/shelf.yaml
        target: operator:80/shelves/books-${{ id }}
        rate: 1
        maxGap: 6s
    to:
      set: [operator.env.AWAIT_LEASE=15s]
  - <<: *cold
    name: cold-gap-fixed
    to:
      set: [operator.env.AWAIT_LEASE=0s]

  - &orders
    name: write-lost
    images: [midflight.local/postgres:17]
    values: &store
      store: {enabled: true}
    probes:
      - {kind: acknowledged-write, target: "store:80/orders", body: "${{ id }}", readBack: /orders, timeout: 3s}
    set: [store.env.ACKNOWLEDGE=early]
  - <<: *orders
    name: write-lost-fixed
    set: [store.env.ACKNOWLEDGE=stored]

  - <<: *orders
    name: write-duplicated
    set: [store.env.ON_EXIT=replay]
  - <<: *orders
    name: write-duplicated-fixed
    set: [store.env.ON_EXIT=nothing]

  # Stored objects

  - &seeded
    name: crd-deleted
    values: *operator
    state:
      objects: &books [{apply: ./seeds/shelf.yaml, at: old, condition: Ready}]
    to:
      set: [operator.enabled=false]
  - <<: *seeded
    name: crd-deleted-fixed
    to:
      set: [operator.enabled=true]

  - &claimed
    name: claim-deleted
    values: {claim: data}
    to:
      set: [claim=shop-data]
  - <<: *claimed
    name: claim-deleted-fixed
    to:
      set: [claim=data]

  - <<: *seeded
    name: object-recreated
    to:
      set: [operator.env.MIGRATE=recreate]
  - <<: *seeded
    name: object-recreated-fixed
    to:
      set: [operator.env.MIGRATE=in-place]

  - <<: *seeded
    name: field-pruned
    to:
      set: ["operator.crd.without={label}"]
  - <<: *seeded
    name: field-pruned-fixed
    to: {}

  - <<: *seeded
    name: field-changed
    to:
      set: [operator.env.MIGRATE=rewrite]
  # Here the change is meant, and the scenario says so.
  - <<: *seeded
    name: field-changed-fixed
    state:
      objects: *books
      expect: [{check: field-changed, object: Shelf/*, field: spec.label, reason: Labels are upper case from 1.2.}]
    to:
      set: [operator.env.MIGRATE=rewrite]

  - &thrice
    name: default-missing
    values: *operator
    state:
      objects: [{apply: ./seeds/shelf.yaml, condition: Ready}]
    path: [{hold: {for: 2s, mixed: [operator]}}]
    to:
      set: [operator.env.MIGRATE=none]
  - <<: *thrice
    name: default-missing-fixed
    to:
      set: [operator.env.MIGRATE=in-place]

  - <<: *seeded
    name: condition-unmet
    to:
      set: [operator.env.REQUIRE_TIER=true, operator.env.VALIDATE=always, operator.env.MIGRATE=none]
  - <<: *seeded
    name: condition-unmet-fixed
    to:
      set: [operator.env.REQUIRE_TIER=true, operator.env.VALIDATE=always, operator.env.MIGRATE=in-place]

  - &with-pods
    name: default-rolls-pods
    values:
      operator:
        enabled: true
        env: {SHELF_IMAGE: "midflight.local/shop:1.1.0"}
    state:
      objects: [{apply: ./seeds/shelf.yaml, at: old}, ./seeds/no-grace.yaml]
      expect: [{check: default-missing, field: spec.tier, reason: Nothing fills the tier in here.}]
    to:
      set: [operator.env.MIGRATE=none, operator.crd.defaultGrace=20]
  - <<: *with-pods
    name: default-rolls-pods-fixed
    to:
      set: [operator.env.MIGRATE=none, operator.crd.defaultGrace=0]

  - <<: *seeded
    name: default-unstable
    to:
      set: [operator.env.TAG=append]
  - <<: *seeded
    name: default-unstable-fixed
    to:
      set: [operator.env.TAG=ensure]

  - &gated
    name: latent-field
    from: N
    values: *operator
    state:
      objects: *books
      gated: [{kind: Shelf, field: spec.discount, value: operator.env.DISCOUNTS}]
    path:
      - {do: configure, set: [operator.env.DISCOUNTS=false]}
      - {do: configure, set: [operator.env.DISCOUNTS=true]}
    set: [operator.env.DISABLED_FIELDS=leave]
  - <<: *gated
    name: latent-field-fixed
    set: [operator.env.DISABLED_FIELDS=clear]

  # 1.1.0's schema hides the note, which stays in storage unless its controller writes the object.
  - &downgraded
    name: latent-after-rollback
    values: *operator
    state:
      objects: [{apply: ./seeds/noted.yaml, at: new}]
      expect: [{check: field-pruned, field: spec.note, reason: 1.1.0 has no notes.}]
    path: [upgrade, rollback, upgrade]
    set: [operator.env.MIGRATE=none, "operator.crd.without={tier}", operator.env.TOUCH=false]
  - <<: *downgraded
    name: latent-after-rollback-fixed
    set: [operator.env.MIGRATE=none, "operator.crd.without={tier}", operator.env.TOUCH=true]

  - &skewed
    name: field-dropped
    values: *operator
    state:
      objects: [{apply: ./seeds/noted.yaml, at: skew}, {apply: ./seeds/shelf.yaml, at: old}]
    path: [{hold: {for: 3s, mixed: [operator]}}]
    set: [operator.env.WRITES=update]
  - <<: *skewed
    name: field-dropped-fixed
    set: [operator.env.WRITES=patch]

  - <<: *seeded
    name: field-flapping
    to: {}
    set: [operator.straggler=true, operator.env.WRITES=update]
  - <<: *seeded
    name: field-flapping-fixed
    to: {}
    set: [operator.straggler=true, operator.env.WRITES=patch]

  # What 1.0.0 stored lives through both upgrades.
  - <<: *seeded
    name: chain
    from: N-2
    to: {}
    path: [{chart: N-1}, upgrade]

  # SQL schemas

  - &postgres
    name: postgres-drop
    images: [midflight.local/postgres:17]
    values: *store
    state:
      databases:
        - {name: orders, labels: {app.kubernetes.io/name: database}, postgres: {passwordFrom: database/password}}
    to:
      set: [store.env.SECOND_MIGRATION=drop]
  - <<: *postgres
    name: postgres-retype
    to:
      set: [store.env.SECOND_MIGRATION=retype]
  - <<: *postgres
    name: postgres-edited
    to:
      set: [store.env.FIRST_MIGRATION=edited]
  - <<: *postgres
    name: postgres-fixed
    to:
      set: [store.env.SECOND_MIGRATION=add]

  - &sqlite
    name: sqlite-rename
    values:
      store: {enabled: true, database: sqlite}
    state:
      databases:
        - {name: orders, labels: {app.kubernetes.io/name: store}, sqlite: /data/shop.db}
    to:
      set: [store.env.SECOND_MIGRATION=rename]
  - <<: *sqlite
    name: sqlite-fixed
    to:
      set: [store.env.SECOND_MIGRATION=add]
  # This one is read through a container that has cat, and not through the node.
  - name: sqlite-edited
    images: [midflight.local/postgres:17]
    values:
      store: {enabled: true, database: sqlite, sidecar: true}
    state:
      databases:
        - {name: orders, labels: {app.kubernetes.io/name: store}, sqlite: /data/shop.db, container: tools}
    to:
      set: [store.env.FIRST_MIGRATION=edited]
