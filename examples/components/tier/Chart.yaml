apiVersion: v2
name: tier
version: 1.0.0
