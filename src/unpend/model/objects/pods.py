"""Pods: what they ask of a node, how far they have started, and what they use."""

import msgspec

from unpend.model.meta import ApiObject, ApiStruct, Condition, Time, find_condition
from unpend.model.objects.nodes import Toleration
from unpend.model.objects.volume_sources import Volume
from unpend.model.quantities import Quantity
from unpend.model.selectors import LabelSelector, NodeSelector

CONTAINER_LISTS = ("containers", "initContainers")
DEFAULT_SCHEDULER = "default-scheduler"
PREFERRED_AFFINITY_FIELD = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED_AFFINITY_FIELD = "requiredDuringSchedulingIgnoredDuringExecution"


class ResourceRequirements(ApiStruct, frozen=True):
    """The requests and limits of a container, a whole pod or a claim."""

    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] | None = None


class ContainerPort(ApiStruct, frozen=True):
    """A port of a container. Only one with a `host_port` takes a port of the node."""

    host_port: int = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: str = ""
    container_port: int = 0
    name: str = ""


class ContainerRestartRule(ApiStruct, frozen=True):
    """What happens when a container exits. Some actions need a node that declares a feature."""

    action: str = ""


class ProbeAddress(ApiStruct, frozen=True):
    """Where a probe connects to. The port is a number, or the name of one of the container's ports."""

    port: int | str = 0
    path: str = ""
    scheme: str = ""


class Probe(ApiStruct, frozen=True):
    """A check that the kubelet makes of a container. The command of an `exec` probe may be secret, and is not read."""

    http_get: ProbeAddress | None = None
    tcp_socket: ProbeAddress | None = None
    grpc: ProbeAddress | None = None
    initial_delay_seconds: int = 0
    timeout_seconds: int = 1
    period_seconds: int = 10
    success_threshold: int = 1
    failure_threshold: int = 3

    @property
    def address(self) -> ProbeAddress | None:
        """None for a probe that runs a command."""
        return self.http_get or self.tcp_socket or self.grpc


class Lifecycle(ApiStruct, frozen=True):
    """Tells only whether a container has a hook. A hook's command may be secret, and is not read."""

    post_start: ApiStruct | None = None


class LinuxCapabilities(ApiStruct, frozen=True):
    """The Linux capabilities that a container gains and gives up."""

    add: tuple[str, ...] | None = None
    drop: tuple[str, ...] | None = None


class SecurityProfile(ApiStruct, frozen=True):
    """A seccomp profile."""

    type: str | None = None


class SecurityContext(ApiStruct, frozen=True):
    """A pod's or a container's, with the fields that Pod Security demands and those that it most often refuses.

    A template has them all. These tell what a webhook has added to a pod, and whether a bare pod can be created again.
    """

    privileged: bool | None = None
    allow_privilege_escalation: bool | None = None
    capabilities: LinuxCapabilities | None = None
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    seccomp_profile: SecurityProfile | None = None


class Container(ApiStruct, frozen=True):
    """A container or an init container."""

    name: str = ""
    image: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[ContainerRestartRule, ...] = ()
    liveness_probe: Probe | None = None
    readiness_probe: Probe | None = None
    startup_probe: Probe | None = None
    lifecycle: Lifecycle | None = None
    security_context: SecurityContext | None = None

    @property
    def is_sidecar(self) -> bool:
        """Whether an init container keeps running beside the others. It means nothing for a plain container."""
        return self.restart_policy == "Always"


class NodeAffinity(ApiStruct, frozen=True):
    """The nodes that a pod needs. Of its preferences, only the number is kept."""

    required: NodeSelector | None = msgspec.field(default=None, name=REQUIRED_AFFINITY_FIELD)
    preferred: tuple[ApiStruct, ...] = msgspec.field(default=(), name=PREFERRED_AFFINITY_FIELD)


class PodAffinityTerm(ApiStruct, frozen=True):
    """Selects the pods that a pod must share a topology domain with, or must keep away from."""

    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PodAffinity(ApiStruct, frozen=True):
    """The terms of a pod affinity or anti-affinity. Of its preferences, only the number is kept."""

    required: tuple[PodAffinityTerm, ...] = msgspec.field(default=(), name=REQUIRED_AFFINITY_FIELD)
    preferred: tuple[ApiStruct, ...] = msgspec.field(default=(), name=PREFERRED_AFFINITY_FIELD)


class Affinity(ApiStruct, frozen=True):
    """A pod's rules about nodes and about other pods."""

    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class TopologySpreadConstraint(ApiStruct, frozen=True):
    """Limits how unevenly matching pods may be spread over the domains of a topology key."""

    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class SchedulingGate(ApiStruct, frozen=True):
    """Keeps the scheduler from trying a pod until something removes the gate."""

    name: str = ""


