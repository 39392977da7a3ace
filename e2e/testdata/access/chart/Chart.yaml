apiVersion: v2
name: door
version: 1.0.0
appVersion: 1.0.0
