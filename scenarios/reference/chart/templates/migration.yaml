{{- if .Values.migration }}
apiVersion: batch/v1
kind: Job
metadata:
  name: migration
  {{- if ne (toString .Values.schemaBy) "job" }}
  annotations:
    helm.sh/hook: pre-upgrade
  {{- end }}
spec:
  template:
    {{- if .Values.migrationLooksLikeWeb }}
    metadata:
      labels: {app.kubernetes.io/name: web}
    {{- end }}
    spec:
      restartPolicy: Never
      {{- if .Values.schemaBy }}
      volumes:
        - {{ include "shop.schemaVolume" . }}
      {{- end }}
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
          {{- if .Values.schemaBy }}
            - {name: SCHEMA, value: /schema/v2}
          volumeMounts:
            - {name: schema, mountPath: /schema}
          {{- end }}
{{- end }}
