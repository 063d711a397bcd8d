"""Moves on a single node: give it a label, or uncordon it."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from unpend.catalog.platforms import is_editable_node
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import first_position, positions_in
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.fixes.moves.move import Impact, Move, StuckPod
from unpend.fixes.moves.node_selectors import HARDWARE_WORDS, guess_intended_requirement
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.nodes import CORDON_TAINT, Node, Taint
from unpend.model.objects.workloads import DaemonSet
from unpend.model.patches import PatchOperation, make_remove_operation, make_set_operation, to_json_pointer
from unpend.model.selectors import Requirement
from unpend.scheduling import blockers

_UNCORDON_COST = 2.5
_LABEL_NODE_COST = 5.5

_MAX_CORDONED_NODES_TO_CHECK = 20

# A label with one of these in its key states a fact about the machine, which setting the label would not make true.
_MACHINE_FACT_WORDS = (
    "kubernetes.io/",
    "k8s.io/",
    *HARDWARE_WORDS,
    "karpenter",
    "amazonaws.com/",
    "google.com/",
    "azure.com/",
)
_WORKER_ROLE_LABEL = "node-role.kubernetes.io/worker"
# OpenShift sets it to "Working" while it updates a node.
MACHINE_CONFIG_STATE_ANNOTATION = "machineconfiguration.openshift.io/state"
_MAINTENANCE_WORDS = (
    "drain",
    "reboot",
    "delete",
    "terminat",
    "upgrad",
    "disrupt",
    "maintenance",
    "scale-down",
    "to-be-",
)


def suggest_node_label(stuck: StuckPod, group: BlockedNodes, blocker: blockers.NodeAffinityMismatch) -> Iterator[Move]:
    """Labels one of the group's nodes. A label that a node has already is never overwritten."""
    if not isinstance(blocker.wanted, Requirement):
        return
    if guess_intended_requirement(stuck.cluster.nodes, blocker):
        # The selector is misspelt, and no node should carry the misspelling.
        return
    label = find_settable_label(stuck.cluster, blocker.wanted)
    if label is None:
        return
    key, value = label
    nodes = stuck.cluster.nodes
    unlabelled = group.nodes & ~nodes.by_label(key).nodes_with_domain
    if not unlabelled:
        return
    is_closest_unlabelled = unlabelled >> group.closest_node & 1
    node = nodes[group.closest_node if is_closest_unlabelled else first_position(unlabelled)]
    if not is_editable_node(node):
        return
    patch = [make_set_operation(to_document(node), ("metadata", "labels", key), value)]
    yield Move(
        key=("node label", node.name, key),
        title=f"label node {node.name} with {key}={value}",
        risk="medium",
        cost=_LABEL_NODE_COST,
        impact=Impact.WEAKENS_GUARANTEE if _marks_other_nodes(stuck, blocker.wanted) else Impact.FREE,
        side_effects=(
            f"Check that {node.name} is what the label says. A node that replaces it will not have the label.",
        ),
        changes_before=[Change("patch", reference_to(node), patch)],
        opens_nodes=True,
    )


def _marks_other_nodes(stuck: StuckPod, wanted: Requirement) -> bool:
    """Whether some nodes, or a pool's new ones, have the label. It then marks a real difference from the others."""
    if stuck.target.cluster.nodes.match_requirement(wanted):
        return True
    labels_of_pools = (pool.spec.labels for pool in stuck.view.pools.real_pools)
    return any(wanted.key in labels and wanted.accepts(labels[wanted.key]) for labels in labels_of_pools)


def find_settable_label(cluster: Cluster, wanted: Requirement) -> tuple[str, str] | None:
    """Returns the key and value of a label that meets the requirement, if a fix may set such a label."""
    if wanted.operator not in ("In", "Exists") or wanted.key == "metadata.name":
        return None
    if _states_machine_fact(wanted.key) or _is_used_by_daemon_set(cluster, wanted.key):
        return None
    value = wanted.values[0] if wanted.values else "true"
    return wanted.key, value


def _states_machine_fact(label_key: str) -> bool:
    return any(word in label_key for word in _MACHINE_FACT_WORDS) and not label_key.startswith(_WORKER_ROLE_LABEL)


def _is_used_by_daemon_set(cluster: Cluster, label_key: str) -> bool:
    """Whether setting the label could bring a DaemonSet's pod to the node, or drive one from it."""
    quoted_key = msgspec.json.encode(label_key)
    return any(quoted_key in bytes(daemon_set.spec.template) for daemon_set in cluster.all(DaemonSet))


def suggest_uncordon(stuck: StuckPod, group: BlockedNodes, _blocker: blockers.Cordoned) -> Iterator[Move]:
    node = _find_node_not_in_maintenance(stuck.cluster, group)
    if node is None or not node.spec.unschedulable or not is_editable_node(node):
        return
    patch = [make_set_operation(to_document(node), ("spec", "unschedulable"), value=False)]
    if CORDON_TAINT in node.spec.taints:
        patch += build_taint_removal(CORDON_TAINT, node.spec.taints.index(CORDON_TAINT))
    yield Move(
        key=("cordon", node.name),
        title=f"uncordon node {node.name}",
        risk="medium",
        cost=_UNCORDON_COST,
        impact=Impact.FREE,
        side_effects=(f"Ask whoever cordoned {node.name} first: any pod may then be placed there.",),
        changes_before=[Change("patch", reference_to(node), patch)],
        opens_nodes=True,
    )


def build_taint_removal(taint: Taint, index: int) -> list[PatchOperation]:
    """Removes a node's taint by its index, after a test that this taint is still the one at that index."""
    path = ("spec", "taints", index)
    return [{"op": "test", "path": to_json_pointer((*path, "key")), "value": taint.key}, make_remove_operation(path)]


def _find_node_not_in_maintenance(cluster: Cluster, group: BlockedNodes) -> Node | None:
    for position in (group.closest_node, *islice(positions_in(group.nodes), _MAX_CORDONED_NODES_TO_CHECK)):
        if not _is_in_maintenance(cluster, position):
            return cluster.nodes[position]
    return None


def _is_in_maintenance(cluster: Cluster, position: int) -> bool:
    """Whether anything shows that the node is being drained, updated or removed."""
    node = cluster.nodes[position]
    if node.metadata.deletion_timestamp or node.metadata.annotations.get(MACHINE_CONFIG_STATE_ANNOTATION) == "Working":
        return True
    taint_keys = [taint.key for taint in node.spec.taints]
    event_reasons = [event.reason for event in cluster.events_of(node)]
    if any(
        map(indicates_maintenance, [*taint_keys, *node.metadata.annotations, *node.metadata.labels, *event_reasons])
    ):
        return True
    return any(pod.is_terminating for pod in cluster.assigned_pods.on_node(position))


def indicates_maintenance(mark: str) -> bool:
    """Whether the key of a taint, label or annotation, or an event's reason, says that a node is in maintenance."""
    forbids_maintenance = "disabled" in mark or "do-not" in mark
    return not forbids_maintenance and any(word in mark.lower() for word in _MAINTENANCE_WORDS)
