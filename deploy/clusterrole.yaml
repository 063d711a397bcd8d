# All that unpend needs for a full answer. It only reads: no Secrets, and only the ConfigMaps that it names.
#
#   kubectl apply -f clusterrole.yaml
#   kubectl create clusterrolebinding unpend --clusterrole=unpend --group=GROUP
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unpend
rules:
  - apiGroups: [""]
    resources:
      - events
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - cluster-autoscaler-status
      - eraser-manager-config
      - trivy-operator
      - trivy-operator-config
      - trivy-operator-trivy-config
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list]

  # The rest is optional, and is read only when a question needs it.
  # To say why a Service has no ready endpoints or would lose them in a drain, and to follow a webhook to its pods:
  - apiGroups: [""]
    resources: [endpoints, services]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  # To say what changed in a StatefulSet or a DaemonSet, and to roll it back:
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
  # To follow an Ingress to its Services:
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  # To recreate a Job that Kueue has admitted, without what Kueue added to it:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get]
  # To show the last lines of a crashed container. It reveals whatever any container logs.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # To say that an operator has refused its resource, and to give a fix as a patch of that resource.
  # Leave out the operators that you do not run.
  - {apiGroups: [acid.zalan.do], resources: [postgresqls], verbs: [list]}
  - {apiGroups: [actions.github.com], resources: [ephemeralrunners], verbs: [list]}
  - {apiGroups: [actions.summerwind.dev], resources: [runners], verbs: [list]}
  - {apiGroups: [agones.dev], resources: [fleets, gameservers], verbs: [list]}
  - {apiGroups: [apps.kruise.io], resources: [clonesets], verbs: [list]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts, workflows], verbs: [list]}
  - {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [list]}
  - {apiGroups: [clickhouse.altinity.com], resources: [clickhouseinstallations], verbs: [list]}
  - {apiGroups: [dragonflydb.io], resources: [dragonflies], verbs: [list]}
  - {apiGroups: [elasticsearch.k8s.elastic.co], resources: [elasticsearches], verbs: [list]}
  - {apiGroups: [flink.apache.org], resources: [flinkdeployments], verbs: [list]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list]}
  - {apiGroups: [k8s.keycloak.org], resources: [keycloaks], verbs: [list]}
  - {apiGroups: [k8s.mariadb.com], resources: [mariadbs], verbs: [list]}
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkabridges, kafkaconnects, kafkamirrormaker2s, kafkanodepools, kafkas]
    verbs: [list]
  - {apiGroups: [keda.sh], resources: [scaledjobs], verbs: [list]}
  - {apiGroups: [kibana.k8s.elastic.co], resources: [kibanas], verbs: [list]}
  - {apiGroups: [kubeflow.org], resources: [mpijobs, pytorchjobs, tfjobs], verbs: [list]}
  - {apiGroups: [kubevirt.io], resources: [virtualmachines], verbs: [list]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list]}
  - {apiGroups: [loki.grafana.com], resources: [lokistacks], verbs: [list]}
  - {apiGroups: [minio.min.io], resources: [tenants], verbs: [list]}
  - {apiGroups: [mongodbcommunity.mongodb.com], resources: [mongodbcommunity], verbs: [list]}
  - {apiGroups: [monitoring.coreos.com], resources: [alertmanagers, prometheusagents, prometheuses, thanosrulers], verbs: [list]}
  - {apiGroups: [operator.victoriametrics.com], resources: [vmagents, vmclusters, vmsingles], verbs: [list]}
  - {apiGroups: [postgres-operator.crunchydata.com], resources: [postgresclusters], verbs: [list]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters, poolers], verbs: [list]}
  - {apiGroups: [psmdb.percona.com], resources: [perconaservermongodbs], verbs: [list]}
  - {apiGroups: [pxc.percona.com], resources: [perconaxtradbclusters], verbs: [list]}
  - {apiGroups: [rabbitmq.com], resources: [rabbitmqclusters], verbs: [list]}
  - {apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: [list]}
  - {apiGroups: [serving.knative.dev], resources: [services], verbs: [list]}
  - {apiGroups: [serving.kserve.io], resources: [inferenceservices], verbs: [list]}
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications], verbs: [list]}
  - {apiGroups: [tekton.dev], resources: [pipelineruns, taskruns], verbs: [list]}
