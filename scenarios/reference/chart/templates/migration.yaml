{{- if .Values.migration }}
apiVersion: batch/v1
kind: Job
metadata:
  name: migration
  annotations:
    helm.sh/hook: pre-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: app
          image: {{ .Values.image }}:{{ .Chart.AppVersion }}
          imagePullPolicy: Never
          env:
            - {name: MIGRATE_FOR, value: {{ quote .Values.migration }}}
{{- end }}
