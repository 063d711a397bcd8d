"""In-tree volume types as the scheduler sees them: each is served by a CSI driver."""

from collections.abc import Container
from typing import NamedTuple

from unpend.model.objects.nodes import BETA_REGION_LABEL, BETA_ZONE_LABEL, REGION_LABEL, ZONE_LABEL
from unpend.model.objects.storage import PersistentVolume
from unpend.model.objects.volume_sources import InTreeDisk, InTreeDiskSources
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Requirements

MIGRATED_PLUGINS_ANNOTATION = "storage.alpha.kubernetes.io/migrated-plugins"


class CSIMigration(NamedTuple):
    """An in-tree plugin, and the CSI driver that serves its volumes."""

    # Its attribute in InTreeDiskSources.
    field: str
    plugin: str
    driver: str
    # The node label under which the driver keeps the zone.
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
    """The CSI driver behind a StorageClass's provisioner, which may be an in-tree plugin."""
    return next((migration.driver for migration in _MIGRATIONS if migration.plugin == provisioner), provisioner)


def translate_volume_affinity(volume: PersistentVolume, zone_key: str) -> NodeSelector | None:
    """Returns the volume's node affinity with its zone under the driver's key.

    The zone is taken from the affinity, or else from the volume's labels.
    """
    required = volume.spec.node_affinity.required
    terms = (required or NodeSelector()).node_selector_terms
    affinity_keys = {requirement.key for term in terms for requirement in term.match_expressions}
    zone_label = _find_zone_label(affinity_keys) or _find_zone_label(volume.metadata.labels)
    if zone_label is None:
        return required

    new_keys = {zone_label: zone_key}
    if zone_label == BETA_ZONE_LABEL:
        new_keys[BETA_REGION_LABEL] = REGION_LABEL
    from_labels: Requirements = ()
    if zone_label not in affinity_keys:
        zones = volume.metadata.labels[zone_label].split("__")
        from_labels = (Requirement(zone_key, "In", tuple(zones)),)

    translated_terms = []
    for term in terms or (NodeSelectorTerm(),):
        expressions = tuple(
            Requirement(new_keys.get(requirement.key, requirement.key), requirement.operator, requirement.values)
            for requirement in term.match_expressions
        )
        translated_terms.append(NodeSelectorTerm(expressions + from_labels, term.match_fields))
    return NodeSelector(tuple(translated_terms))


def _find_zone_label(keys: Container[str]) -> str | None:
    return next((label for label in (ZONE_LABEL, BETA_ZONE_LABEL) if label in keys), None)
