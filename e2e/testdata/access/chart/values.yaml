# A change of this replaces the pods.
generation: 1
preStopSeconds: 4
service: {port: 80, headless: false}
# Room for the chart's own pods alone.
quota: false
# The labels of the pods that a NetworkPolicy admits, if there is to be one.
admit: {}
ingress: {enabled: false, path: /shop, tls: false}
httpRoute: {enabled: false, path: /shop}
