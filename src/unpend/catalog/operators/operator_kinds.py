"""The custom resources from which well-known operators make pods. deploy/clusterrole.yaml lets unpend list them."""

from unpend.model.objects.custom_resources import CustomKind

# Each stands for one run, so a failed one stays behind like a failed Job.
RUN_KINDS = (
    CustomKind("EphemeralRunner", "actions.github.com", "ephemeralrunners"),
    CustomKind("Workflow", "argoproj.io", "workflows", ("wf",)),
    CustomKind("Job", "batch.volcano.sh", "jobs", ("vcjob", "vj")),
    CustomKind("JobSet", "jobset.x-k8s.io", "jobsets"),
    CustomKind("MPIJob", "kubeflow.org", "mpijobs"),
    CustomKind("PyTorchJob", "kubeflow.org", "pytorchjobs"),
    CustomKind("TFJob", "kubeflow.org", "tfjobs"),
    CustomKind("RayJob", "ray.io", "rayjobs"),
    CustomKind("SparkApplication", "sparkoperator.k8s.io", "sparkapplications", ("sparkapp",)),
    CustomKind("PipelineRun", "tekton.dev", "pipelineruns", ("pr", "prs")),
    CustomKind("TaskRun", "tekton.dev", "taskruns", ("tr", "trs")),
)
_SERVING_KINDS = (
    CustomKind("Runner", "actions.summerwind.dev", "runners"),
    CustomKind("Fleet", "agones.dev", "fleets", ("flt",)),
    CustomKind("GameServer", "agones.dev", "gameservers", ("gs",)),
    CustomKind("CloneSet", "apps.kruise.io", "clonesets", ("clone",)),
    CustomKind("DeploymentConfig", "apps.openshift.io", "deploymentconfigs", ("dc",)),
    CustomKind("Rollout", "argoproj.io", "rollouts", ("ro",)),
    CustomKind("ClickHouseInstallation", "clickhouse.altinity.com", "clickhouseinstallations", ("chi",)),
    CustomKind("Elasticsearch", "elasticsearch.k8s.elastic.co", "elasticsearches", ("es",)),
    CustomKind("FlinkDeployment", "flink.apache.org", "flinkdeployments", ("flinkdep",)),
    CustomKind("HelmRelease", "helm.toolkit.fluxcd.io", "helmreleases", ("hr",)),
    CustomKind("Keycloak", "k8s.keycloak.org", "keycloaks", ("kc",)),
    CustomKind("MariaDB", "k8s.mariadb.com", "mariadbs", ("mdb",)),
    CustomKind("Kafka", "kafka.strimzi.io", "kafkas", ("k",)),
    CustomKind("KafkaBridge", "kafka.strimzi.io", "kafkabridges", ("kb",)),
    CustomKind("KafkaConnect", "kafka.strimzi.io", "kafkaconnects", ("kc",)),
    CustomKind("KafkaMirrorMaker2", "kafka.strimzi.io", "kafkamirrormaker2s", ("kmm2",)),
    CustomKind("KafkaNodePool", "kafka.strimzi.io", "kafkanodepools", ("knp",)),
    CustomKind("ScaledJob", "keda.sh", "scaledjobs", ("sj",)),
    CustomKind("Kibana", "kibana.k8s.elastic.co", "kibanas", ("kb",)),
    CustomKind("VirtualMachine", "kubevirt.io", "virtualmachines", ("vm", "vms")),
    CustomKind("LeaderWorkerSet", "leaderworkerset.x-k8s.io", "leaderworkersets", ("lws",)),
    CustomKind("LokiStack", "loki.grafana.com", "lokistacks"),
    CustomKind("MongoDBCommunity", "mongodbcommunity.mongodb.com", "mongodbcommunity", ("mdbc",)),
    CustomKind("Alertmanager", "monitoring.coreos.com", "alertmanagers", ("am",)),
    CustomKind("Prometheus", "monitoring.coreos.com", "prometheuses", ("prom",)),
    CustomKind("PrometheusAgent", "monitoring.coreos.com", "prometheusagents", ("promagent",)),
    CustomKind("ThanosRuler", "monitoring.coreos.com", "thanosrulers", ("ruler",)),
    CustomKind("postgresql", "acid.zalan.do", "postgresqls", ("pg",)),
    CustomKind("PostgresCluster", "postgres-operator.crunchydata.com", "postgresclusters"),
    CustomKind("Cluster", "postgresql.cnpg.io", "clusters"),
    CustomKind("Pooler", "postgresql.cnpg.io", "poolers"),
    CustomKind("PerconaServerMongoDB", "psmdb.percona.com", "perconaservermongodbs", ("psmdb",)),
    CustomKind("PerconaXtraDBCluster", "pxc.percona.com", "perconaxtradbclusters", ("pxc", "pxcs")),
    CustomKind("Dragonfly", "dragonflydb.io", "dragonflies"),
    CustomKind("Tenant", "minio.min.io", "tenants"),
    CustomKind("VMAgent", "operator.victoriametrics.com", "vmagents"),
    CustomKind("VMCluster", "operator.victoriametrics.com", "vmclusters"),
    CustomKind("VMSingle", "operator.victoriametrics.com", "vmsingles"),
    CustomKind("RabbitmqCluster", "rabbitmq.com", "rabbitmqclusters", ("rmq",)),
    CustomKind("RayCluster", "ray.io", "rayclusters"),
    CustomKind("RayService", "ray.io", "rayservices"),
    CustomKind("Service", "serving.knative.dev", "services", ("kservice", "ksvc")),
    CustomKind("InferenceService", "serving.kserve.io", "inferenceservices", ("isvc",)),
)
# By API group and kind.
OPERATOR_KINDS = {(kind.group, kind.kind): kind for kind in (*_SERVING_KINDS, *RUN_KINDS)}


def find_operator_kinds(word: str) -> list[CustomKind]:
    """Those that kubectl would take the word for."""
    return [kind for kind in OPERATOR_KINDS.values() if kind.is_called(word)]
