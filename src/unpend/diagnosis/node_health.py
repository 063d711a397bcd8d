"""Taints that report a node's state. The answer to one is to repair the node, never to tolerate it."""

from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position, to_node_set
from unpend.diagnosis.findings import SharedCause
from unpend.diagnosis.setting import Setting
from unpend.model.meta import find_condition
from unpend.model.objects.nodes import CORDON_TAINT, ZONE_LABEL, Node
from unpend.scheduling.blockers import (
    Blocker,
    Cordoned,
    NodeNotReady,
    NodeUnderPressure,
    TolerationExpires,
    UntoleratedTaint,
)
from unpend.text.english import format_list, format_quote


class NodeProblem(NamedTuple):
    # Follows "is" or "are".
    state: str
    advice: str = ""
    condition_type: str = ""


_NETWORK_REMEDY = "Install or repair the network plugin (CNI): its pods, usually in kube-system, must run first."
_REMOVAL = NodeProblem("being removed by the autoscaler")
_CORDONED = NodeProblem("cordoned", "Find out who cordoned it: it may be under maintenance, or about to be removed.")
_AILMENTS = {
    "node.kubernetes.io/not-ready": NodeProblem("not ready", "Check its kubelet and container runtime.", "Ready"),
    "node.kubernetes.io/unreachable": NodeProblem(
        "unreachable", "Check that the machine is up and that its kubelet can reach the API server.", "Ready"
    ),
    "node.kubernetes.io/memory-pressure": NodeProblem("under memory pressure", "Free memory on it.", "MemoryPressure"),
    "node.kubernetes.io/disk-pressure": NodeProblem(
        "under disk pressure", "Free or add disk space on it.", "DiskPressure"
    ),
    "node.kubernetes.io/pid-pressure": NodeProblem("short of process IDs", "Find what forks on it.", "PIDPressure"),
    "node.kubernetes.io/network-unavailable": NodeProblem(
        "without a pod network", _NETWORK_REMEDY, "NetworkUnavailable"
    ),
    "node.cilium.io/agent-not-ready": NodeProblem("waiting for the Cilium agent", _NETWORK_REMEDY),
    "node.cloudprovider.kubernetes.io/uninitialized": NodeProblem(
        "not initialized by the cloud provider", "Install or repair the cloud controller manager."
    ),
    "node.cloudprovider.kubernetes.io/shutdown": NodeProblem("shut down", "Start the machine."),
    "node.kubernetes.io/out-of-service": NodeProblem("out of service"),
    "ToBeDeletedByClusterAutoscaler": _REMOVAL,
    "karpenter.sh/disrupted": _REMOVAL,
    CORDON_TAINT.key: _CORDONED,
}
# Many providers and add-ons have a taint of their own for a node that is still being set up.
_STARTING = NodeProblem("still being set up", "The taint goes when that is done: check the controller that owns it.")
_STARTING_SIGNS = ("uninitialized", "not-ready", "readiness.k8s.io/", "startup-taint", "karpenter.sh/unregistered")


def _ailment_behind(key: str) -> NodeProblem | None:
    return _AILMENTS.get(key) or (_STARTING if any(sign in key for sign in _STARTING_SIGNS) else None)


def node_problem_of(blocker: Blocker) -> NodeProblem | None:
    if isinstance(blocker, Cordoned):
        return _CORDONED
    if isinstance(blocker, (NodeNotReady, NodeUnderPressure)):
        condition = blocker.condition if isinstance(blocker, NodeUnderPressure) else "Ready"
        return next(ailment for ailment in _AILMENTS.values() if ailment.condition_type == condition)
    return _ailment_behind(blocker.taint.key) if isinstance(blocker, (UntoleratedTaint, TolerationExpires)) else None


def _condition_message(node: Node, ailment: NodeProblem) -> str:
    condition = find_condition(node.status.conditions, ailment.condition_type)
    healthy = "True" if ailment.condition_type == "Ready" else "False"
    return format_quote(condition.message or condition.reason) if condition and condition.status != healthy else ""


def _lacks_network(node: Node, ailment: NodeProblem) -> bool:
    return any(sign in _condition_message(node, ailment) for sign in ("NetworkPluginNotReady", "NetworkReady=false"))


def describe_node_problem(node: Node, ailment: NodeProblem) -> str:
    because = " because its network plugin (CNI) is not working" if _lacks_network(node, ailment) else ""
    return f"is {ailment.state}{because}"


def advise_on_node_problem(setting: Setting, node: Node, ailment: NodeProblem) -> str:
    message = _condition_message(node, ailment)
    said = f', and reports "{message}"' if message else ""
    remedy = _NETWORK_REMEDY if _lacks_network(node, ailment) else ailment.advice
    look = f"For more: {setting.kubectl('describe', 'node', node.name)}"
    return " ".join(filter(None, [f"Node {node.name} is {ailment.state}{said}.", remedy, look]))


def summarize_node_problem(cluster: Cluster, ailment: NodeProblem) -> SharedCause:
    nodes, ailing = cluster.nodes, cluster.cached(_ailing, ailment)
    number = ailing.bit_count()
    if number == 1:
        return SharedCause(
            f"Node {nodes[first_position(ailing)].name} {describe_node_problem(nodes[first_position(ailing)], ailment)}."
        )
    zones = [zone for zone, within in nodes.by_label(ZONE_LABEL).domains.items() if not within & ~ailing]
    names = format_list(nodes.names_of(ailing, 3), total=number)
    whole = (
        "that is every node" if ailing == nodes.all else f"that is all of zone {format_list(zones)}" if zones else ""
    )
    return SharedCause(f"{number} nodes are {ailment.state} ({names}){': ' + whole if whole else ''}.")


def _ailing(cluster: Cluster, ailment: NodeProblem) -> NodeSet:
    nodes = cluster.nodes
    tainted = to_node_set(
        i for i, node in enumerate(nodes) if any(_ailment_behind(t.key) == ailment for t in node.spec.taints)
    )
    return tainted | (nodes.cordoned if ailment == _CORDONED else 0)
