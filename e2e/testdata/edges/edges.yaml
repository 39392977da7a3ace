# Charts unlike the reference one. The two here render whatever a leg puts in `manifests`.
from: ./old
to: ./new
images:
  - name: midflight.local/edge-shop:${{ appVersion }}
    go: ../../../scenarios/reference/app
    env:
      VERSION: ${{ appVersion }}
rate: 25
timing: {baseline: 2s, settle: 2s, timeout: 1m}
vars:
  image: midflight.local/edge-shop:${{ appVersion }}
  service: |
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      selector: {app: web}
      ports: [{port: 80, targetPort: 8080}]
  # Deployment takes a name, a namespace, more of the spec, and more of the container.
  deployment: |
    {{- define "deployment" }}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: {{ index . 0 }}, {{ index . 1 }}}
    spec: {
      selector: {matchLabels: {app: {{ index . 0 }}}},
      template: {
        metadata: {labels: {app: {{ index . 0 }}}},
        spec: {containers: [{name: app, imagePullPolicy: Never, {{ index . 3 }},
          readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1, timeoutSeconds: 3}}]}},
      {{ index . 2 }}}
    {{- end }}
  sound: 'image: ${{ image }}, env: [{name: SHUTDOWN, value: drain}], lifecycle: {preStop: {sleep: {seconds: 3}}}'
path: [upgrade]

