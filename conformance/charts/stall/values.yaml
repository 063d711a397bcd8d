replicas: 1
tag: 1.0.0
logLevel: info
password: none
cpu: 100m
nodeSelector: {}
