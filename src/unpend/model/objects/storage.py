"""Claims, volumes, their classes, and the CSI objects."""

from unpend.model.meta import ApiObject, ApiStruct
from unpend.model.objects.pods import ResourceRequirements
from unpend.model.objects.volume_sources import CSIVolumeSource, InTreeDiskSources
from unpend.model.quantities import Quantity
from unpend.model.selectors import LabelSelector, NodeSelector, Requirements

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
SELECTED_NODE_ANNOTATION = "volume.kubernetes.io/selected-node"
BIND_COMPLETED_ANNOTATION = "pv.kubernetes.io/bind-completed"
DEFAULT_CLASS_ANNOTATION = "storageclass.kubernetes.io/is-default-class"
PROVISIONER_ANNOTATION = "volume.kubernetes.io/storage-provisioner"
STORAGE_ANNOTATIONS = (
    _BETA_CLASS,
    SELECTED_NODE_ANNOTATION,
    PROVISIONER_ANNOTATION,
    BIND_COMPLETED_ANNOTATION,
    DEFAULT_CLASS_ANNOTATION,
)
NO_PROVISIONER = "kubernetes.io/no-provisioner"


class PhaseStatus(ApiStruct, frozen=True):
    phase: str = ""


class PersistentVolumeClaimSpec(ApiStruct, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: ResourceRequirements = ResourceRequirements()
    selector: LabelSelector | None = None
    # None can still be set, and gets the default class. An empty name means no class, for good.
    storage_class_name: str | None = None
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class PersistentVolumeClaim(ApiObject):
    spec: PersistentVolumeClaimSpec = PersistentVolumeClaimSpec()
    status: PhaseStatus = PhaseStatus()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(_BETA_CLASS, self.spec.storage_class_name or "")

    @property
    def is_bound(self) -> bool:
        """The scheduler's test, which ignores the phase."""
        return bool(self.spec.volume_name) and BIND_COMPLETED_ANNOTATION in self.metadata.annotations

    @property
    def selected_node(self) -> str | None:
        return self.metadata.annotations.get(SELECTED_NODE_ANNOTATION)

    @property
    def size(self) -> int:
        """In thousandths of a byte."""
        return self.spec.resources.requests.get("storage", 0)


class ClaimReference(ApiStruct, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeNodeAffinity(ApiStruct, frozen=True):
    required: NodeSelector | None = None


class PersistentVolumeSpec(InTreeDiskSources, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: dict[str, Quantity] = {}
    claim_ref: ClaimReference | None = None
    csi: CSIVolumeSource | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolume(ApiObject):
    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: PhaseStatus = PhaseStatus()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(_BETA_CLASS, self.spec.storage_class_name)

    @property
    def size(self) -> int:
        """In thousandths of a byte."""
        return self.spec.capacity.get("storage", 0)


class TopologySelectorTerm(ApiStruct, frozen=True):
    match_label_expressions: Requirements = ()


class StorageClass(ApiObject):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologySelectorTerm, ...] = ()
    parameters: dict[str, str] = {}
    reclaim_policy: str = ""
    allow_volume_expansion: bool = False
    mount_options: tuple[str, ...] = ()

    @property
    def is_default(self) -> bool:
        return self.metadata.annotations.get(DEFAULT_CLASS_ANNOTATION) == "true"


class VolumeNodeResources(ApiStruct, frozen=True):
    count: int | None = None


class CSINodeDriver(ApiStruct, frozen=True):
    name: str = ""
    allocatable: VolumeNodeResources = VolumeNodeResources()


class CSINodeSpec(ApiStruct, frozen=True):
    drivers: tuple[CSINodeDriver, ...] | None = None


class CSINode(ApiObject):
    spec: CSINodeSpec = CSINodeSpec()


class CSIDriverSpec(ApiStruct, frozen=True):
    storage_capacity: bool = False


class CSIDriver(ApiObject):
    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(ApiObject):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    @property
    def largest_volume_size(self) -> int:
        return (self.capacity or 0) if self.maximum_volume_size is None else self.maximum_volume_size


class VolumeAttachmentSource(ApiStruct, frozen=True):
    persistent_volume_name: str = ""


class VolumeAttachmentSpec(ApiStruct, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: VolumeAttachmentSource = VolumeAttachmentSource()


class VolumeError(ApiStruct, frozen=True):
    message: str = ""


class VolumeAttachmentStatus(ApiStruct, frozen=True):
    attached: bool = False
    attach_error: VolumeError | None = None


class VolumeAttachment(ApiObject):
    spec: VolumeAttachmentSpec = VolumeAttachmentSpec()
    status: VolumeAttachmentStatus = VolumeAttachmentStatus()
