"""Everything that can keep a pod off a node, as data.

One blocker stands for all the nodes that fail in the same way. A figure that differs between those nodes is kept in a
table, by the node's position.
"""

from collections.abc import Hashable, Mapping
from typing import ClassVar

import msgspec

from unpend.cluster.free_resources import FreeResources, PodsByNode
from unpend.model.objects.nodes import Taint
from unpend.model.objects.pods import ContainerPort, Pod, PodAffinityTerm, TopologySpreadConstraint
from unpend.model.objects.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from unpend.model.selectors import NodeSelector, Requirement
from unpend.scheduling.domain_counts import DomainCounts


class Blocker(msgspec.Struct, eq=False):
    """One reason why a pod cannot run on a node."""

    # The name of this kind of blocker in a report.
    CODE: ClassVar[str] = "other"
    # Whether evicting pods from the node might help: Unschedulable, not UnschedulableAndUnresolvable.
    RESOLVABLE: ClassVar[bool] = False

    @property
    def code(self) -> str:
        return self.CODE

    @property
    def subject(self) -> Hashable:
        """What tells two blockers of one type apart: by default, the first field."""
        if not self.__struct_fields__:
            return None
        first_field: Hashable = getattr(self, self.__struct_fields__[0])
        return first_field

    @property
    def key(self) -> Hashable:
        """What is equal for two blockers that say the same thing. Blockers themselves compare by identity."""
        return type(self), self.subject


class UncheckedRule(Blocker):
    """A rule that could not be checked. It is never counted as passed."""

    rule: str
    cause: str
    blocker_code: str = "other"
    # Whether more rights or a fuller dump would settle it, as against a rule that is not simulated.
    is_missing_data: bool = True

    @property
    def code(self) -> str:
        return self.blocker_code


class NoNodes(Blocker):
    """The cluster has no nodes at all."""

    CODE = "no-nodes"


class Cordoned(Blocker):
    """The node is marked unschedulable."""

    CODE = "cordoned"


class NodeNameMismatch(Blocker):
    """The pod's `spec.nodeName` names another node."""

    CODE = "node-name"
    name: str


class UntoleratedTaint(Blocker):
    """The node has a NoSchedule or NoExecute taint that the pod does not tolerate."""

    CODE = "taint"
    taint: Taint


class NodeAffinityMismatch(Blocker):
    """The node fails one requirement, or every term of a selector that has several."""

    CODE = "node-affinity"
    wanted: Requirement | NodeSelector
    # "nodeSelector" or "node affinity"
    source: str


class AddedAffinityMismatch(Blocker):
    """The node fails the affinity that the scheduler's profile adds to every pod."""

    CODE = "node-affinity"
    wanted: NodeSelector


class ConflictingNodeNames(Blocker):
    """The pod's affinity selects nodes by name, and no name can meet it."""

    CODE = "node-affinity"
    wanted: NodeSelector


class MissingNodeFeature(Blocker):
    """The node does not declare a kubelet feature that the pod uses."""

    feature: str


class HostPortInUse(Blocker):
    """Another pod on the node holds a host port that the pod wants."""

    CODE = "host-port"
    RESOLVABLE = True
    port: ContainerPort
    holders: PodsByNode


class InsufficientResource(Blocker):
    """The node has less of a resource free than the pod requests."""

    RESOLVABLE = True
    resource: str
    needed: int
    # None where the pods are not all known, and only the node's whole allocatable was compared.
    free_resources: FreeResources | None
    nominated_pods: PodsByNode

    @property
    def code(self) -> str:
        return f"insufficient:{self.resource}"


class DiskInUse(Blocker):
    """Another pod on the node uses an inline disk that cannot be shared."""

    CODE = "volume-conflict"
    RESOLVABLE = True
    volume: str
    holders: DomainCounts


class ClaimInUse(Blocker):
    """Another pod uses the pod's ReadWriteOncePod claim."""

    CODE = "volume-conflict"
    RESOLVABLE = True
    claim: str
    holder: Pod


class VolumeLimitExceeded(Blocker):
    """The pod's volumes would take the node over a CSI driver's limit."""

    CODE = "volume-limit"
    RESOLVABLE = True
    driver: str
    # For each node: its limit, and how many volumes it would have with this pod.
    limits: Mapping[int, int]
    totals: Mapping[int, int]


class ClaimBlocker(Blocker):
    """A PersistentVolumeClaim cannot be used on any node."""

    CODE = "volume-claim-missing"
    claim: str


class ClaimMissing(ClaimBlocker):
    """The claim does not exist in the pod's namespace."""


class EphemeralClaimMissing(ClaimBlocker):
    """The claim of an ephemeral volume has not been created yet."""


class ClaimDeleting(ClaimBlocker):
    """The claim has a deletion timestamp."""


