{{/* The part of a Deployment that the operator and the store share. Takes name, strategy and root. */}}
{{- define "shop.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
spec:
  strategy:
    type: {{ .strategy }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .name }}}
{{- end }}

{{/* Their container, up to its variables. */}}
{{- define "shop.container" -}}
- name: app
  image: {{ .root.Values.operatorImage }}:{{ .version | default .root.Chart.AppVersion }}
  imagePullPolicy: Never
  resources:
    requests: {cpu: 25m}
  readinessProbe:
    httpGet: {path: /ready, port: 8080}
    periodSeconds: 1
    timeoutSeconds: 3
  lifecycle:
    preStop:
      sleep: {seconds: 3}
  env:
    - {name: NAMESPACE, value: {{ .root.Release.Namespace }}}
    {{- range $key, $value := .env }}
    - {name: {{ quote $key }}, value: {{ quote $value }}}
    {{- end }}
{{- end }}

{{/* A helper beside the app, such as a database's proxy. It has no preStop hook. */}}
{{- define "shop.sidecar" -}}
- name: helper
  image: {{ .Values.image }}:{{ .Chart.AppVersion }}
  imagePullPolicy: Never
  env:
    - {name: PORT, value: "8081"}
    - {name: SHUTDOWN, value: exit}
  resources:
    requests: {cpu: 10m}
  readinessProbe:
    httpGet: {path: /ready, port: 8081}
    periodSeconds: 1
    timeoutSeconds: 3
{{- end }}

{{/* A folder of the node, which stands for a database that the migration and web share. */}}
{{- define "shop.schemaVolume" -}}
{name: schema, hostPath: {path: /tmp/{{ .Release.Namespace }}, type: DirectoryOrCreate}}
{{- end }}
