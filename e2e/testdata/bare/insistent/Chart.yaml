{apiVersion: v2, name: edges, version: 1.1.0, appVersion: 1.2.0}