class ClaimNotOwned(ClaimBlocker):
    """A claim has the name that an ephemeral volume needs, but was not created for this pod."""


class ClaimLost(ClaimBlocker):
    """The claim is in the phase Lost."""

    volume: str


class VolumeMissing(ClaimBlocker):
    """The claim names a volume that does not exist."""

    volume: str


class ClaimUnbound(Blocker):
    """The claim is not bound, and does not wait for the scheduler's choice of node."""

    CODE = "volume-unbound-immediate"
    claim: PersistentVolumeClaim


class VolumeNodeAffinityMismatch(Blocker):
    """The node fails the node affinity of a claim's volume."""

    CODE = "volume-node-affinity"
    claim: str
    volume: PersistentVolume
    wanted: NodeSelector


class VolumeInOtherZone(Blocker):
    """The node disagrees with a zone or region label of a claim's volume."""

    CODE = "volume-zone"
    wanted: Requirement
    claim: str
    volume: PersistentVolume


class DelayedClaimBlocker(Blocker):
    """A WaitForFirstConsumer claim can get no volume on the node."""

    CODE = "volume-no-pv"
    claim: PersistentVolumeClaim
    storage_class: StorageClass


class OtherNodeSelected(DelayedClaimBlocker):
    """The claim's volume is already being provisioned for another node."""


class NoStaticVolume(DelayedClaimBlocker):
    """No existing volume suits the claim there, and its class makes none."""


class OutsideAllowedTopology(DelayedClaimBlocker):
    """The node is outside the allowedTopologies of the claim's class."""


class NoStorageCapacity(DelayedClaimBlocker):
    """No CSIStorageCapacity that the node can reach is large enough for the claim."""

    CODE = "volume-capacity"


class SpreadLabelMissing(Blocker):
    """The node lacks the topology key of a spread constraint."""

    CODE = "topology-spread-missing-label"
    topology_key: str


class MaxSkewExceeded(Blocker):
    """The pod would put the node's domain more than maxSkew ahead of the emptiest one."""

    CODE = "topology-spread"
    RESOLVABLE = True
    topology_key: str
    constraint: TopologySpreadConstraint
    matching_pods: DomainCounts
    # The eligible domains, each with the set of its eligible nodes.
    domains: Mapping[str, int]
    global_minimum: int


class PodAffinityMismatch(Blocker):
    """The node's domain has no pod that matches all of the pod's affinity terms."""

    CODE = "pod-affinity"
    topology_key: str
    terms: tuple[PodAffinityTerm, ...]
    matching_pods: DomainCounts


class PodAntiAffinityConflict(Blocker):
    """The node's domain has a pod that this pod's anti-affinity matches."""

    CODE = "pod-anti-affinity"
    RESOLVABLE = True
    topology_key: str
    term: PodAffinityTerm
    conflicting_pods: DomainCounts


class ExistingPodAntiAffinityConflict(Blocker):
    """The node's domain has a pod whose anti-affinity matches this pod."""

    CODE = "existing-pod-anti-affinity"
    RESOLVABLE = True
    topology_key: str
    conflicting_pods: DomainCounts


class DeviceBlocker(Blocker):
    """A ResourceClaim keeps the pod off the node."""

    CODE = "device-claim"
    claim: str


class DeviceClaimNotReady(DeviceBlocker):
    """The claim is missing or cannot be used. The scheduler does not try such a pod, and writes no message."""

    state: str


class DeviceClassMissing(DeviceBlocker):
    """A request of the claim names a DeviceClass that does not exist."""

    request: str
    device_class: str


class DeviceAllocatedElsewhere(DeviceBlocker):
    """The claim has devices that the node cannot reach."""

    wanted: NodeSelector
    # No other pod holds the claim, so the scheduler may give up the allocation.
    can_deallocate: bool


class NoDevices(DeviceBlocker):
    """The node can reach no device of any class that a request would accept."""

    device_classes: tuple[str, ...]


# The rest are not the scheduler's: they stop a pod that has a node.


class NodeUnderPressure(Blocker):
    """The kubelet refuses the pod, as the node is short of memory, disk or process ids."""

    CODE = "node-pressure"
    condition: str


class NodeNotReady(Blocker):
    """The node's kubelet is not ready, or has stopped reporting."""

    CODE = "not-ready"


class NodeOSMismatch(Blocker):
    """The node does not run the operating system that the pod asks for."""

    wanted: str


class TolerationExpires(Blocker):
    """The pod tolerates a NoExecute taint only for a time, and is then evicted."""

    CODE = "taint"
    taint: Taint
    seconds: int


class ReportedBlocker(Blocker):
    """A reason that is given as text: it is known from a status or an event, or holds whatever the node."""

    message: str
    blocker_code: str = "other"

    @property
    def code(self) -> str:
        return self.blocker_code
