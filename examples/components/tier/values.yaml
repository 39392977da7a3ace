replicas: 2
env: {}
