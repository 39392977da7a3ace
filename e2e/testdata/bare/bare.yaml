# Charts that need what a bare cluster lacks. Each sound leg is followed by twins that production would refuse too.
from: ../edges/old
to: ../edges/new
images:
  - name: midflight.local/bare-shop:${{ appVersion }}
    go: ../../../scenarios/reference/app
    env:
      VERSION: ${{ appVersion }}
targets: [web:80/]
rate: 25
timing: {baseline: 2s, settle: 2s, timeout: 2m, stuckAfter: 10s}
path: [upgrade]
vars:
  old: midflight.local/bare-shop:1.1.0
  new: midflight.local/bare-shop:1.2.0
values:
  policy: Never
  broken: false
  type: ClusterIP
  resources: {requests: {cpu: 25m}}
  pod: ""
  more: ""
  manifests: |
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      type: {{ .Values.type }}
      selector: {app: web}
      ports: [{port: 80, targetPort: 8080}]
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          {{ .Values.pod }}
          containers:
            - name: app
              image: {{ ternary "${{ new }}" "${{ old }}" .Release.IsUpgrade }}
              imagePullPolicy: {{ .Values.policy }}
              env: [{name: SHUTDOWN, value: drain}, {name: BROKEN, value: {{ quote .Values.broken }}}]
              resources: {{ toJson .Values.resources }}
              {{- if contains "volumes" .Values.pod }}
              volumeMounts: [{name: data, mountPath: /data}]
              {{- end }}
              lifecycle: {preStop: {sleep: {seconds: 3}}}
              readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1, timeoutSeconds: 3}
    ---
    {{ tpl .Values.more . }}

legs:
  # The request for memory is the limit's default. The kubelet reports its node at least once during the baseline.
  - name: large-requests
    timing: {baseline: 12s}
    values: &large
      resources: {limits: {memory: 2Ti}, requests: {cpu: 100}}
  - name: large-requests-over-quota
    values:
      <<: *large
      more: "{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.cpu: 150}}}"
  - name: large-requests-anti-affinity
    values:
      <<: *large
      pod: >-
        affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
        [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}

  - name: foreign-kinds
    from:
      values:
        more: "{apiVersion: gateway.networking.k8s.io/v1beta1, kind: Gateway, metadata: {name: web}, spec: {}}"
    to:
      values:
        more: |
          {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: web}, spec: {}}
          ---
          {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: web}, spec: {jobLabel: app}}
          ---
          apiVersion: external-secrets.io/v1
          kind: ExternalSecret
          metadata: {name: web, annotations: {helm.sh/hook: pre-upgrade}}
  - name: insists-on-an-api
    to: {chart: ./insistent}
  - name: misspelt-kind
    to:
      values: {more: "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicey, metadata: {name: web}}"}
  - name: crd-only-in-crds
    to:
      chart: ./with-crds
      values: {more: "{apiVersion: shipped.midflight.test/v1, kind: Widget, metadata: {name: web}}"}

  - &cloud
    name: cloud
    helm: {wait: true}
    values:
      type: LoadBalancer
      pod: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
      size: 2Gi
      more: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {storageClassName: gp3, accessModes: [ReadWriteMany], resources: {requests: {storage: {{ .Values.size }}}}}
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: unused}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size }}}}}
    to:
      values: {size: 3Gi}
  - <<: *cloud
    name: cloud-claim-shrinks
    to:
      values: {size: 1Gi}

  # The scheduler chooses the claim's node.
  - name: cloud-on-three-nodes
    cluster: {nodes: 3}
    values:
      <<: *large
      policy: Always
      pod: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
      more: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}

  - name: pull-always
    values: {policy: Always}
  - name: pull-always-broken
    values: {policy: Always}
    to:
      values: {broken: true}
