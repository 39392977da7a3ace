# A fault meets a Helm hook that gets one try. The charts render whatever `manifests` holds.
from: ../edges/old
to: ../edges/new
images:
  - name: midflight.local/edge-shop:${{ appVersion }}
    go: ../../../scenarios/reference/app
    env:
      VERSION: ${{ appVersion }}
rate: 25
targets: [web:80/]
timing: {baseline: 2s, settle: 2s, timeout: 2m}
values:
  manifests: |
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      selector: {app: web}
      ports: [{port: 80, targetPort: 8080}]
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: web
          {{ if .Values.refused }}version: "${{ version }}"{{ end }}
      template:
        metadata: {labels: {app: web, version: "${{ version }}"}}
        spec:
          containers:
            - name: app
              image: midflight.local/edge-shop:${{ appVersion }}
              imagePullPolicy: Never
              env: [{name: SHUTDOWN, value: drain}]
              lifecycle: {preStop: {sleep: {seconds: 3}}}
              readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1, timeoutSeconds: 3}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata: {name: migration, annotations: {helm.sh/hook: pre-upgrade}}
    spec:
      backoffLimit: 0
      template:
        metadata: {labels: {app: migration}}
        spec:
          restartPolicy: Never
          containers:
            - name: app
              image: midflight.local/edge-shop:${{ appVersion }}
              imagePullPolicy: Never
              env: [{name: MIGRATE_FOR, value: 12s}]

legs:
  - &killed
    name: hook-killed
    faults: [{kind: kill-pod, at: hook-running, delay: 1s, victim: {labels: {app: migration}}}]

  # The API server refuses the new selector, which is no fault's doing.
  - <<: *killed
    name: hook-killed-then-refused
    set: [refused=true]

  - name: refused
    set: [refused=true]
    faults: [delete-pod@hook-running]
