"""The sources of a volume, as a pod or a PersistentVolume names them."""

import msgspec

from unpend.model.meta import ApiStruct
from unpend.model.objects.workloads import NO_TEMPLATE


class ClaimVolumeSource(ApiStruct, frozen=True):
    """Names a PersistentVolumeClaim in the pod's namespace."""

    claim_name: str = ""


class EphemeralVolumeSource(ApiStruct, frozen=True):
    """The template of a claim that is made for one pod. It stays undecoded until it is needed."""

    volume_claim_template: msgspec.Raw = NO_TEMPLATE


class HostPathVolumeSource(ApiStruct, frozen=True):
    """A file or folder of the node."""

    path: str = ""


class CSIVolumeSource(ApiStruct, frozen=True):
    """Identifies a volume to its CSI driver."""

    driver: str = ""
    volume_handle: str = ""


class InTreeDisk(ApiStruct, frozen=True):
    """Any in-tree disk. Each type fills the fields that identify it."""

    volume_id: str = msgspec.field(default="", name="volumeID")
    disk_uri: str = msgspec.field(default="", name="diskURI")
    pd_name: str = ""
    volume_path: str = ""
    share_name: str = ""
    iqn: str = ""
    image: str = ""
    pool: str = "rbd"
    monitors: tuple[str, ...] = ()
    read_only: bool = False

    @property
    def identity(self) -> str:
        return self.volume_id or self.disk_uri or self.pd_name or self.volume_path or self.share_name or self.iqn


class InTreeDiskSources(ApiStruct, frozen=True):
    """The in-tree disk types, which both a pod's volume and a PersistentVolume can have."""

    aws_elastic_block_store: InTreeDisk | None = None
    gce_persistent_disk: InTreeDisk | None = None
    azure_disk: InTreeDisk | None = None
    azure_file: InTreeDisk | None = None
    cinder: InTreeDisk | None = None
    vsphere_volume: InTreeDisk | None = None
    portworx_volume: InTreeDisk | None = None
    iscsi: InTreeDisk | None = None
    rbd: InTreeDisk | None = None


class Volume(InTreeDiskSources, frozen=True):
    """An entry of a pod's `spec.volumes`."""

    name: str = ""
    persistent_volume_claim: ClaimVolumeSource | None = None
    ephemeral: EphemeralVolumeSource | None = None
    empty_dir: ApiStruct | None = None
    host_path: HostPathVolumeSource | None = None
    # Only Pod Security asks for it.
    nfs: ApiStruct | None = None

    @property
    def exclusive_disk(self) -> InTreeDisk | None:
        """The inline disk, if it is of a type that two pods on one node may not share."""
        return self.aws_elastic_block_store or self.gce_persistent_disk or self.iscsi or self.rbd
