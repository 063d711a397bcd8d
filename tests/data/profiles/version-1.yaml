# A stored sample: never edit it. It uses every field of version 1.
profileVersion: 1
product: sweeper
images: [sweeper-manager]
chart: acme/sweeper
agents:
  - name: broom
    before: 2.0.0
    kind: Pod
    labels: [{task: sweep}]
    namePrefix: broom-
    anyNamespace: false
    taggedLikeOperator: true
    placement: nodeName
    nodes: kubernetes.io/os=linux
    spec:
      containers: [{name: broom, resources: {requests: {cpu: 500m}}}]
    settings:
      - field: requests.cpu
        container: broom
        value: broom.cpu
        configMap: sweeper
        key: cpu
        unsetIfAbsent: true
        restart: true
        note: Sweeping gets slower.
      - {field: filterSelectors, flag: --skip, default: [], always: [sweeper.example/skip]}
    upgrade: {to: 2.1.0, operatorValues: {tolerations: manager.tolerations}, notes: [Read the release notes.]}
  - name: broom
    since: 2.0.0
    kind: Pod
    labels: [{task: sweep}]
    placement: nodeName
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: broom}]
    settings:
      - {field: requests.cpu, value: config.cpu, configMap: sweeper, key: config.yaml, path: broom.cpu}
