# It looks up web for each request. On the control plane, it is out of the way of node faults.
apiVersion: v1
kind: Pod
metadata: {name: proxy, labels: {app: proxy}}
spec:
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  tolerations: [{key: node-role.kubernetes.io/control-plane}]
  containers:
    - name: app
      image: {{ .Values.image }}
      imagePullPolicy: Never
      env: [{name: UPSTREAM, value: web}]
---
apiVersion: v1
kind: Service
metadata: {name: proxy}
spec:
  selector: {app: proxy}
  ports: [{port: 80, targetPort: 8080}]
