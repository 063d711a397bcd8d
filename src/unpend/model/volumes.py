"""The sources of a volume, as a pod or a PersistentVolume names them."""

import msgspec

from unpend.model.meta import Part

_NO_TEMPLATE = msgspec.Raw(b"{}")


class ClaimSource(Part, frozen=True):
    claim_name: str = ""


class EphemeralSource(Part, frozen=True):
    volume_claim_template: msgspec.Raw = _NO_TEMPLATE


class CsiSource(Part, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class Disk(Part, frozen=True):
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


class DiskSources(Part, frozen=True):
    aws_elastic_block_store: Disk | None = None
    gce_persistent_disk: Disk | None = None
    azure_disk: Disk | None = None
    azure_file: Disk | None = None
    cinder: Disk | None = None
    vsphere_volume: Disk | None = None
    portworx_volume: Disk | None = None
    iscsi: Disk | None = None
    rbd: Disk | None = None


class Volume(DiskSources, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    empty_dir: Part | None = None
    host_path: Part | None = None

    @property
    def exclusive_disk(self) -> Disk | None:
        """The inline disk, if it is of a type that two pods on one node may not share."""
        return self.aws_elastic_block_store or self.gce_persistent_disk or self.iscsi or self.rbd
