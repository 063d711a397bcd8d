"""In-tree volume types, as the scheduler sees them now that CSI drivers serve them."""

from typing import NamedTuple

from unpend.model.nodes import BETA_REGION, BETA_ZONE, REGION, ZONE
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from unpend.model.storage import PersistentVolume
from unpend.model.volumes import Disk, DiskSources

MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"


class Migration(NamedTuple):
    field: str
    plugin: str
    driver: str
    zone_key: str | None = None


_MIGRATIONS = (
    Migration("aws_elastic_block_store", "kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"),
    Migration("gce_persistent_disk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone"),
    Migration("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone"),
    Migration("azure_disk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    Migration("portworx_volume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)


def migrated_disk(sources: DiskSources) -> tuple[Migration, Disk] | None:
    for migration in _MIGRATIONS:
        if disk := getattr(sources, migration.field):
            return migration, disk
    return None


def driver_of(provisioner: str) -> str:
    return next((migration.driver for migration in _MIGRATIONS if migration.plugin == provisioner), provisioner)


def translated_affinity(volume: PersistentVolume, zone_key: str) -> NodeSelector | None:
    """The volume's node affinity with its zone, from the affinity or else from its labels, under the driver's key."""
    required, labels = volume.spec.node_affinity.required, volume.metadata.labels
    terms = required.node_selector_terms if required else ()
    keys = {requirement.key for term in terms for requirement in term.match_expressions}
    zone = next((key for known in (keys, labels) for key in (ZONE, BETA_ZONE) if key in known), None)
    if zone is None:
        return required
    renamed = {zone: zone_key, BETA_REGION: REGION if zone == BETA_ZONE else BETA_REGION}
    added = () if zone in keys else (Requirement(zone_key, "In", tuple(labels[zone].split("__"))),)
    return NodeSelector(
        tuple(
            NodeSelectorTerm(
                tuple(Requirement(renamed.get(r.key, r.key), r.operator, r.values) for r in term.match_expressions)
                + added,
                term.match_fields,
            )
            for term in terms or (NodeSelectorTerm(),)
        )
    )
