"""The annotations, flags and ConfigMap keys that unpend reads, and that a snapshot therefore keeps.

Code that reads another one must add it here, or a snapshot gets a different answer than its cluster.
"""

from collections import defaultdict

from unpend.agents.operators import find_operators
from unpend.catalog.admission import pod_security
from unpend.catalog.admission.plugins import OPENSHIFT_UID_RANGE_ANNOTATION, PLACEMENT_ANNOTATIONS
from unpend.catalog.node_labels import MACHINE_SET_ANNOTATION
from unpend.delivery import managers
from unpend.fixes.moves import making_room, nodes
from unpend.messages.parsing import parse_single_reason
from unpend.model.csi_migration import MIGRATED_PLUGINS_ANNOTATION
from unpend.model.meta import RELEASE_NAMESPACE_ANNOTATION
from unpend.model.objects import storage
from unpend.model.objects.autoscalers import VPA_UPDATES_ANNOTATION
from unpend.model.objects.events import Event
from unpend.model.objects.workloads import HELM_HOOK_ANNOTATION, RESTARTED_AT_ANNOTATION, REVISION_ANNOTATION
from unpend.pools import cluster_autoscaler
from unpend.simulation.changes import POD_DELETION_COST_ANNOTATION
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION
from unpend.sources.operator_profiles import parse_config_map_value
from unpend.view import ClusterView

KEPT_ANNOTATIONS = frozenset(
    (
        *storage.STORAGE_ANNOTATIONS,
        *managers.MANAGER_METADATA_KEYS,
        *making_room.DO_NOT_EVICT_ANNOTATIONS,
        *PLACEMENT_ANNOTATIONS,
        OPENSHIFT_UID_RANGE_ANNOTATION,
        RESTARTED_AT_ANNOTATION,
        VPA_UPDATES_ANNOTATION,
        RELEASE_NAMESPACE_ANNOTATION,
        nodes.MACHINE_CONFIG_STATE_ANNOTATION,
        POD_DELETION_COST_ANNOTATION,
        HELM_HOOK_ANNOTATION,
        MACHINE_SET_ANNOTATION,
        MIGRATED_PLUGINS_ANNOTATION,
        MIRROR_POD_ANNOTATION,
        REVISION_ANNOTATION,
    )
)
_KEPT_ANNOTATION_PREFIXES = (pod_security.APP_ARMOR_ANNOTATION_PREFIX, *pod_security.SECCOMP_ANNOTATION_PREFIXES)


def is_kept_annotation(key: str) -> bool:
    return key in KEPT_ANNOTATIONS or key.startswith(_KEPT_ANNOTATION_PREFIXES)


def list_kept_flags(view: ClusterView) -> dict[str, set[str]]:
    """Returns the flags of the cluster autoscaler and of the cluster's operators, by the name of their image."""
    flags_by_image: defaultdict[str, set[str]] = defaultdict(set)
    flags_by_image[cluster_autoscaler.AUTOSCALER_IMAGE].update(cluster_autoscaler.AUTOSCALER_FLAGS)
    for operator in find_operators(view.cluster, view.operator_profiles, parse_config_map_value):
        flags = {setting.flag for agent in operator.profile.agents for setting in agent.settings if setting.flag}
        for image in operator.profile.images:
            flags_by_image[image].update(flags)
    return dict(flags_by_image)


def list_kept_config_map_keys(view: ClusterView) -> set[tuple[str, str, str]]:
    """Returns the namespace, ConfigMap and key of the autoscaler's status and of each setting of an operator."""
    keys = {(*view.pools.autoscaler.status_config_map, cluster_autoscaler.AUTOSCALER_STATUS_KEY)}
    for operator in find_operators(view.cluster, view.operator_profiles, parse_config_map_value):
        for agent in operator.profile.agents:
            keys.update((operator.namespace, setting.config_map, setting.key) for setting in agent.settings)
    return keys


def list_missing_objects(view: ClusterView) -> dict[str, set[tuple[str, str]]]:
    """Returns, by namespace, the kind and name of each Secret or ConfigMap that the kubelet says a pod lacks."""
    cluster = view.cluster
    messages = {(event.subject.namespace, event.text) for event in cluster.all(Event) if event.type == "Warning"}
    for pod in cluster.pods:
        for status in pod.status.init_container_statuses + pod.status.container_statuses:
            if status.state.waiting:
                messages.add((pod.namespace, status.state.waiting.message))
    missing: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for namespace, text in messages:
        reason = parse_single_reason(text) if "not found" in text or "find key" in text else None
        if reason and reason.topic in ("missing-object", "missing-key") and {"kind", "name"} <= reason.facts.keys():
            missing[namespace].add((reason.facts["kind"].lower(), reason.facts["name"].rpartition("/")[2]))
    return dict(missing)
