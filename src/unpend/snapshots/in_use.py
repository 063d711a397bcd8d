"""The free text that unpend reads, and that a snapshot therefore keeps."""

from collections import defaultdict

from unpend.admission.kubelet import MIRROR
from unpend.delivery import helm_release, managers
from unpend.fixes.moves import making_room, nodes
from unpend.fixes.trials import DELETION_COST
from unpend.model import storage
from unpend.model.migration import MIGRATED_PLUGINS
from unpend.model.node_roles import MACHINE_SET
from unpend.model.workloads import REVISION
from unpend.pools import cluster_autoscaler
from unpend.questions.question import Scene

ANNOTATIONS = frozenset(
    (
        *storage.ANNOTATIONS,
        *managers.MARK_KEYS,
        *making_room.DO_NOT_MOVE,
        helm_release.RELEASE_NAMESPACE,
        nodes.MACHINE_STATE,
        DELETION_COST,
        MACHINE_SET,
        MIGRATED_PLUGINS,
        MIRROR,
        REVISION,
    )
)
# A fix may copy a StorageClass, but only one whose parameters are all known to be harmless.
CLASS_PARAMETERS = frozenset(
    (
        *("type", "fsType", "fstype", "csi.storage.k8s.io/fstype", "encrypted", "iops", "iopsPerGB", "throughput"),
        *("zone", "zones", "replication-type", "skuName", "skuname", "kind", "cachingmode", "storageaccounttype"),
        *("numberOfReplicas", "staleReplicaTimeout", "dataLocality"),
    )
)


def flags(scene: Scene) -> dict[str, set[str]]:
    """By the name of the program's image."""
    found: defaultdict[str, set[str]] = defaultdict(set, {cluster_autoscaler.IMAGE: set(cluster_autoscaler.FLAGS)})
    for operator in scene.operators:
        for image in operator.profile.images:
            found[image] |= {knob.flag for role in operator.profile.agents for knob in role.settings if knob.flag}
    return dict(found)


def config_keys(scene: Scene) -> set[tuple[str, str, str]]:
    """Namespace, ConfigMap and key."""
    found = {
        (operator.namespace, knob.config_map, knob.key)
        for operator in scene.operators
        for role in operator.profile.agents
        for knob in role.settings
    }
    if fleet := scene.setting.fleet:
        found.add((*fleet.autoscaler.status_place, cluster_autoscaler.STATUS_KEY))
    return found
