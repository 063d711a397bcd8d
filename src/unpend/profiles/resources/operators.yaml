# Where well-known custom resources hold the settings of their pods. docs/reference/operators.md has the format, and the
# releases against whose CRDs scripts/check_resource_fields.py has checked the paths.
profileVersion: 2
product: prometheus-operator
resources:
  - &prometheus
    apiVersion: monitoring.coreos.com/v1
    kind: Prometheus
    replicas: spec.replicas
    mergesContainers: true
    fields:
      <<: &monitoring-fields
        nodeSelector: spec.nodeSelector
        tolerations: spec.tolerations
        affinity: spec.affinity
        topologySpreadConstraints: spec.topologySpreadConstraints
        priorityClassName: spec.priorityClassName
        securityContext: spec.securityContext
        containers: spec.containers
        initContainers: spec.initContainers
        volumeClaimTemplates[].spec: spec.storage.volumeClaimTemplate.spec
      containers[prometheus].resources: spec.resources
      containers[prometheus].image: spec.image
  - {<<: *prometheus, apiVersion: monitoring.coreos.com/v1alpha1, kind: PrometheusAgent}
  - <<: *prometheus
    kind: Alertmanager
    fields:
      <<: *monitoring-fields
      containers[alertmanager].resources: spec.resources
      containers[alertmanager].image: spec.image
  - <<: *prometheus
    kind: ThanosRuler
    fields:
      <<: *monitoring-fields
      containers[thanos-ruler].resources: spec.resources
      containers[thanos-ruler].image: spec.image
---
profileVersion: 2
product: cloudnative-pg
resources:
  - apiVersion: postgresql.cnpg.io/v1
    kind: Pooler
    template: spec.template
    replicas: spec.instances
    mergesContainers: true
  - apiVersion: postgresql.cnpg.io/v1
    kind: Cluster
    onlyIf: spec.postgresql.parameters.shared_buffers
    fields: &postgres-resources
      # The container of a Job that sets up an instance is named for its task.
      containers[].resources: spec.resources
      initContainers[bootstrap-controller].resources: spec.resources
    note: >-
      CloudNativePG refuses a memory request below the Cluster's shared_buffers. It restarts the running instances to
      give them new resources, the primary last.
  - apiVersion: postgresql.cnpg.io/v1
    kind: Cluster
    replicas: spec.instances
    fields:
      <<: *postgres-resources
      nodeSelector: spec.affinity.nodeSelector
      tolerations: spec.affinity.tolerations
      affinity.nodeAffinity: spec.affinity.nodeAffinity
      affinity.podAffinity: spec.affinity.additionalPodAffinity
      affinity.podAntiAffinity: spec.affinity.additionalPodAntiAffinity
      topologySpreadConstraints: spec.topologySpreadConstraints
      priorityClassName: spec.priorityClassName
      containers[postgres].image: spec.imageName
    antiAffinitySwitch: {path: spec.affinity.podAntiAffinityType, required: required, preferred: preferred}
    note: CloudNativePG restarts the running instances to give them the change, the primary last.
