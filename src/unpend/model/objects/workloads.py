"""The controllers that make pods. Their templates stay undecoded until a fix needs one."""

import msgspec

from unpend.model.meta import (
    ApiObject,
    ApiStruct,
    Condition,
    ObjectMeta,
    OwnerReference,
    Time,
    WorkloadMeta,
    find_condition,
)
from unpend.model.objects.autoscalers import HpaStatus, MetricSpec

NO_TEMPLATE = msgspec.Raw(b"{}")
REVISION_ANNOTATION = "deployment.kubernetes.io/revision"
# On the pods of a StatefulSet or a DaemonSet.
REVISION_HASH_LABEL = "controller-revision-hash"
RESTARTED_AT_ANNOTATION = "kubectl.kubernetes.io/restartedAt"
HELM_HOOK_ANNOTATION = "helm.sh/hook"


class RollingUpdate(ApiStruct, frozen=True):
    """The limits of a rolling update. Each maximum is a count or a percentage, or None for the default."""

    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    partition: int = 0


class UpdateStrategy(ApiStruct, frozen=True):
    """How a controller replaces its pods when its template changes."""

    type: str = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class StatefulSetOrdinals(ApiStruct, frozen=True):
    """The number of a StatefulSet's first pod."""

    start: int = 0


class PodControllerSpec(ApiStruct, frozen=True):
    """The spec fields of all the controllers together. Each kind sets only its own."""

    template: msgspec.Raw = NO_TEMPLATE
    replicas: int = 1
    strategy: UpdateStrategy = UpdateStrategy()
    paused: bool = False
    update_strategy: UpdateStrategy = UpdateStrategy()
    volume_claim_templates: msgspec.Raw = NO_TEMPLATE
    ordinals: StatefulSetOrdinals = StatefulSetOrdinals()
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    pod_management_policy: str = "OrderedReady"
    progress_deadline_seconds: int = 600
    active_deadline_seconds: int | None = None
    backoff_limit: int = 6
    min_ready_seconds: int = 0
    # The controller of a Job, if it is not Kubernetes' own.
    managed_by: str = ""


class PodControllerStatus(ApiStruct, frozen=True):
    """The status fields of all the controllers together. Each kind sets only its own."""

    conditions: tuple[Condition, ...] = ()
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    active: int = 0
    succeeded: int = 0
    failed: int = 0
    failed_indexes: str = ""
    ready: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    number_ready: int = 0
    current_revision: str = ""
    update_revision: str = ""
    start_time: Time | None = None
    completion_time: Time | None = None


_NO_STATUS = PodControllerStatus()


class TemplateContainer(ApiStruct, frozen=True):
    """A container of a pod template, decoded only as far as its image."""

    name: str = ""
    image: str = ""


class TemplateSpec(ApiStruct, frozen=True):
    """The few fields of a pod template that a diagnosis names."""

    containers: tuple[TemplateContainer, ...] = ()
    init_containers: tuple[TemplateContainer, ...] = ()
    restart_policy: str = "Always"


class _Template(ApiStruct, frozen=True):
    spec: TemplateSpec = TemplateSpec()


class _TemplateMetadata(ApiStruct, frozen=True):
    """A pod template, decoded only as far as its labels."""

    metadata: ObjectMeta = ObjectMeta()


class PodController(ApiObject):
    """An object that makes pods from a template."""

    spec: PodControllerSpec = PodControllerSpec()
    status: PodControllerStatus = PodControllerStatus()

    @property
    def pod_labels(self) -> dict[str, str]:
        """The controller's own labels and those of its template, so that `-l` finds it by either."""
        try:
            template = msgspec.json.decode(self.spec.template, type=_TemplateMetadata)
        except msgspec.ValidationError:
            return self.metadata.labels
        return self.metadata.labels | template.metadata.labels

    @property
    def template_spec(self) -> TemplateSpec:
        """Empty if the template is not valid."""
        try:
            return msgspec.json.decode(self.spec.template, type=_Template).spec
        except msgspec.ValidationError:
            return TemplateSpec()

    @property
    def has_status(self) -> bool:
        """False for a manifest, and for an object that its controller has never acted on."""
        return self.status != _NO_STATUS


class Deployment(PodController):
    """Rolls out its template through one ReplicaSet for each revision."""

    metadata: WorkloadMeta


class ReplicaSet(PodController):
    """Keeps a number of pods running, usually for one revision of a Deployment."""


class ReplicationController(PodController):
    """The forerunner of the ReplicaSet."""


class StatefulSet(PodController):
    """Keeps numbered pods running, each with claims of its own."""

    metadata: WorkloadMeta


class DaemonSet(PodController):
    """Keeps one pod on each node that its template allows."""

    metadata: WorkloadMeta


class ControllerRevision(ApiObject):
    """One template that a StatefulSet or a DaemonSet has had. `data` is a patch of the workload that restores it."""

    revision: int = 0
    data: msgspec.Raw = NO_TEMPLATE


class Job(PodController):
    """Runs pods until enough of them have succeeded."""

    @property
    def failure(self) -> Condition | None:
        """The condition that says that it has given up. FailureTarget comes first, while its pods are still ending."""
        conditions = self.status.conditions
        return find_condition(conditions, "Failed", "True") or find_condition(conditions, "FailureTarget", "True")

    @property
    def is_complete(self) -> bool:
        return any(find_condition(self.status.conditions, end, "True") for end in ("Complete", "SuccessCriteriaMet"))


class CronJobSpec(ApiStruct, frozen=True):
    """The template of a CronJob's Jobs, and whether it makes any."""

    job_template: msgspec.Raw = NO_TEMPLATE
    suspend: bool = False
    schedule: str = ""
    time_zone: str = ""
    concurrency_policy: str = "Allow"
    starting_deadline_seconds: int | None = None


class CronJobStatus(ApiStruct, frozen=True):
    """The Jobs of a CronJob that have not finished, and when it last made one and last saw one succeed."""

    active: tuple[OwnerReference, ...] = ()
    last_schedule_time: Time | None = None
    last_successful_time: Time | None = None


class CronJob(ApiObject):
    """Makes a Job on a schedule."""

    metadata: WorkloadMeta
    spec: CronJobSpec = CronJobSpec()
    status: CronJobStatus = CronJobStatus()


class HorizontalPodAutoscalerSpec(ApiStruct, frozen=True):
    """The workload that is scaled, and the bounds of its replica count."""

    scale_target_ref: OwnerReference = OwnerReference()
    min_replicas: int = 1
    max_replicas: int = 1
    metrics: tuple[MetricSpec, ...] = ()
    # What autoscaling/v1 has in place of `metrics`.
    target_cpu_utilization_percentage: int | None = msgspec.field(default=None, name="targetCPUUtilizationPercentage")


class HorizontalPodAutoscaler(ApiObject):
    """Sets a workload's replica count by its load."""

    spec: HorizontalPodAutoscalerSpec = HorizontalPodAutoscalerSpec()
    status: HpaStatus = HpaStatus()
