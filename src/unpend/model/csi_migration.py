"""In-tree volume types, as the scheduler sees them now that CSI drivers serve them."""

from typing import NamedTuple

from unpend.model.objects.nodes import BETA_REGION_LABEL, BETA_ZONE_LABEL, REGION_LABEL, ZONE_LABEL
from unpend.model.objects.storage import PersistentVolume
from unpend.model.objects.volume_sources import InTreeDisk, InTreeDiskSources
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement

MIGRATED_PLUGINS_ANNOTATION = "storage.alpha.kubernetes.io/migrated-plugins"


class CSIMigration(NamedTuple):
    field: str
    plugin: str
    driver: str
    zone_key: str | None = None


_MIGRATIONS = (
    CSIMigration(
        "aws_elastic_block_store", "kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"
    ),
    CSIMigration("gce_persistent_disk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone"),
    CSIMigration(
        "cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone"
    ),
    CSIMigration("azure_disk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    CSIMigration("portworx_volume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)


def find_migrated_disk(sources: InTreeDiskSources) -> tuple[CSIMigration, InTreeDisk] | None:
    for migration in _MIGRATIONS:
        if disk := getattr(sources, migration.field):
            return migration, disk
    return None


def csi_driver_of(provisioner: str) -> str:
    return next((migration.driver for migration in _MIGRATIONS if migration.plugin == provisioner), provisioner)


def translate_volume_affinity(volume: PersistentVolume, zone_key: str) -> NodeSelector | None:
    """The volume's node affinity with its zone, from the affinity or else from its labels, under the driver's key."""
    required, labels = volume.spec.node_affinity.required, volume.metadata.labels
    terms = required.node_selector_terms if required else ()
    keys = {requirement.key for term in terms for requirement in term.match_expressions}
    zone = next((key for known in (keys, labels) for key in (ZONE_LABEL, BETA_ZONE_LABEL) if key in known), None)
    if zone is None:
        return required
    renamed = {zone: zone_key, BETA_REGION_LABEL: REGION_LABEL if zone == BETA_ZONE_LABEL else BETA_REGION_LABEL}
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
