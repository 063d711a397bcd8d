"""Moves on a node: a label, or the end of a cordon."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from unpend.catalog.platforms import is_editable_node
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.fixes.moves.move import Move, StuckPod
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.nodes import CORDON_TAINT, Node
from unpend.model.objects.workloads import DaemonSet
from unpend.model.patches import make_remove_operation, make_set_operation, to_json_pointer
from unpend.model.selectors import Requirement
from unpend.scheduling import blockers as b

# Labels that state a fact about the machine, which setting them would not make true.
_FACTS = (
    "kubernetes.io/",
    "k8s.io/",
    "gpu",
    "accelerator",
    "nvidia",
    "karpenter",
    "amazonaws.com/",
    "google.com/",
    "azure.com/",
)
MACHINE_CONFIG_STATE_ANNOTATION = "machineconfiguration.openshift.io/state"
_MAINTENANCE = ("drain", "reboot", "delete", "terminat", "upgrad", "disrupt", "maintenance", "scale-down", "to-be-")


def suggest_node_label(impasse: StuckPod, group: BlockedNodes, blocker: b.NodeAffinityMismatch) -> Iterator[Move]:
    wanted, cluster = blocker.wanted, impasse.cluster
    if not isinstance(wanted, Requirement) or not (pair := find_settable_label(cluster, wanted)):
        return
    unlabelled = group.nodes & ~cluster.nodes.by_label(wanted.key).nodes_with_domain
    if not unlabelled:
        return
    node, value = (
        cluster.nodes[group.closest_node if unlabelled >> group.closest_node & 1 else next(positions_in(unlabelled))],
        pair[1],
    )
    if not is_editable_node(node):
        return
    patch = [make_set_operation(to_document(node), ("metadata", "labels", wanted.key), value)]
    effects = (f"Check that {node.name} is what the label says. A node that replaces it will not have the label.",)
    title = f"label node {node.name} with {wanted.key}={value}"
    yield Move(
        ("label", node.name, wanted.key),
        title,
        "medium",
        5.5,
        effects,
        changes_before=[Change("patch", reference_to(node), patch)],
    )


def find_settable_label(cluster: Cluster, wanted: Requirement) -> tuple[str, str] | None:
    """The label that would meet it, if one may be set."""
    fact = any(sign in wanted.key for sign in _FACTS) and not wanted.key.startswith("node-role.kubernetes.io/worker")
    if (
        wanted.operator not in ("In", "Exists")
        or wanted.key == "metadata.name"
        or fact
        or _steers_others(cluster, wanted.key)
    ):
        return None
    return wanted.key, wanted.values[0] if wanted.values else "true"


def _steers_others(cluster: Cluster, key: str) -> bool:
    """A new label could bring a DaemonSet's pod to the node, or drive one from it."""
    return any(msgspec.json.encode(key) in bytes(one.spec.template) for one in cluster.all(DaemonSet))


def suggest_uncordon(impasse: StuckPod, group: BlockedNodes) -> Iterator[Move]:
    cluster = impasse.cluster
    calm = (
        node
        for node in (group.closest_node, *islice(positions_in(group.nodes), 20))
        if not _is_on_its_way_out(cluster, node)
    )
    if (position := next(calm, None)) is None:
        return
    node = cluster.nodes[position]
    patch = (
        [make_set_operation(to_document(node), ("spec", "unschedulable"), value=False)]
        if node.spec.unschedulable
        else []
    )
    if not patch or not is_editable_node(node):
        return
    if CORDON_TAINT in node.spec.taints:
        at = ("spec", "taints", node.spec.taints.index(CORDON_TAINT))
        patch += [
            {"op": "test", "path": to_json_pointer((*at, "key")), "value": CORDON_TAINT.key},
            make_remove_operation(at),
        ]
    effects = (f"Ask whoever cordoned {node.name} first: any pod may then be placed there.",)
    change = Change("patch", reference_to(node), patch)
    yield Move(("uncordon", node.name), f"uncordon node {node.name}", "medium", 2.5, effects, changes_before=[change])


def indicates_maintenance(mark: str) -> bool:
    return "disabled" not in mark and "do-not" not in mark and any(sign in mark.lower() for sign in _MAINTENANCE)


def _is_on_its_way_out(cluster: Cluster, position: int) -> bool:
    node: Node = cluster.nodes[position]
    marks = [*(taint.key for taint in node.spec.taints), *node.metadata.annotations, *node.metadata.labels]
    marks += [event.reason for event in cluster.events_of(node)]
    updating = node.metadata.annotations.get(MACHINE_CONFIG_STATE_ANNOTATION) == "Working"
    marked = any(map(indicates_maintenance, marks))
    draining = any(pod.is_terminating for pod in cluster.assigned_pods.on_node(position))
    return bool(node.metadata.deletion_timestamp) or updating or marked or draining
