{{- if not (.Capabilities.APIVersions.Has "insisted.midflight.test/v1") }}
{{- fail "install the monitoring operator first" }}
{{- end }}
apiVersion: insisted.midflight.test/v1
kind: Monitor
metadata: {name: web}
