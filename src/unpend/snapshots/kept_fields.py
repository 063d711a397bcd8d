"""The free text that unpend reads, and that a snapshot therefore keeps."""

from collections import defaultdict

from unpend.agents.operators import find_operators
from unpend.catalog.node_labels import MACHINE_SET_ANNOTATION
from unpend.delivery import managers
from unpend.fixes.moves import making_room, nodes
from unpend.model.csi_migration import MIGRATED_PLUGINS_ANNOTATION
from unpend.model.objects import storage
from unpend.model.objects.workloads import REVISION_ANNOTATION
from unpend.pools import cluster_autoscaler
from unpend.simulation.changes import POD_DELETION_COST_ANNOTATION
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION
from unpend.sources.helm import releases
from unpend.sources.operator_profiles import parse_config_map_value
from unpend.view import ClusterView

KEPT_ANNOTATIONS = frozenset(
    (
        *storage.STORAGE_ANNOTATIONS,
        *managers.MANAGER_METADATA_KEYS,
        *making_room.DO_NOT_EVICT_ANNOTATIONS,
        releases.RELEASE_NAMESPACE_ANNOTATION,
        nodes.MACHINE_CONFIG_STATE_ANNOTATION,
        POD_DELETION_COST_ANNOTATION,
        MACHINE_SET_ANNOTATION,
        MIGRATED_PLUGINS_ANNOTATION,
        MIRROR_POD_ANNOTATION,
        REVISION_ANNOTATION,
    )
)


def list_kept_flags(view: ClusterView) -> dict[str, set[str]]:
    """By the name of the program's image."""
    found: defaultdict[str, set[str]] = defaultdict(
        set, {cluster_autoscaler.AUTOSCALER_IMAGE: set(cluster_autoscaler.AUTOSCALER_FLAGS)}
    )
    for operator in find_operators(view.cluster, view.operator_profiles, parse_config_map_value):
        for image in operator.profile.images:
            found[image] |= {knob.flag for role in operator.profile.agents for knob in role.settings if knob.flag}
    return dict(found)


def list_kept_config_map_keys(view: ClusterView) -> set[tuple[str, str, str]]:
    """Namespace, ConfigMap and key."""
    found = {
        (operator.namespace, knob.config_map, knob.key)
        for operator in find_operators(view.cluster, view.operator_profiles, parse_config_map_value)
        for role in operator.profile.agents
        for knob in role.settings
    }
    if fleet := view.pools:
        found.add((*fleet.autoscaler.status_config_map, cluster_autoscaler.AUTOSCALER_STATUS_KEY))
    return found
