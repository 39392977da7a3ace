{{- if .Values.ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
spec:
  ingressClassName: nginx
  {{- if .Values.ingress.tls }}
  tls:
    - {hosts: [shop.test], secretName: from-cert-manager}
  {{- end }}
  rules:
    - host: shop.test
      http:
        paths:
          - path: {{ .Values.ingress.path }}
            pathType: Prefix
            backend:
              service:
                name: web
                port: {name: http}
{{- end }}
{{- if .Values.httpRoute.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: web
spec:
  parentRefs:
    - {name: public, namespace: gateways, sectionName: https}
  hostnames: ["*.shop.test"]
  rules:
    - matches:
        - path: {type: PathPrefix, value: {{ .Values.httpRoute.path }}}
      backendRefs:
        - {name: web, port: {{ .Values.service.port }}}
{{- end }}
