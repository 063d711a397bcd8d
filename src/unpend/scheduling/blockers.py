"""What can keep a pod off a node, as data. One blocker stands for many nodes, so per-node figures are tables."""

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
    CODE: ClassVar[str] = "other"
    # Whether evicting pods from the node might help: Unschedulable, not UnschedulableAndUnresolvable.
    RESOLVABLE: ClassVar[bool] = False

    @property
    def code(self) -> str:
        return self.CODE

    @property
    def subject(self) -> Hashable:
        """What tells two blockers of one type apart: by default, the first field."""
        return getattr(self, self.__struct_fields__[0]) if self.__struct_fields__ else None

    @property
    def key(self) -> Hashable:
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
    CODE = "no-nodes"


class Cordoned(Blocker):
    CODE = "cordoned"


class NodeNameMismatch(Blocker):
    CODE = "node-name"
    name: str


class UntoleratedTaint(Blocker):
    CODE = "taint"
    taint: Taint


class NodeAffinityMismatch(Blocker):
    """The node fails one requirement, or every term of a selector that has several."""

    CODE = "node-affinity"
    wanted: Requirement | NodeSelector
    # "nodeSelector" or "node affinity"
    source: str


class AddedAffinityMismatch(Blocker):
    CODE = "node-affinity"
    wanted: NodeSelector


class ConflictingNodeNames(Blocker):
    CODE = "node-affinity"
    wanted: NodeSelector


class MissingNodeFeature(Blocker):
    feature: str


class HostPortInUse(Blocker):
    CODE, RESOLVABLE = "host-port", True
    port: ContainerPort
    holders: PodsByNode


class InsufficientResource(Blocker):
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
    CODE, RESOLVABLE = "volume-conflict", True
    volume: str
    holders: DomainCounts


class ClaimInUse(Blocker):
    CODE, RESOLVABLE = "volume-conflict", True
    claim: str
    holder: Pod


class VolumeLimitExceeded(Blocker):
    CODE, RESOLVABLE = "volume-limit", True
    driver: str
    limits: Mapping[int, int]
    totals: Mapping[int, int]


class ClaimBlocker(Blocker):
    CODE = "volume-claim-missing"
    claim: str


class ClaimMissing(ClaimBlocker):
    pass


class EphemeralClaimMissing(ClaimBlocker):
    pass


class ClaimDeleting(ClaimBlocker):
    pass


class ClaimNotOwned(ClaimBlocker):
    pass


class ClaimLost(ClaimBlocker):
    volume: str


class VolumeMissing(ClaimBlocker):
    volume: str


class ClaimUnbound(Blocker):
    CODE = "volume-unbound-immediate"
    claim: PersistentVolumeClaim


class VolumeNodeAffinityMismatch(Blocker):
    CODE = "volume-node-affinity"
    claim: str
    volume: PersistentVolume
    wanted: NodeSelector


class VolumeInOtherZone(Blocker):
    CODE = "volume-zone"
    wanted: Requirement
    claim: str
    volume: PersistentVolume


class DelayedClaimBlocker(Blocker):
    CODE = "volume-no-pv"
    claim: PersistentVolumeClaim
    storage_class: StorageClass


class OtherNodeSelected(DelayedClaimBlocker):
    pass


class NoStaticVolume(DelayedClaimBlocker):
    pass


class OutsideAllowedTopology(DelayedClaimBlocker):
    pass


class NoStorageCapacity(DelayedClaimBlocker):
    CODE = "volume-capacity"


class SpreadLabelMissing(Blocker):
    CODE = "topology-spread-missing-label"
    topology_key: str


class MaxSkewExceeded(Blocker):
    CODE, RESOLVABLE = "topology-spread", True
    topology_key: str
    constraint: TopologySpreadConstraint
    matching_pods: DomainCounts
    # The domains that count, each with its nodes that count.
    domains: Mapping[str, int]
    global_minimum: int


class PodAffinityMismatch(Blocker):
    CODE = "pod-affinity"
    topology_key: str
    terms: tuple[PodAffinityTerm, ...]
    matching_pods: DomainCounts


class PodAntiAffinityConflict(Blocker):
    CODE, RESOLVABLE = "pod-anti-affinity", True
    topology_key: str
    term: PodAffinityTerm
    conflicting_pods: DomainCounts


class ExistingPodAntiAffinityConflict(Blocker):
    CODE, RESOLVABLE = "existing-pod-anti-affinity", True
    topology_key: str
    conflicting_pods: DomainCounts


class DeviceBlocker(Blocker):
    CODE = "device-claim"
    claim: str


class DeviceClaimNotReady(DeviceBlocker):
    """The scheduler does not try such a pod, and writes no message."""

    state: str


class DeviceClassMissing(DeviceBlocker):
    request: str
    device_class: str


class DeviceAllocatedElsewhere(DeviceBlocker):
    wanted: NodeSelector
    # No other pod holds the claim, so the scheduler may give up the allocation.
    can_deallocate: bool


class NoDevices(DeviceBlocker):
    device_classes: tuple[str, ...]


# The rest are not the scheduler's: they stop a pod that has a node.


class NodeUnderPressure(Blocker):
    CODE = "node-pressure"
    condition: str


class NodeNotReady(Blocker):
    CODE = "not-ready"


class NodeOSMismatch(Blocker):
    wanted: str


class TolerationExpires(Blocker):
    CODE = "taint"
    taint: Taint
    seconds: int


class ReportedBlocker(Blocker):
    """What is known from a status or an event, or holds whatever the node."""

    message: str
    blocker_code: str = "other"

    @property
    def code(self) -> str:
        return self.blocker_code
