"""The move that tolerates a taint, and the taints that it must leave alone."""

from collections.abc import Iterator
from functools import partial

from unpend.catalog.platforms import managed_platform_of_taint
from unpend.cluster.node_sets import NodeSet, union
from unpend.diagnosis import typos
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.node_health import node_problem_of
from unpend.fixes.moves.move import Impact, Move, StuckPod
from unpend.fixes.moves.node_selectors import HARDWARE_WORDS, guess_intended_requirement
from unpend.model.fixes import Risk
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, Taint
from unpend.model.objects.pods import Pod
from unpend.model.patches import FieldPath, PatchOperation, make_append_operation
from unpend.model.requests import compute_requests, is_extended_resource
from unpend.scheduling import blockers
from unpend.scheduling.node_selection import find_nodes_selected_by
from unpend.simulation.controllers.fix_target import RawObject
from unpend.text.english import format_count

# For a pod that shows that it is meant for the tainted nodes, and for any other pod.
_INTENDED_TOLERATION_COST = 1
_OTHER_TOLERATION_COST = 3.5

SYSTEM_NODE_TAINT_KEYS = (*CONTROL_PLANE_KEYS, "CriticalAddonsOnly", "node-role.kubernetes.io/etcd")
# Parts of the keys of taints that go by themselves once the node is well, and of those that announce its end.
_HEALTH_TAINT_WORDS = ("node.kubernetes.io/", "node.cloudprovider.")
_REMOVAL_TAINT_WORDS = (
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "weave.works/kured",
)
# A taint with one of these marks nodes on which an ordinary pod would not work.
_OTHER_PLATFORM_WORDS = ("windows", "kubernetes.io/arch", "arm64", "virtual-kubelet")


def is_node_health_blocker(blocker: blockers.Blocker) -> bool:
    """Whether it reports the node's health or its removal, and so must never be tolerated."""
    if node_problem_of(blocker):
        return True
    if not isinstance(blocker, blockers.UntoleratedTaint):
        return False
    return any(word in blocker.taint.key for word in _HEALTH_TAINT_WORDS + _REMOVAL_TAINT_WORDS)


def suggest_toleration(stuck: StuckPod, group: BlockedNodes, blocker: blockers.UntoleratedTaint) -> Iterator[Move]:
    if is_node_health_blocker(blocker):
        return
    taint = blocker.taint
    platform = managed_platform_of_taint(taint.key, taint.value)
    if platform and platform.admits_pods_itself:
        return
    taint_groups = stuck.cluster.nodes.group_by_untolerated_taints(stuck.pod.spec.tolerations)
    tainted_nodes = union(nodes for nodes, taints in taint_groups if taint in taints)
    is_intended = _is_meant_for_tainted_nodes(stuck, group, taint, tainted_nodes)
    if not is_intended and _mentions_any(taint, _OTHER_PLATFORM_WORDS):
        return
    risk, side_effect = _assess_risk(stuck.pod, taint, tainted_nodes.bit_count(), is_intended=is_intended)
    yield Move(
        key=("toleration", taint),
        title=f"tolerate the taint {taint}",
        risk=risk,
        cost=_INTENDED_TOLERATION_COST if is_intended else _OTHER_TOLERATION_COST,
        impact=Impact.CORRECTION if is_intended else _assess_unintended_impact(stuck, taint, tainted_nodes),
        side_effects=(side_effect,),
        build_patch=partial(build_toleration_patch, taint),
        adds_toleration=True,
        opens_nodes=True,
    )


def _is_meant_for_tainted_nodes(stuck: StuckPod, group: BlockedNodes, taint: Taint, tainted_nodes: NodeSet) -> bool:
    """Whether the pod selects only those nodes, requests the device that they have, or almost tolerates the taint."""
    selected_nodes = _find_intended_nodes(stuck, group)
    if selected_nodes != stuck.cluster.nodes.all and not selected_nodes & ~tainted_nodes:
        return True
    devices = [resource for resource in compute_requests(stuck.pod) if is_extended_resource(resource)]
    if devices and _mentions_any(taint, (*devices, *HARDWARE_WORDS)):
        return True
    return any(typos.explain_toleration_typos(stuck.pod, taint))


def _find_intended_nodes(stuck: StuckPod, group: BlockedNodes) -> NodeSet:
    """Finds the nodes that the pod asks for, once any typos in its selector are corrected."""
    nodes = stuck.cluster.nodes
    mismatches = [blocker for blocker in group.blockers if isinstance(blocker, blockers.NodeAffinityMismatch)]
    guesses = (guess_intended_requirement(nodes, mismatch) for mismatch in mismatches)
    corrected = [guess for guess in guesses if guess]
    if corrected:
        return nodes.match_requirements(corrected)
    return find_nodes_selected_by(stuck.pod, nodes)


def _mentions_any(taint: Taint, words: tuple[str, ...]) -> bool:
    text = str(taint).lower()
    return any(word in text for word in words)


def _assess_unintended_impact(stuck: StuckPod, taint: Taint, tainted_nodes: NodeSet) -> Impact:
    """A taint promises its nodes to some workloads. To tolerate it is free only if this one may be among them."""
    nodes, pod = stuck.cluster.nodes, stuck.pod
    own_nodes = union(nodes.named(replica.spec.node_name) for replica in stuck.target.pods)
    names = (pod.namespace, stuck.target.subject.name, *pod.metadata.labels.values())
    is_named = (taint.value if taint.value not in ("", "true") else taint.key) in names
    if is_named or tainted_nodes == nodes.all or own_nodes & tainted_nodes:
        return Impact.FREE
    return Impact.WEAKENS_GUARANTEE


def _assess_risk(pod: Pod, taint: Taint, node_count: int, *, is_intended: bool) -> tuple[Risk, str]:
    """Returns the risk of the toleration, and the side effect that explains it."""
    belongs_on_system_nodes = is_intended and pod.namespace == "kube-system"
    if taint.key in SYSTEM_NODE_TAINT_KEYS and not belongs_on_system_nodes:
        return "high", "It may then run on control plane or system nodes, and compete with what they must run."
    risk: Risk = "low" if is_intended else "medium"
    nodes = "node" if node_count == 1 else format_count(node_count, "node")
    return risk, f"It may then run on the {nodes} that this taint sets aside."


def build_toleration_patch(taint: Taint, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    """Appends the narrowest toleration that matches the taint."""
    if taint.value:
        toleration = {"key": taint.key, "operator": "Equal", "value": taint.value, "effect": taint.effect}
    else:
        toleration = {"key": taint.key, "operator": "Exists", "effect": taint.effect}
    return [make_append_operation(document, (*spec_path, "tolerations"), toleration)]
