"""What can keep a pod off a node, as data. One blocker stands for many nodes, so per-node figures are tables."""

from collections.abc import Hashable, Mapping
from typing import ClassVar

import msgspec

from unpend.model.nodes import Taint
from unpend.model.pods import Pod, PodAffinityTerm, Port, SpreadConstraint
from unpend.model.room import PodsByNode, Room
from unpend.model.selectors import NodeSelector, Requirement
from unpend.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from unpend.scheduling.crowds import Crowd


class Blocker(msgspec.Struct, eq=False):
    CODE: ClassVar[str] = "other"
    # Whether evicting pods from the node might help: Unschedulable, not UnschedulableAndUnresolvable.
    CURABLE: ClassVar[bool] = False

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


class Unchecked(Blocker):
    """A rule that could not be checked. It is never counted as passed."""

    what: str
    cause: str
    about: str = "other"
    # Whether more rights or a fuller dump would settle it, as against a rule that is not simulated.
    unseen: bool = True

    @property
    def code(self) -> str:
        return self.about


class NoNodes(Blocker):
    CODE = "no-nodes"


class Cordoned(Blocker):
    CODE = "cordoned"


class OtherNodeNamed(Blocker):
    CODE = "node-name"
    name: str


class Tainted(Blocker):
    CODE = "taint"
    taint: Taint


class Unselected(Blocker):
    """The node fails one requirement, or every term of a selector that has several."""

    CODE = "node-affinity"
    wanted: Requirement | NodeSelector
    # "nodeSelector" or "node affinity"
    source: str


class OutsideProfile(Blocker):
    CODE = "node-affinity"
    wanted: NodeSelector


class ConflictingNames(Blocker):
    CODE = "node-affinity"
    wanted: NodeSelector


class MissingFeature(Blocker):
    feature: str


class PortTaken(Blocker):
    CODE, CURABLE = "host-port", True
    port: Port
    holders: PodsByNode


class Insufficient(Blocker):
    CURABLE = True
    resource: str
    needed: int
    # None where the pods are not all known, and only the node's whole allocatable was compared.
    room: Room | None
    held_for: PodsByNode

    @property
    def code(self) -> str:
        return f"insufficient:{self.resource}"


class DiskInUse(Blocker):
    CODE, CURABLE = "volume-conflict", True
    volume: str
    holders: Crowd


class ClaimInUse(Blocker):
    CODE, CURABLE = "volume-conflict", True
    claim: str
    holder: Pod


class VolumeLimit(Blocker):
    CODE, CURABLE = "volume-limit", True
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


class VolumeElsewhere(Blocker):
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


class TooSkewed(Blocker):
    CODE, CURABLE = "topology-spread", True
    topology_key: str
    constraint: SpreadConstraint
    matching: Crowd
    # The domains that count, each with its nodes that count.
    domains: Mapping[str, int]
    lowest: int


class NoCompanion(Blocker):
    CODE = "pod-affinity"
    topology_key: str
    terms: tuple[PodAffinityTerm, ...]
    companions: Crowd


class Avoids(Blocker):
    CODE, CURABLE = "pod-anti-affinity", True
    topology_key: str
    term: PodAffinityTerm
    avoided: Crowd


class AvoidedBy(Blocker):
    CODE, CURABLE = "existing-pod-anti-affinity", True
    topology_key: str
    avoiding: Crowd


class DeviceBlocker(Blocker):
    CODE = "device-claim"
    claim: str


class DeviceClaimNotReady(DeviceBlocker):
    """The scheduler does not try such a pod, and writes no message."""

    state: str


class DeviceClassMissing(DeviceBlocker):
    request: str
    device_class: str


class DeviceElsewhere(DeviceBlocker):
    wanted: NodeSelector
    # No other pod holds the claim, so the scheduler may give up the allocation.
    releasable: bool


class NoDevices(DeviceBlocker):
    device_classes: tuple[str, ...]


# The rest are not the scheduler's: they stop a pod that has a node.


class UnderPressure(Blocker):
    CODE = "node-pressure"
    condition: str


class NotReady(Blocker):
    CODE = "not-ready"


class OtherSystem(Blocker):
    wanted: str


class ToleratedBriefly(Blocker):
    CODE = "taint"
    taint: Taint
    seconds: int


class Reported(Blocker):
    """What is known from a status or an event, or holds whatever the node."""

    words: str
    about: str = "other"

    @property
    def code(self) -> str:
        return self.about