legs:
  # No request fails, but much is amiss.
  - name: findings
    streams:
      - name: web
        target: web:80/?token=query-credential
        method: POST
        body: ping
        headers: {Authorization: Bearer header-credential}
        expect: {status: 200, body: read 4 bytes}
    values:
      password: values-credential
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "${{ sound }}") }}
        {{ include "deployment" (list "bad-hook" "" "" "image: ${{ image }}, env: [{name: SHUTDOWN, value: exit}], lifecycle: {preStop: {exec: {command: [/bin/sleep, '5']}}}") }}
        {{ include "deployment" (list "reader" "" "" "image: midflight.local/edge-shop:1.1.0, envFrom: [{configMapRef: {name: settings}}]") }}
        {{ include "deployment" (list "paused" "" (printf "paused: %t" .Release.IsUpgrade) "image: ${{ image }}") }}
        {{ include "deployment" (list "remade" "annotations: {helm.sh/hook: 'post-install,post-upgrade'}" "" "image: ${{ image }}") }}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {SHUTDOWN: exit, RELEASE: "${{ version }}"}}
        ---
        {apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {key: {{ print "secret-" "credential-" (randAlpha 8) }}, password: "{{ .Values.password }}"}}
    checks:
      survivors:
        - {name: reader, labels: {app: reader}}
    metrics:
      - {name: reader_survival, survivor: reader}

  # A workload in another namespace is slow to roll, and a pod that should survive does not.
  - name: elsewhere
    targets: [web:80/]
    from:
      before:
        - apply: ./namespace.yaml
      after:
        - patch: {object: deployment/web, with: {spec: {minReadySeconds: 1}}}
    to:
      after:
        - run: [sh, -c, 'test -s "$KUBECONFIG" && test "$MIDFLIGHT_RELEASE" = edges']
    values:
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "${{ sound }}") }}
        {{ include "deployment" (list "worker" "namespace: ${{ namespace }}-far" "minReadySeconds: 10" "${{ sound }}") }}
    checks:
      survivors:
        - {name: web pod, labels: {app: web}}

  # The new Service selects pods that do not exist.
  - name: selector
    targets: [web:80/]
    values:
      manifests: |
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "${{ sound }}") }}
        ---
        apiVersion: v1
        kind: Service
        metadata: {name: web}
        spec:
          selector: {app: {{ if .Release.IsUpgrade }}typo{{ else }}web{{ end }}}
          ports: [{port: 80, targetPort: 8080}]

  - name: old-release-broken
    targets: [web:80/]
    values:
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "image: midflight.local/absent:1") }}

  # Each leg from here on plants what the lint check of its name predicts.
  - &predicted
    name: missing-reference
    targets: [web:80/]
    timing: {stuckAfter: 5s}
    values: &parts
      container: "${{ sound }}"
      spec: ""
      more: ""
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" .Values.spec .Values.container) }}
        ---
        {{ tpl .Values.more . }}
    to:
      values:
        container: "image: ${{ image }}, env: [{name: KEY, valueFrom: {secretKeyRef: {name: keys, key: absent}}}]"
        more: "{apiVersion: v1, kind: Secret, metadata: {name: keys}}"

  - <<: *predicted
    name: invalid-object
    to:
      values: {spec: "minReadySeconds: 700"}

  - <<: *predicted
    name: api-removed
    to:
      values:
        more: "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1}}"

  - <<: *predicted
    name: name-collision
    to:
      values:
        container: "${{ sound }}, envFrom: [{configMapRef: {name: settings}}]"
        more: |
          {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ trunc 8 "settings-web" }}}, data: {BROKEN: "false"}}
          ---
          {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ trunc 8 "settings-worker" }}}, data: {BROKEN: "true"}}

  - <<: *predicted
    name: old-pods-undrained
    from:
      values: {container: "image: ${{ image }}, env: [{name: SHUTDOWN, value: exit}, {name: WORK, value: 300ms}]"}
    to: {}

  - <<: *predicted
    name: surge-conflict
    values:
      <<: *parts
      container: "${{ sound }}, ports: [{containerPort: 8080, hostPort: 18080}]"
    to: {}

  - <<: *predicted
    name: replicas-reset
    from:
      values: {spec: "replicas: 3"}
    to: {}

  - name: no-readiness-probe
    targets: [web:80/]
    values:
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "${{ sound }}") | replace "readinessProbe: {httpGet: {path: /ready" "livenessProbe: {httpGet: {path: /alive"
          | replace "env: [" (printf "env: [{name: WARM_UP, value: %s}, " (ternary "3s" "0s" .Release.IsUpgrade)) }}

  - name: leader-deadlock
    targets: [web:80/]
    timing: {timeout: 25s, stuckAfter: 5s}
    lint: {leaderElected: [Deployment/web]}
    values:
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "${{ sound }}, volumeMounts: [{name: lease, mountPath: /lease}]")
          | replace "env: [" "env: [{name: LEASE, value: /lease}, "
          | replace "containers:" "volumes: [{name: lease, hostPath: {path: /var/lib/shop/${{ namespace }}, type: DirectoryOrCreate}}], containers:" }}

  - &with-crd
    name: crd-version-removed
    targets: [web:80/]
    values:
      <<: *parts
      version: v1
      schema: {properties: {size: {type: integer}, colour: {type: string, enum: [red, blue]}, owner: {type: string}}}
      more: |
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: boxes.{{ .Release.Namespace }}.edges.test}
        spec:
          group: {{ .Release.Namespace }}.edges.test
          scope: Namespaced
          names: {kind: Box, plural: boxes}
          versions:
            - name: {{ .Values.version }}
              served: true
              storage: true
              schema: {openAPIV3Schema: {type: object, properties: {spec: {{ toJson (merge (dict "type" "object") .Values.schema) }}}}}
    to:
      values: {version: v2}

  - <<: *with-crd
    name: crd-type-changed
    state: &boxes {objects: [./box.yaml], within: 2s}
    to:
      set: [schema.properties.size.type=string]

  - <<: *with-crd
    name: crd-field-required
    state: *boxes
    to:
      set: ["schema.required={owner}"]

  - <<: *with-crd
    name: crd-narrowed
    state: *boxes
    to:
      set: ["schema.properties.colour.enum={blue}"]

  # The upgrade replaces an operator, whose new pod rolls the web pods once it leads. The test plays that operator.
  - name: late-leader
    targets: [web:80/]
    values:
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "replicas: 2" "image: midflight.local/edge-shop:1.1.0, env: [{name: SHUTDOWN, value: exit}]") }}
        {{ include "deployment" (list "operator" "" "" "${{ sound }}") }}

  # The pods that are watched roll, and a custom workload stops at its first step.
  - name: custom-paused
    targets: [web:80/]
    timing: {timeout: 30s}
    from:
      before:
        - apply: ./canary-crd.yaml
    values:
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "${{ sound }}") }}
        ---
        apiVersion: edges.midflight.dev/v1
        kind: Canary
        metadata: {name: shop}
        status: {replicas: 1, conditions: [{type: Paused, status: "{{ ternary "True" "False" .Release.IsUpgrade }}"}]}

  # Nothing answers at the registry of the candidate's new image.
  - name: registry-down
    targets: [web:80/]
    timing: {stuckAfter: 3s}
    values:
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "${{ sound }}") }}
        {{- if .Release.IsUpgrade }}
        ---
        {apiVersion: v1, kind: Pod, metadata: {name: cache}, spec: {containers: [{name: app, image: "127.0.0.1:1/cache:1"}]}}
        {{- end }}

  # The check sees the candidate's pods, since it runs once they have converged.
  - name: check-failed
    targets: [web:80/]
    checks:
      commands:
        - {name: sessions, run: [sh, -c, 'echo "${{ version }} has lost them"; exit 1']}
    values:
      manifests: |
        ${{ service }}
        ${{ deployment }}
        {{ include "deployment" (list "web" "" "" "${{ sound }}") }}
