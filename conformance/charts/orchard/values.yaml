basket:
  appetite:
    millicores: 100
  # pickingStrategy: {}
  ground:
    kubernetes.io/os: linux
  putsUpWith:
    - {key: frost, operator: Exists}
  password: ""
juicer:
  enabled: true
