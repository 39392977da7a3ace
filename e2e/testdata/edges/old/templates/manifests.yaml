{{ tpl .Values.manifests . }}
