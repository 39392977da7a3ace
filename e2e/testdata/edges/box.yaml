apiVersion: ${{ namespace }}.edges.test/v1
kind: Box
metadata:
  name: box-${{ id }}
spec: {size: 1, colour: red}
