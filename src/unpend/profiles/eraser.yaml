# From Eraser v0.5.0, v1.0.0 and v1.4.1. The chart's version is the product's.
profileVersion: 1
product: eraser
images: [eraser-manager]
chart: eraser/eraser
agents:
  - &common
    name: collector
    before: 1.0.0
    kind: Pod
    labels: [{name: collector}]
    namePrefix: collector-
    taggedLikeOperator: true
    placement: nodeName
    spec:
      containers:
        - &collector {name: collector, resources: &small {requests: {cpu: 7m, memory: 25Mi}}}
        - {name: eraser, resources: *small}
        # The flags for its requests have no effect.
        - {name: trivy-scanner}
    settings:
      - {field: enabled, flag: --collector-image}
      - {field: enabled, container: trivy-scanner, flag: --scanner-image}
      - {field: filterMode, flag: --filter-nodes, default: exclude}
      - field: filterSelectors
        flag: --filter-nodes-selector
        always: [eraser.sh/cleanup.filter, kubernetes.io/os=windows]
    upgrade:
      to: 1.4.1
      operatorValues: {tolerations: deploy.tolerations, nodeSelector: deploy.nodeSelector, affinity: deploy.affinity}
      notes:
        - The chart's values are laid out anew in 1.0.0, so none is reused. Carry over any others that helm get values shows.

  - &first-release
    <<: *common
    since: 1.0.0
    before: 1.1.0
    upgrade: null
    spec:
      tolerations: [{operator: Exists}]
      containers:
        - *collector
        - {name: eraser, resources: *small}
        - &scanner {name: trivy-scanner, resources: {requests: {cpu: 1000m, memory: 500Mi}}}
    settings:
      - &scanner-cpu
        field: requests.cpu
        container: trivy-scanner
        value: runtimeConfig.components.scanner.request.cpu
        configMap: eraser-manager-config
        key: controller_manager_config.yaml
        path: components.scanner.request.cpu
      - &scanner-memory
        <<: *scanner-cpu
        field: requests.memory
        value: runtimeConfig.components.scanner.request.mem
        path: components.scanner.request.mem
      - &scanner-enabled
        <<: *scanner-cpu
        field: enabled
        value: runtimeConfig.components.scanner.enabled
        path: components.scanner.enabled
      - &collector-cpu
        <<: *scanner-cpu
        container: collector
        value: runtimeConfig.components.collector.request.cpu
        path: components.collector.request.cpu
      - &collector-memory
        <<: *scanner-memory
        container: collector
        value: runtimeConfig.components.collector.request.mem
        path: components.collector.request.mem
      - &enabled
        field: enabled
        value: runtimeConfig.components.collector.enabled
        configMap: eraser-manager-config
        key: controller_manager_config.yaml
        path: components.collector.enabled
      - &priority
        <<: *enabled
        field: priorityClassName
        value: runtimeConfig.manager.priorityClassName
        path: manager.priorityClassName
      - &mode
        <<: *enabled
        field: filterMode
        value: runtimeConfig.manager.nodeFilter.type
        path: manager.nodeFilter.type
        default: exclude
      - &selectors
        <<: *enabled
        field: filterSelectors
        value: runtimeConfig.manager.nodeFilter.selectors
        path: manager.nodeFilter.selectors
        default: [kubernetes.io/os=windows]
        always: [eraser.sh/cleanup.filter]
      - <<: *scanner-cpu
        container: eraser
        value: runtimeConfig.components.eraser.request.cpu
        path: components.eraser.request.cpu
      - <<: *scanner-memory
        container: eraser
        value: runtimeConfig.components.eraser.request.mem
        path: components.eraser.request.mem

  - &renamed
    <<: *first-release
    since: 1.1.0
    before: 1.1.1
    namePrefix: eraser-
    spec:
      tolerations: [{operator: Exists}]
      containers: [*collector, {name: remover, resources: *small}, *scanner]
    settings:
      - *scanner-cpu
      - *scanner-memory
      - *scanner-enabled
      - *collector-cpu
      - *collector-memory
      - *enabled
      - *priority
      - *mode
      - *selectors
      - <<: *scanner-cpu
        container: remover
        value: runtimeConfig.components.remover.request.cpu
        path: components.remover.request.cpu
      - <<: *scanner-memory
        container: remover
        value: runtimeConfig.components.remover.request.mem
        path: components.remover.request.mem

  - <<: *renamed
    since: 1.1.1
    before: null
    labels: [{eraser.sh/type: collector}]
