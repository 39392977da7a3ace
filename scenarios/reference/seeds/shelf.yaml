apiVersion: ${{ namespace }}.midflight.test/v1
kind: Shelf
metadata:
  name: books-${{ id }}
spec: {size: 3, label: novels, discount: 10}
