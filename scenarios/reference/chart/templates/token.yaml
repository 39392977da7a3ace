{{- if .Values.proxy.enabled }}
{{- $token := randAlphaNum 32 | b64enc }}
{{- if .Values.token.keep }}
{{- $token = dig "data" "token" $token (lookup "v1" "Secret" .Release.Namespace "token") }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: token
data:
  token: {{ $token }}
{{- end }}
