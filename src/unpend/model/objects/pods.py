"""Pods."""

import msgspec

from unpend.model.meta import ApiObject, ApiStruct, Condition, Time, find_condition
from unpend.model.objects.nodes import Toleration
from unpend.model.objects.volume_sources import Volume
from unpend.model.quantities import Quantity
from unpend.model.selectors import LabelSelector, NodeSelector

DEFAULT_SCHEDULER = "default-scheduler"
PREFERRED_AFFINITY_FIELD = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED_AFFINITY_FIELD = "requiredDuringSchedulingIgnoredDuringExecution"


class ResourceRequirements(ApiStruct, frozen=True):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] | None = None


class ContainerPort(ApiStruct, frozen=True):
    host_port: int = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: str = ""
    container_port: int = 0


class ContainerRestartRule(ApiStruct, frozen=True):
    action: str = ""


class Container(ApiStruct, frozen=True):
    name: str = ""
    image: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[ContainerRestartRule, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """Meaningful for init containers only."""
        return self.restart_policy == "Always"


class NodeAffinity(ApiStruct, frozen=True):
    required: NodeSelector | None = msgspec.field(default=None, name=REQUIRED_AFFINITY_FIELD)
    preferred: tuple[ApiStruct, ...] = msgspec.field(default=(), name=PREFERRED_AFFINITY_FIELD)


class PodAffinityTerm(ApiStruct, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PodAffinity(ApiStruct, frozen=True):
    required: tuple[PodAffinityTerm, ...] = msgspec.field(default=(), name=REQUIRED_AFFINITY_FIELD)
    preferred: tuple[ApiStruct, ...] = msgspec.field(default=(), name=PREFERRED_AFFINITY_FIELD)


class Affinity(ApiStruct, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class TopologySpreadConstraint(ApiStruct, frozen=True):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class SchedulingGate(ApiStruct, frozen=True):
    name: str = ""


class PodResourceClaim(ApiStruct, frozen=True):
    name: str = ""
    resource_claim_name: str = ""


class PodOS(ApiStruct, frozen=True):
    name: str = ""


class PodSpec(ApiStruct, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements | None = None
    overhead: dict[str, Quantity] | None = None
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[PodResourceClaim, ...] = ()
    priority: int = 0
    priority_class_name: str = ""
    runtime_class_name: str = ""
    active_deadline_seconds: int | None = None
    preemption_policy: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    scheduling_gates: tuple[SchedulingGate, ...] = ()
    host_network: bool = False
    host_users: bool = True
    os: PodOS = PodOS()


class ContainerStateWaiting(ApiStruct, frozen=True):
    reason: str = ""
    message: str = ""


class ContainerStateTerminated(ApiStruct, frozen=True):
    reason: str = ""
    exit_code: int = 0


class ContainerState(ApiStruct, frozen=True):
    waiting: ContainerStateWaiting | None = None
    running: ApiStruct | None = None
    terminated: ContainerStateTerminated | None = None


class ContainerStatus(ApiStruct, frozen=True):
    name: str = ""
    state: ContainerState = ContainerState()
    resources: ResourceRequirements | None = None
    allocated_resources: dict[str, Quantity] | None = None


class PodStatus(ApiStruct, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    start_time: Time | None = None
    nominated_node_name: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[PodResourceClaim, ...] = ()
    resources: ResourceRequirements | None = None
    allocated_resources: dict[str, Quantity] | None = None


class Pod(ApiObject):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def is_ready(self) -> bool:
        return self.status.phase == "Running" and not find_condition(self.status.conditions, "Ready", "False")

    def claim_name_of(self, volume: Volume) -> str | None:
        """The PersistentVolumeClaim behind one of the pod's volumes."""
        if volume.persistent_volume_claim:
            return volume.persistent_volume_claim.claim_name
        return f"{self.name}-{volume.name}" if volume.ephemeral else None

    @property
    def claim_names(self) -> list[str]:
        return [name for volume in self.spec.volumes if (name := self.claim_name_of(volume)) is not None]

    def controls(self, dependent: ApiObject) -> bool:
        owner = dependent.controller
        return owner is not None and owner.uid == self.metadata.uid


class ContainerMetrics(ApiStruct, frozen=True):
    name: str = ""
    usage: dict[str, Quantity] = {}


class PodMetrics(ApiObject):
    containers: tuple[ContainerMetrics, ...] = ()
