apiVersion: v1
kind: ConfigMap
metadata:
  name: cold-${{ id }}
