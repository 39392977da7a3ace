{{- if .Values.operator.enabled }}
{{- $crd := .Values.operator.crd }}
{{- $text := dict "type" "string" }}
{{- $fields := dict "size" (dict "type" "integer") "label" $text "discount" (dict "type" "integer") "grace" (dict "type" "integer") }}
{{- if semverCompare ">=1.2.0" .Chart.Version }}
{{- $_ := set $fields "tier" $text }}
{{- $_ := set $fields "tags" (dict "type" "array" "items" $text) }}
{{- if $crd.note }}{{ $_ := set $fields "note" $text }}{{ end }}
{{- end }}
{{- with $crd.defaultGrace }}{{ $_ := set $fields.grace "default" . }}{{ end }}
{{- range $crd.without }}{{ $_ := unset $fields . }}{{ end }}
# The group is named after the namespace, so that releases can share a cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shelves.{{ .Release.Namespace }}.midflight.test
spec:
  group: {{ .Release.Namespace }}.midflight.test
  scope: Namespaced
  names: {kind: Shelf, plural: shelves}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties: {{ toJson $fields }}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
{{- end }}
