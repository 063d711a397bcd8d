"""The controllers that make pods."""

from unpend.model.meta import Condition, Metadata, Object, Part


class Template(Part, frozen=True):
    metadata: Metadata = Metadata()


class WorkloadSpec(Part, frozen=True):
    template: Template = Template()
    replicas: int = 1
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False


class WorkloadStatus(Part, frozen=True):
    conditions: tuple[Condition, ...] = ()
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    active: int = 0
    succeeded: int = 0


class Workload(Object):
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def pod_labels(self) -> dict[str, str]:
        return self.metadata.labels | self.spec.template.metadata.labels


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


class CronJob(Object):
    pass
