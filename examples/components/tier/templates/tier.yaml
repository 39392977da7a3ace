apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: app
          image: midflight.local/shop:tier
          env:
            - {name: SHUTDOWN, value: drain}
            {{- range $key, $value := .Values.env }}
            - {name: {{ $key }}, value: {{ quote $value }}}
            {{- end }}
          resources:
            requests: {cpu: 25m}
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
            periodSeconds: 1
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 3}
