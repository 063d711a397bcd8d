"""Moves on a node: a label, or the end of a cordon."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from unpend.diagnosis.grouping import Group
from unpend.fixes.moves.move import Impasse, Move
from unpend.model.changes import Change, reference
from unpend.model.cluster import Cluster
from unpend.model.documents import document_of
from unpend.model.node_sets import members
from unpend.model.nodes import CORDON, Node
from unpend.model.patches import pointer, removing, setting
from unpend.model.platforms import is_editable
from unpend.model.selectors import Requirement
from unpend.model.workloads import DaemonSet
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
MACHINE_STATE = "machineconfiguration.openshift.io/state"
_MAINTENANCE = ("drain", "reboot", "delete", "terminat", "upgrad", "disrupt", "maintenance", "scale-down", "to-be-")


def label(impasse: Impasse, group: Group, blocker: b.Unselected) -> Iterator[Move]:
    wanted, cluster = blocker.wanted, impasse.cluster
    if not isinstance(wanted, Requirement) or not (pair := label_for(cluster, wanted)):
        return
    unlabelled = group.nodes & ~cluster.nodes.by_label(wanted.key).covered
    if not unlabelled:
        return
    node, value = (
        cluster.nodes[group.nearest if unlabelled >> group.nearest & 1 else next(members(unlabelled))],
        pair[1],
    )
    if not is_editable(node):
        return
    patch = [setting(document_of(node), ("metadata", "labels", wanted.key), value)]
    effects = (f"Check that {node.name} is what the label says. A node that replaces it will not have the label.",)
    title = f"label node {node.name} with {wanted.key}={value}"
    yield Move(
        ("label", node.name, wanted.key),
        title,
        "medium",
        5.5,
        effects,
        before=[Change("patch", reference(node), patch)],
    )


def label_for(cluster: Cluster, wanted: Requirement) -> tuple[str, str] | None:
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


def uncordon(impasse: Impasse, group: Group) -> Iterator[Move]:
    cluster = impasse.cluster
    calm = (
        node for node in (group.nearest, *islice(members(group.nodes), 20)) if not _is_on_its_way_out(cluster, node)
    )
    if (position := next(calm, None)) is None:
        return
    node = cluster.nodes[position]
    patch = [setting(document_of(node), ("spec", "unschedulable"), value=False)] if node.spec.unschedulable else []
    if not patch or not is_editable(node):
        return
    if CORDON in node.spec.taints:
        at = ("spec", "taints", node.spec.taints.index(CORDON))
        patch += [{"op": "test", "path": pointer((*at, "key")), "value": CORDON.key}, removing(at)]
    effects = (f"Ask whoever cordoned {node.name} first: any pod may then be placed there.",)
    change = Change("patch", reference(node), patch)
    yield Move(("uncordon", node.name), f"uncordon node {node.name}", "medium", 2.5, effects, before=[change])


def is_maintenance_mark(mark: str) -> bool:
    return "disabled" not in mark and "do-not" not in mark and any(sign in mark.lower() for sign in _MAINTENANCE)


def _is_on_its_way_out(cluster: Cluster, position: int) -> bool:
    node: Node = cluster.nodes[position]
    marks = [*(taint.key for taint in node.spec.taints), *node.metadata.annotations, *node.metadata.labels]
    marks += [event.reason for event in cluster.events(node)]
    updating = node.metadata.annotations.get(MACHINE_STATE) == "Working"
    marked = any(map(is_maintenance_mark, marks))
    draining = any(pod.terminating for pod in cluster.residents.on(position))
    return bool(node.metadata.deletion_timestamp) or updating or marked or draining
