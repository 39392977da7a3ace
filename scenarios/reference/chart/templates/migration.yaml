{{- if .Values.migration }}
apiVersion: batch/v1
kind: Job
metadata:
  name: migration
  annotations:
    helm.sh/hook: pre-upgrade
spec:
  template:
    {{- if .Values.migrationLooksLikeWeb }}
    metadata:
      labels: {app.kubernetes.io/name: web}
    {{- end }}
    spec:
      restartPolicy: Never
      containers:
        - name: app
          image: {{ .Values.image }}:{{ .Chart.AppVersion }}
          imagePullPolicy: Never
          {{- if .Values.migrationLooksLikeWeb }}
          ports:
            - {name: http, containerPort: 8080}
          {{- end }}
          env:
            - {name: MIGRATE_FOR, value: {{ quote .Values.migration }}}
{{- end }}
