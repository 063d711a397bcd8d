"""Taints that report a node's state. The answer to one is to repair the node, never to tolerate it."""

from typing import NamedTuple

from unpend.diagnosis.findings import SharedCause
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import listing, quoted
from unpend.model.cluster import Cluster
from unpend.model.meta import find_condition
from unpend.model.node_sets import NodeSet, first, set_of
from unpend.model.nodes import CORDON, ZONE, Node
from unpend.scheduling.blockers import Blocker, Cordoned, NotReady, Tainted, ToleratedBriefly, UnderPressure


class Ailment(NamedTuple):
    # Follows "is" or "are".
    state: str
    remedy: str = ""
    condition: str = ""


_NETWORK_REMEDY = "Install or repair the network plugin (CNI): its pods, usually in kube-system, must run first."
_REMOVAL = Ailment("being removed by the autoscaler")
_CORDONED = Ailment("cordoned", "Find out who cordoned it: it may be under maintenance, or about to be removed.")
_AILMENTS = {
    "node.kubernetes.io/not-ready": Ailment("not ready", "Check its kubelet and container runtime.", "Ready"),
    "node.kubernetes.io/unreachable": Ailment(
        "unreachable", "Check that the machine is up and that its kubelet can reach the API server.", "Ready"
    ),
    "node.kubernetes.io/memory-pressure": Ailment("under memory pressure", "Free memory on it.", "MemoryPressure"),
    "node.kubernetes.io/disk-pressure": Ailment("under disk pressure", "Free or add disk space on it.", "DiskPressure"),
    "node.kubernetes.io/pid-pressure": Ailment("short of process IDs", "Find what forks on it.", "PIDPressure"),
    "node.kubernetes.io/network-unavailable": Ailment("without a pod network", _NETWORK_REMEDY, "NetworkUnavailable"),
    "node.cilium.io/agent-not-ready": Ailment("waiting for the Cilium agent", _NETWORK_REMEDY),
    "node.cloudprovider.kubernetes.io/uninitialized": Ailment(
        "not initialized by the cloud provider", "Install or repair the cloud controller manager."
    ),
    "node.cloudprovider.kubernetes.io/shutdown": Ailment("shut down", "Start the machine."),
    "node.kubernetes.io/out-of-service": Ailment("out of service"),
    "ToBeDeletedByClusterAutoscaler": _REMOVAL,
    "karpenter.sh/disrupted": _REMOVAL,
    CORDON.key: _CORDONED,
}
# Many providers and add-ons have a taint of their own for a node that is still being set up.
_STARTING = Ailment("still being set up", "The taint goes when that is done: check the controller that owns it.")
_STARTING_SIGNS = ("uninitialized", "not-ready", "readiness.k8s.io/", "startup-taint", "karpenter.sh/unregistered")


def _ailment_behind(key: str) -> Ailment | None:
    return _AILMENTS.get(key) or (_STARTING if any(sign in key for sign in _STARTING_SIGNS) else None)


def ailment_of(blocker: Blocker) -> Ailment | None:
    if isinstance(blocker, Cordoned):
        return _CORDONED
    if isinstance(blocker, (NotReady, UnderPressure)):
        condition = blocker.condition if isinstance(blocker, UnderPressure) else "Ready"
        return next(ailment for ailment in _AILMENTS.values() if ailment.condition == condition)
    return _ailment_behind(blocker.taint.key) if isinstance(blocker, (Tainted, ToleratedBriefly)) else None


def _condition_message(node: Node, ailment: Ailment) -> str:
    condition = find_condition(node.status.conditions, ailment.condition)
    healthy = "True" if ailment.condition == "Ready" else "False"
    return quoted(condition.message or condition.reason) if condition and condition.status != healthy else ""


def _lacks_network(node: Node, ailment: Ailment) -> bool:
    return any(sign in _condition_message(node, ailment) for sign in ("NetworkPluginNotReady", "NetworkReady=false"))


def state_of(node: Node, ailment: Ailment) -> str:
    because = " because its network plugin (CNI) is not working" if _lacks_network(node, ailment) else ""
    return f"is {ailment.state}{because}"


def advice(setting: Setting, node: Node, ailment: Ailment) -> str:
    message = _condition_message(node, ailment)
    said = f', and reports "{message}"' if message else ""
    remedy = _NETWORK_REMEDY if _lacks_network(node, ailment) else ailment.remedy
    look = f"For more: {setting.kubectl('describe', 'node', node.name)}"
    return " ".join(filter(None, [f"Node {node.name} is {ailment.state}{said}.", remedy, look]))


def shared_cause(cluster: Cluster, ailment: Ailment) -> SharedCause:
    nodes, ailing = cluster.nodes, cluster.derived(_ailing, ailment)
    number = ailing.bit_count()
    if number == 1:
        return SharedCause(f"Node {nodes[first(ailing)].name} {state_of(nodes[first(ailing)], ailment)}.")
    zones = [zone for zone, within in nodes.by_label(ZONE).domains.items() if not within & ~ailing]
    names = listing(nodes.names(ailing, 3), total=number)
    whole = "that is every node" if ailing == nodes.all else f"that is all of zone {listing(zones)}" if zones else ""
    return SharedCause(f"{number} nodes are {ailment.state} ({names}){': ' + whole if whole else ''}.")


def _ailing(cluster: Cluster, ailment: Ailment) -> NodeSet:
    nodes = cluster.nodes
    tainted = set_of(
        i for i, node in enumerate(nodes) if any(_ailment_behind(t.key) == ailment for t in node.spec.taints)
    )
    return tainted | (nodes.cordoned if ailment == _CORDONED else 0)