class ReadinessGate(ApiStruct, frozen=True):
    """A condition that another controller must set before the pod counts as ready."""

    condition_type: str = ""


class PodResourceClaim(ApiStruct, frozen=True):
    """A device claim, as a pod's spec or status names it. In the spec, one from a template has no claim name."""

    name: str = ""
    resource_claim_name: str = ""


class PodOS(ApiStruct, frozen=True):
    """The operating system that a pod needs."""

    name: str = ""


class PodSpec(ApiStruct, frozen=True):
    """The parts of a pod's spec that decide whether and where it can run."""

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
    host_pid: bool = msgspec.field(default=False, name="hostPID")
    host_ipc: bool = msgspec.field(default=False, name="hostIPC")
    host_users: bool = True
    security_context: SecurityContext | None = None
    os: PodOS = PodOS()
    restart_policy: str = "Always"
    readiness_gates: tuple[ReadinessGate, ...] = ()
    termination_grace_period_seconds: int = 30


class ContainerStateWaiting(ApiStruct, frozen=True):
    """Why a container is not running yet."""

    reason: str = ""
    message: str = ""


class ContainerStateTerminated(ApiStruct, frozen=True):
    """How a container ended."""

    reason: str = ""
    exit_code: int = 0
    # The program's last words, or the runtime's error if it could not start the program.
    message: str = ""
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerStateRunning(ApiStruct, frozen=True):
    """Since when a container has been running."""

    started_at: Time | None = None


class ContainerState(ApiStruct, frozen=True):
    """The state of a container. At most one of the fields is set."""

    waiting: ContainerStateWaiting | None = None
    running: ContainerStateRunning | None = None
    terminated: ContainerStateTerminated | None = None


class ContainerStatus(ApiStruct, frozen=True):
    """A container's state, and the resources that it holds. During a resize those differ from its spec."""

    name: str = ""
    state: ContainerState = ContainerState()
    # How it ended before its last restart. This and the count stay for the whole life of the pod.
    last_state: ContainerState = ContainerState()
    restart_count: int = 0
    ready: bool = False
    # Whether it has passed its startup probe.
    started: bool | None = None
    resources: ResourceRequirements | None = None
    allocated_resources: dict[str, Quantity] | None = None


class PodStatus(ApiStruct, frozen=True):
    """What the scheduler and the kubelet have recorded about a pod."""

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
    """A pod, whether it was read from a cluster or made from a template."""

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def is_active(self) -> bool:
        """As the controllers count pods: it has neither finished nor been deleted."""
        return not self.is_finished and not self.is_terminating

    @property
    def is_waiting_for_scheduler(self) -> bool:
        return not self.spec.node_name and not self.spec.scheduling_gates and self.is_active

    @property
    def is_ready(self) -> bool:
        """Whether the pod is running and not reported unready. A missing Ready condition counts as ready."""
        if self.status.phase != "Running":
            return False
        ready = find_condition(self.status.conditions, "Ready")
        return ready is None or ready.status == "True"

    @property
    def is_plainly_well(self) -> bool:
        """A quick test that spares most pods a diagnosis. One that fails it may still be well."""
        if self.metadata.deletion_timestamp or not self.is_ready:
            return False
        for status in self.status.container_statuses + self.status.init_container_statuses:
            state = status.state
            # One restart is no loop.
            if status.restart_count > 1 or state.waiting or (state.terminated and state.terminated.exit_code):
                return False
        return True

    def claim_name_of(self, volume: Volume) -> str | None:
        """The name of the PersistentVolumeClaim behind one of the pod's volumes, if it has one."""
        if volume.persistent_volume_claim:
            return volume.persistent_volume_claim.claim_name
        return f"{self.name}-{volume.name}" if volume.ephemeral else None

    @property
    def claim_names(self) -> list[str]:
        return [name for name in map(self.claim_name_of, self.spec.volumes) if name is not None]

    def controls(self, dependent: ApiObject) -> bool:
        """Whether the pod is the controlling owner of an object, such as a claim that was made for it."""
        owner = dependent.controller
        return owner is not None and owner.uid == self.metadata.uid


class ContainerMetrics(ApiStruct, frozen=True):
    """What one container uses, by resource."""

    name: str = ""
    usage: dict[str, Quantity] = {}


class PodMetrics(ApiObject):
    """What the containers of a pod use, as the metrics API reports it."""

    containers: tuple[ContainerMetrics, ...] = ()
