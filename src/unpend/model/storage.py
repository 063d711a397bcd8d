"""Claims, volumes, their classes, and the CSI objects."""

from unpend.model.meta import Object, Part
from unpend.model.pods import Resources
from unpend.model.quantities import Quantity
from unpend.model.selectors import LabelSelector, NodeSelector, Requirements
from unpend.model.volumes import CsiSource, DiskSources

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
PROVISIONER = "volume.kubernetes.io/storage-provisioner"
ANNOTATIONS = (_BETA_CLASS, SELECTED_NODE, PROVISIONER, BIND_COMPLETED, DEFAULT_CLASS)
NO_PROVISIONER = "kubernetes.io/no-provisioner"


class Phase(Part, frozen=True):
    phase: str = ""


class ClaimSpec(Part, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: Resources = Resources()
    selector: LabelSelector | None = None
    # None can still be set, and gets the default class. An empty name means no class, for good.
    storage_class_name: str | None = None
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class PersistentVolumeClaim(Object):
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(_BETA_CLASS, self.spec.storage_class_name or "")

    @property
    def bound(self) -> bool:
        """The scheduler's test, which ignores the phase."""
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.metadata.annotations

    @property
    def selected_node(self) -> str | None:
        return self.metadata.annotations.get(SELECTED_NODE)

    @property
    def size(self) -> int:
        """In thousandths of a byte."""
        return self.spec.resources.requests.get("storage", 0)


class ClaimReference(Part, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeAffinity(Part, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(DiskSources, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: dict[str, Quantity] = {}
    claim_ref: ClaimReference | None = None
    csi: CsiSource | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolume(Object):
    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(_BETA_CLASS, self.spec.storage_class_name)

    @property
    def size(self) -> int:
        """In thousandths of a byte."""
        return self.spec.capacity.get("storage", 0)


class AllowedTopology(Part, frozen=True):
    match_label_expressions: Requirements = ()


class StorageClass(Object):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[AllowedTopology, ...] = ()
    parameters: dict[str, str] = {}
    reclaim_policy: str = ""
    allow_volume_expansion: bool = False
    mount_options: tuple[str, ...] = ()

    @property
    def is_default(self) -> bool:
        return self.metadata.annotations.get(DEFAULT_CLASS) == "true"


class AttachLimit(Part, frozen=True):
    count: int | None = None


class NodeDriver(Part, frozen=True):
    name: str = ""
    allocatable: AttachLimit = AttachLimit()


class CSINodeSpec(Part, frozen=True):
    drivers: tuple[NodeDriver, ...] | None = None


class CSINode(Object):
    spec: CSINodeSpec = CSINodeSpec()


class CSIDriverSpec(Part, frozen=True):
    storage_capacity: bool = False


class CSIDriver(Object):
    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(Object):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    @property
    def largest_volume(self) -> int:
        return (self.capacity or 0) if self.maximum_volume_size is None else self.maximum_volume_size


class AttachmentSource(Part, frozen=True):
    persistent_volume_name: str = ""


class AttachmentSpec(Part, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class AttachError(Part, frozen=True):
    message: str = ""


class AttachmentStatus(Part, frozen=True):
    attached: bool = False
    attach_error: AttachError | None = None


class VolumeAttachment(Object):
    spec: AttachmentSpec = AttachmentSpec()
    status: AttachmentStatus = AttachmentStatus()
