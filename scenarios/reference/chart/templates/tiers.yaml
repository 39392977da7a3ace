{{- $tiers := dict "web" .Values.web }}
{{- if .Values.proxy.enabled }}{{ $_ := set $tiers "proxy" .Values.proxy }}{{ end }}
{{- $serviceType := .Values.service.type | default .Values.serviceType }}
{{- if semverCompare ">=1.2.0" .Chart.Version }}{{ $serviceType = (.Values.service.spec).type }}{{ end }}
{{- $version := ternary (dict "app.kubernetes.io/version" .Chart.AppVersion) dict .Values.service.selectsVersion }}
{{- range $name, $tier := $tiers }}
{{- $labels := merge (dict "app.kubernetes.io/name" $name) $.Values.selectorLabels }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  {{- with $serviceType }}
  type: {{ . }}
  {{- end }}
  selector:
    app.kubernetes.io/name: {{ $name }}
    {{- range $key, $value := $version }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
  ports:
    - name: {{ $.Values.service.portName }}
      port: {{ $.Values.service.port }}
      targetPort: http
{{- if $.Values.highlyAvailable }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  minAvailable: 1
  selector:
    matchLabels: {{ toJson $labels }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  replicas: {{ $tier.replicas }}
  minReadySeconds: {{ $tier.minReadySeconds }}
  strategy:
    type: {{ $tier.strategy }}
    {{- if eq $tier.strategy "RollingUpdate" }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ merge (dict) $labels $version | toJson }}
    spec:
      terminationGracePeriodSeconds: {{ $tier.graceSeconds }}
      automountServiceAccountToken: false
      nodeSelector: {{ toJson $tier.nodeSelector }}
      {{- if $.Values.highlyAvailable }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ toJson $labels }}
      {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        {{- if $.Values.schemaBy }}
        - {{ include "shop.schemaVolume" $ }}
        {{- end }}
      {{- if eq (toString $tier.sidecar) "native" }}
      initContainers:
        {{- include "shop.sidecar" $ | nindent 8 }}
          restartPolicy: Always
      {{- end }}
      containers:
        - name: app
          image: {{ $.Values.image }}:{{ $.Chart.AppVersion }}
          imagePullPolicy: Never
          ports:
            - {name: http, containerPort: 8080}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            {{- if $.Values.schemaBy }}
            - {name: schema, mountPath: /schema}
            {{- end }}
          env:
            - {name: SHUTDOWN, value: {{ quote $tier.shutdown }}}
            {{- range $key, $value := $tier.env }}
            - {name: {{ quote $key }}, value: {{ quote $value }}}
            {{- end }}
            {{- if $.Values.schemaBy }}
            - {name: SCHEMA, value: /schema/v2}
            {{- end }}
            {{- if $tier.sidecar }}
            - {name: NEEDS, value: "http://127.0.0.1:8081/alive"}
            {{- end }}
            {{- if $.Values.proxy.enabled }}
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: token, key: token}
            {{- end }}
          resources:
            # With no request, a pod gets next to no CPU on a busy node.
            requests: {cpu: 25m}
            {{- with $tier.memoryLimit }}
            limits: {memory: {{ . }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: {{ $tier.readinessPath }}, port: http}
            periodSeconds: 1
            timeoutSeconds: 3
          {{- if $tier.preStopSeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ $tier.preStopSeconds }}}
          {{- end }}
          {{- if eq $tier.shutdown "vanish" }}
          securityContext:
            capabilities: {add: [NET_ADMIN]}
          {{- else if $.Values.restricted }}
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          {{- end }}
        {{- if eq (toString $tier.sidecar) "container" }}
        {{- include "shop.sidecar" $ | nindent 8 }}
        {{- end }}
{{- end }}
