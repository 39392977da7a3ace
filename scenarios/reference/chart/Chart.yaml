apiVersion: v2
name: shop
description: midflight's reference chart. Its defaults are sound, and its values plant defects.
version: 1.2.0
appVersion: 1.2.0
kubeVersion: ">=1.30.0-0" # for the preStop sleep action
