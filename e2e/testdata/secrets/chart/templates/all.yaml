apiVersion: apps/v1
kind: Deployment
metadata: {name: vault}
spec:
  selector: {matchLabels: {app: vault}}
  template:
    metadata: {labels: {app: vault}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: midflight.local/talker:1
          imagePullPolicy: Never
          args: {{ toJson .Values.args }}
          envFrom:
            - secretRef: {name: rendered}
            - secretRef: {name: outside}
          env:
            - {name: BROKEN, value: {{ .Values.broken | quote }}}
            {{- range $name, $value := .Values.plain }}
            - {name: SAY_{{ upper $name }}, value: {{ toJson $value }}}
            {{- end }}
          readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1, timeoutSeconds: 3}
---
apiVersion: v1
kind: Service
metadata: {name: vault}
spec:
  selector: {app: vault}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Secret
metadata: {name: rendered}
stringData:
  SAY_DEFAULT: {{ toJson .Values.database.login }}
  SAY_QUOTED: {{ toJson .Values.quoted }}
  SAY_RANDOM: MARKER-{{ randAlpha 8 }}
  # This equals the name of the Deployment, which the report must still show.
  USER: vault
