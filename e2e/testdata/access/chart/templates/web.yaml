apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  {{- if .Values.service.headless }}
  clusterIP: None
  {{- end }}
  selector: {app: web}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations: {generation: {{ quote .Values.generation }}}
    spec:
      containers:
        - name: app
          image: midflight.local/door:1.0.0
          ports:
            - {name: http, containerPort: 8080}
          env:
            - {name: SHUTDOWN, value: drain}
          resources:
            requests: {cpu: 25m}
            limits: {memory: 128Mi}
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 1
            timeoutSeconds: 3
          {{- with .Values.preStopSeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
{{- if .Values.quota }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: room
spec:
  hard: {pods: 2, limits.memory: 256Mi}
{{- end }}
{{- with .Values.admit }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: web
spec:
  podSelector:
    matchLabels: {app: web}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{ toJson . }}
{{- end }}
