# From trivy-operator v0.23.0 (chart 0.25.0) and v0.32.0 (chart 0.34.0).
profileVersion: 1
product: trivy-operator
images: [trivy-operator]
chart: aqua/trivy-operator
agents:
  - name: node-collector
    kind: Job
    labels: [{app: node-collector}]
    namePrefix: node-collector-
    # useNodeSelector is left out on purpose: an unpinned collector files one host's data under another's name.
    placement: hostname
    nodes: kubernetes.io/os=linux
    spec:
      containers:
        - name: node-collector
          resources: &resources
            requests: {cpu: 100m, memory: 100M}
            limits: {cpu: 500m, memory: 500M}
    settings:
      - &cpu
        field: requests.cpu
        value: trivy.resources.requests.cpu
        configMap: trivy-operator-trivy-config
        key: trivy.resources.requests.cpu
        unsetIfAbsent: true
        note: Scan Jobs and the node-collector share this value.
      - &memory
        <<: *cpu
        field: requests.memory
        value: trivy.resources.requests.memory
        key: trivy.resources.requests.memory
      - &disk
        <<: *cpu
        field: requests.ephemeral-storage
        value: trivy.resources.requests.ephemeralStorage
        key: trivy.resources.requests.ephemeral-storage
      - {<<: *cpu, field: limits.cpu, value: trivy.resources.limits.cpu, key: trivy.resources.limits.cpu}
      - {<<: *cpu, field: limits.memory, value: trivy.resources.limits.memory, key: trivy.resources.limits.memory}
      - &priority
        field: priorityClassName
        value: trivyOperator.scanJobPodPriorityClassName
        configMap: trivy-operator
        key: scanJob.podPriorityClassName
        restart: true
        note: Scan Jobs and the node-collector share this value.
      - &affinity
        <<: *priority
        field: affinity
        value: trivyOperator.scanJobAffinity
        key: scanJob.affinity
      - field: tolerations
        value: nodeCollector.tolerations
        configMap: trivy-operator
        key: nodeCollector.tolerations
        restart: true
      - field: skipLabels
        value: nodeCollector.excludeNodes
        configMap: trivy-operator
        key: nodeCollector.excludeNodes
      - field: slots
        value: operator.scanNodeCollectorLimit
        configMap: trivy-operator-config
        key: OPERATOR_CONCURRENT_NODE_COLLECTOR_LIMIT
        default: 1
        note: No other node is audited until it ends or times out, and it comes back with each new attempt.
      - field: enabled
        value: operator.infraAssessmentScannerEnabled
        configMap: trivy-operator-config
        key: OPERATOR_INFRA_ASSESSMENT_SCANNER_ENABLED

  - name: scan
    kind: Job
    labels: [{app.kubernetes.io/managed-by: trivy-operator, vulnerabilityReport.scanner: Trivy}]
    namePrefix: scan-vulnerabilityreport-
    anyNamespace: true
    placement: anywhere
    spec:
      containers: [{name: scan, resources: *resources}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}]
    settings:
      - *cpu
      - *memory
      - *disk
      - *priority
      - *affinity
      - field: tolerations
        value: trivyOperator.scanJobTolerations
        configMap: trivy-operator
        key: scanJob.tolerations
        restart: true
      - field: nodeSelector
        value: trivyOperator.scanJobNodeSelector
        configMap: trivy-operator
        key: scanJob.nodeSelector
        restart: true
      - field: slots
        value: operator.scanJobsConcurrentLimit
        configMap: trivy-operator-config
        key: OPERATOR_CONCURRENT_SCAN_JOBS_LIMIT
        default: 10
        note: No other workload is scanned until one of them ends or times out.
