{{- if .Values.operator.enabled }}
{{- $group := printf "%s.midflight.test" .Release.Namespace }}
{{- $host := printf "operator.%s.svc" .Release.Namespace }}
{{- $tls := dig "data" dict (lookup "v1" "Secret" .Release.Namespace "operator-tls") }}
{{- if not (and $tls .Values.operator.keepCA) }}
{{- $ca := genCA "shop" 30 }}
{{- $certificate := genSignedCert $host nil (list $host) 30 $ca }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: operator-tls
data: {{ toJson $tls }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $group }}
webhooks:
  - name: defaults.{{ $group }}
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      caBundle: {{ get $tls "ca.crt" }}
      service: {name: operator, namespace: {{ .Release.Namespace }}, path: /default}
    rules:
      - {apiGroups: [{{ $group }}], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [shelves]}
---
apiVersion: v1
kind: Service
metadata:
  name: operator
spec:
  selector: {app.kubernetes.io/name: operator}
  ports:
    - {name: webhook, port: 443, targetPort: 9443}
    - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: operator
rules:
  - {apiGroups: [{{ $group }}], resources: [shelves, shelves/status], verbs: ["*"]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}
subjects:
  - {kind: ServiceAccount, name: operator}
{{- $versions := dict "operator" .Chart.AppVersion }}
{{- if .Values.operator.straggler }}{{ $_ := set $versions "straggler" "1.1.0" }}{{ end }}
{{- range $name, $version := $versions }}
---
{{ include "shop.deployment" (dict "name" $name "strategy" $.Values.operator.strategy) }}
    spec:
      serviceAccountName: operator
      volumes:
        - {name: tls, secret: {secretName: operator-tls}}
      containers:
        {{- include "shop.container" (dict "root" $ "version" $version "env" $.Values.operator.env) | nindent 8 }}
          volumeMounts:
            - {name: tls, mountPath: /tls}
{{- end }}
{{- end }}
