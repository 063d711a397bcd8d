"""The DaemonSet controller: which nodes get a pod, and what it adds to each."""

from msgspec.structs import replace

from unpend.cluster.node_sets import NodeIndex, NodeSet, union
from unpend.model.objects.nodes import Toleration
from unpend.model.objects.pods import NodeAffinity, Pod
from unpend.model.objects.workloads import PodController
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from unpend.scheduling.node_selection import find_nodes_selected_by

_TOLERATED = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}


def _tolerations(pod: Pod) -> tuple[Toleration, ...]:
    added = _TOLERATED | ({"network-unavailable": "NoSchedule"} if pod.spec.host_network else {})
    own = [Toleration(f"node.kubernetes.io/{name}", "Exists", "", effect) for name, effect in added.items()]
    # Each takes the place of one that differs only in its time limit.
    kept = (
        replace(one, toleration_seconds=None) if replace(one, toleration_seconds=None) in own else one
        for one in pod.spec.tolerations
    )
    return tuple(dict.fromkeys((*kept, *own)))


def with_daemon_tolerations(pod: Pod) -> Pod:
    return Pod(pod.metadata, spec=replace(pod.spec, tolerations=_tolerations(pod)))


def find_selected_nodes(pod: Pod, nodes: NodeIndex) -> NodeSet:
    """The nodes that the template's own selectors allow."""
    return find_nodes_selected_by(pod, nodes) & (nodes.named(pod.spec.node_name) if pod.spec.node_name else nodes.all)


def find_daemon_nodes(pod: Pod, nodes: NodeIndex) -> NodeSet:
    """For the pod of its template. Resources and ports play no part."""
    return find_selected_nodes(pod, nodes) & ~union(
        tainted for tainted, _ in nodes.group_by_untolerated_taints(_tolerations(pod))
    )


def build_daemon_pod(pod: Pod, node: str) -> Pod:
    pin = NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))
    affinity = replace(pod.spec.affinity, node_affinity=NodeAffinity(pin))
    return Pod(pod.metadata, spec=replace(pod.spec, affinity=affinity, tolerations=_tolerations(pod)))


def has_max_surge(workload: PodController) -> bool:
    update = workload.spec.update_strategy.rolling_update
    return bool(update and str(update.max_surge or 0).rstrip("%") != "0")
