# Only 1.2.0 knows this field.
apiVersion: ${{ namespace }}.midflight.test/v1
kind: Shelf
metadata:
  name: noted
spec: {size: 1, note: fragile}
