"""The controllers that make pods. Their templates stay undecoded until a fix needs one."""

import msgspec

from unpend.model.meta import Condition, Metadata, Object, OwnerReference, Part

NO_TEMPLATE = msgspec.Raw(b"{}")
REVISION = "deployment.kubernetes.io/revision"


class RollingUpdate(Part, frozen=True):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    partition: int = 0


class Strategy(Part, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class Ordinals(Part, frozen=True):
    start: int = 0


class WorkloadSpec(Part, frozen=True):
    template: msgspec.Raw = NO_TEMPLATE
    replicas: int = 1
    strategy: Strategy = Strategy()
    paused: bool = False
    update_strategy: Strategy = Strategy()
    volume_claim_templates: msgspec.Raw = NO_TEMPLATE
    ordinals: Ordinals = Ordinals()
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    pod_management_policy: str = "OrderedReady"


class WorkloadStatus(Part, frozen=True):
    conditions: tuple[Condition, ...] = ()
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    active: int = 0
    succeeded: int = 0


class _Labelled(Part, frozen=True):
    metadata: Metadata = Metadata()


class Workload(Object):
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def pod_labels(self) -> dict[str, str]:
        try:
            return self.metadata.labels | msgspec.json.decode(self.spec.template, type=_Labelled).metadata.labels
        except msgspec.ValidationError:
            return self.metadata.labels


class Deployment(Workload):
    pass


class ReplicaSet(Workload):
    pass


class ReplicationController(Workload):
    pass


class StatefulSet(Workload):
    pass


class DaemonSet(Workload):
    pass


class Job(Workload):
    pass


class CronJobSpec(Part, frozen=True):
    job_template: msgspec.Raw = NO_TEMPLATE
    suspend: bool = False


class CronJob(Object):
    spec: CronJobSpec = CronJobSpec()


class ScalerSpec(Part, frozen=True):
    scale_target_ref: OwnerReference = OwnerReference()
    min_replicas: int = 1
    max_replicas: int = 1


class HorizontalPodAutoscaler(Object):
    spec: ScalerSpec = ScalerSpec()