---
profileVersion: 2
product: strimzi
resources:
  # A pool's template.pod hides the whole of its Kafka's, so the fix goes to the one that is in force.
  - &pool
    apiVersion: kafka.strimzi.io/v1
    kind: KafkaNodePool
    nameLabel: strimzi.io/pool-name
    onlyIf: spec.template.pod
    replacesDefaults: &strimzi-defaults [resources, securityContext]
    onChange: replacesPods
    fields: &strimzi-fields
      tolerations: spec.template.pod.tolerations
      affinity: spec.template.pod.affinity
      topologySpreadConstraints: spec.template.pod.topologySpreadConstraints
      priorityClassName: spec.template.pod.priorityClassName
      securityContext: spec.template.pod.securityContext
    note: &strimzi-note >-
      Strimzi restarts the pods one by one, and may take several minutes to give up waiting for the Pending one.
  - &kafka
    apiVersion: kafka.strimzi.io/v1
    kind: Kafka
    nameLabel: strimzi.io/cluster
    podLabels: {strimzi.io/component-type: kafka}
    onlyIf: spec.kafka.template.pod
    replacesDefaults: *strimzi-defaults
    onChange: replacesPods
    fields:
      tolerations: spec.kafka.template.pod.tolerations
      affinity: spec.kafka.template.pod.affinity
      topologySpreadConstraints: spec.kafka.template.pod.topologySpreadConstraints
      priorityClassName: spec.kafka.template.pod.priorityClassName
      securityContext: spec.kafka.template.pod.securityContext
    note: >-
      Strimzi restarts the pods of every node pool that has no template.pod of its own, one by one. It may take several
      minutes to give up waiting for the Pending one.
  - <<: *pool
    onlyIf: ""
    replicas: spec.replicas
    fields:
      <<: *strimzi-fields
      containers[kafka].resources: spec.resources
      initContainers[kafka-init].resources: spec.resources
      containers[kafka].securityContext: spec.template.kafkaContainer.securityContext
      initContainers[kafka-init].securityContext: spec.template.initContainer.securityContext
    manualNote: >-
      A node pool's template.pod hides all of spec.kafka.template.pod in its Kafka. If only the Kafka has one, make the
      change there.
  - {<<: *kafka, onlyIf: ""}
  - <<: *kafka
    onlyIf: ""
    fields:
      containers[kafka].image: spec.kafka.image
      containers[kafka].livenessProbe: spec.kafka.livenessProbe
      containers[kafka].readinessProbe: spec.kafka.readinessProbe
    note: *strimzi-note
  - &connect
    apiVersion: kafka.strimzi.io/v1
    kind: KafkaConnect
    nameLabel: strimzi.io/cluster
    podLabels: {strimzi.io/kind: KafkaConnect}
    replicas: spec.replicas
    onChange: replacesPods
    fields:
      <<: *strimzi-fields
      containers[].resources: spec.resources
      containers[].livenessProbe: spec.livenessProbe
      containers[].readinessProbe: spec.readinessProbe
    note: *strimzi-note
  - {<<: *connect, kind: KafkaMirrorMaker2, podLabels: {strimzi.io/kind: KafkaMirrorMaker2}}
---
profileVersion: 2
product: eck
resources:
  - apiVersion: elasticsearch.k8s.elastic.co/v1
    kind: Elasticsearch
    template: spec.nodeSets[].podTemplate
    replicas: spec.nodeSets[].count
    item: {key: name, label: elasticsearch.k8s.elastic.co/statefulset-name, prefix: "{name}-es-"}
    mergesContainers: true
    replacesDefaults: &eck-defaults [resources, affinity, securityContext, readinessProbe]
    resourcesInheritedFrom: elasticsearch
    manualNote: &eck-note >-
      Setting a part of resources, affinity or securityContext drops ECK's default for it, so copy the rest from the pod.
  - apiVersion: kibana.k8s.elastic.co/v1
    kind: Kibana
    template: spec.podTemplate
    replicas: spec.count
    mergesContainers: true
    replacesDefaults: *eck-defaults
    resourcesInheritedFrom: kibana
    manualNote: *eck-note
---
profileVersion: 2
product: argo-rollouts
resources:
  - apiVersion: argoproj.io/v1alpha1
    kind: Rollout
    template: spec.template
    workloadRef: spec.workloadRef
    replicas: spec.replicas
    onChange: replacesPods
    note: The Rollout starts a new revision, which goes through the steps and pauses of its strategy.
