apiVersion: ${{ namespace }}.midflight.test/v1
kind: Shelf
metadata:
  name: no-grace
spec: {size: 1, grace: 0}
