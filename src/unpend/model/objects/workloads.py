"""The controllers that make pods. Their templates stay undecoded until a fix needs one."""

import msgspec

from unpend.model.meta import ApiObject, ApiStruct, Condition, ObjectMeta, OwnerReference

NO_TEMPLATE = msgspec.Raw(b"{}")
REVISION_ANNOTATION = "deployment.kubernetes.io/revision"


class RollingUpdate(ApiStruct, frozen=True):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    partition: int = 0


class UpdateStrategy(ApiStruct, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class StatefulSetOrdinals(ApiStruct, frozen=True):
    start: int = 0


class PodControllerSpec(ApiStruct, frozen=True):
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


class PodControllerStatus(ApiStruct, frozen=True):
    conditions: tuple[Condition, ...] = ()
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    active: int = 0
    succeeded: int = 0


class _Labelled(ApiStruct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()


class PodController(ApiObject):
    spec: PodControllerSpec = PodControllerSpec()
    status: PodControllerStatus = PodControllerStatus()

    @property
    def pod_labels(self) -> dict[str, str]:
        try:
            return self.metadata.labels | msgspec.json.decode(self.spec.template, type=_Labelled).metadata.labels
        except msgspec.ValidationError:
            return self.metadata.labels


class Deployment(PodController):
    pass


class ReplicaSet(PodController):
    pass


class ReplicationController(PodController):
    pass


class StatefulSet(PodController):
    pass


class DaemonSet(PodController):
    pass


class Job(PodController):
    pass


class CronJobSpec(ApiStruct, frozen=True):
    job_template: msgspec.Raw = NO_TEMPLATE
    suspend: bool = False


class CronJob(ApiObject):
    spec: CronJobSpec = CronJobSpec()


class HorizontalPodAutoscalerSpec(ApiStruct, frozen=True):
    scale_target_ref: OwnerReference = OwnerReference()
    min_replicas: int = 1
    max_replicas: int = 1


class HorizontalPodAutoscaler(ApiObject):
    spec: HorizontalPodAutoscalerSpec = HorizontalPodAutoscalerSpec()