---
profileVersion: 2
product: kuberay
resources:
  - &ray-service
    apiVersion: ray.io/v1
    kind: RayService
    podLabels: {ray.io/node-type: head}
    template: spec.rayClusterConfig.headGroupSpec.template
    onChange: replacesPods
    note: By default KubeRay starts a whole new RayCluster with the change, which needs room beside the one that serves.
  - <<: *ray-service
    podLabels: {ray.io/node-type: worker}
    template: spec.rayClusterConfig.workerGroupSpecs[].template
    replicas: spec.rayClusterConfig.workerGroupSpecs[].replicas
    item: &worker-group {key: groupName, label: ray.io/group}
  - &ray-job
    apiVersion: ray.io/v1
    kind: RayJob
    podLabels: {ray.io/node-type: head}
    template: spec.rayClusterSpec.headGroupSpec.template
    onChange: ignores
  - <<: *ray-job
    podLabels: {ray.io/node-type: worker}
    template: spec.rayClusterSpec.workerGroupSpecs[].template
    replicas: spec.rayClusterSpec.workerGroupSpecs[].replicas
    item: *worker-group
  - &ray-cluster
    apiVersion: ray.io/v1
    kind: RayCluster
    podLabels: {ray.io/node-type: head}
    template: spec.headGroupSpec.template
    manualNote: If a RayJob or a RayService made this RayCluster, make the change there too.
  - <<: *ray-cluster
    podLabels: {ray.io/node-type: worker}
    template: spec.workerGroupSpecs[].template
    replicas: spec.workerGroupSpecs[].replicas
    item: *worker-group
    note: By default KubeRay leaves the group's running pods as they are.
---
profileVersion: 2
product: k3s-servicelb
resources:
  - &service
    apiVersion: v1
    kind: Service
    nameLabel: svccontroller.k3s.cattle.io/svcname
    namespaceLabel: svccontroller.k3s.cattle.io/svcnamespace
    fields:
      containers[].ports[].hostPort: spec.ports[].port
    note: Clients in the cluster must use the new port too. Where the Service is written without targetPort, add that.
  - <<: *service
    fields:
      nodeSelector["svccontroller.k3s.cattle.io/lbpool"]: metadata.labels["svccontroller.k3s.cattle.io/lbpool"]
      priorityClassName: metadata.annotations["svccontroller.k3s.cattle.io/priorityclassname"]
    note: ""
  - <<: *service
    fields:
      tolerations: metadata.annotations["svccontroller.k3s.cattle.io/tolerations"]
    manual: true
    note: The annotation holds a list in JSON. Older releases of k3s ignore it.
---
profileVersion: 2
product: keda
resources:
  - {apiVersion: keda.sh/v1alpha1, kind: ScaledJob, template: spec.jobTargetRef.template}
---
profileVersion: 2
product: jobset
resources:
  - apiVersion: jobset.x-k8s.io/v1alpha2
    kind: JobSet
    template: spec.replicatedJobs[].template.spec.template
    replicas: spec.replicatedJobs[].replicas
    item: {key: name, label: jobset.sigs.k8s.io/replicatedjob-name}
    manual: true
    onChange: replacesPods
    note: A running JobSet refuses a change of its templates, so delete it and create it again.
---
profileVersion: 2
product: lws
resources:
  - &leader
    apiVersion: leaderworkerset.x-k8s.io/v1
    kind: LeaderWorkerSet
    podLabels: {leaderworkerset.sigs.k8s.io/worker-index: "0"}
    onlyIf: spec.leaderWorkerTemplate.leaderTemplate
    template: spec.leaderWorkerTemplate.leaderTemplate
    replicas: spec.replicas
  - <<: *leader
    podLabels: {}
    onlyIf: ""
    template: spec.leaderWorkerTemplate.workerTemplate
    manualNote: For a leader, change leaderTemplate instead if there is one.
---
profileVersion: 2
product: kubeflow-training
resources:
  - apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    podLabels: {training.kubeflow.org/replica-type: master}
    template: spec.pytorchReplicaSpecs.Master.template
    replicas: spec.pytorchReplicaSpecs.Master.replicas
  - apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    podLabels: {training.kubeflow.org/replica-type: worker}
    template: spec.pytorchReplicaSpecs.Worker.template
    replicas: spec.pytorchReplicaSpecs.Worker.replicas
---
profileVersion: 2
product: knative-serving
resources:
  - apiVersion: serving.knative.dev/v1
    kind: Service
    nameLabel: serving.knative.dev/service
    template: spec.template
    onChange: replacesPods
    note: Knative makes a new Revision. It accepts selectors, tolerations and affinity only if config-features allows them.
