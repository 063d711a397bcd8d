"""How many new nodes some waiting pods would fill."""

from collections.abc import Iterable, Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.model.quantities import to_scheduler_units
from unpend.model.requests import compute_requests
from unpend.pools import node_templates
from unpend.simulation.controllers import daemon_sets
from unpend.simulation.new_nodes import list_daemon_and_static_pods


def compute_free_on_new_node(cluster: Cluster, node: Node) -> dict[str, int]:
    """What a new node has left once its DaemonSets have landed."""
    return cluster.cached(_room_on, node)


def _room_on(cluster: Cluster, node: Node) -> dict[str, int]:
    others = [pod for _, pod in list_daemon_and_static_pods(cluster, [node])]
    return {
        name: to_scheduler_units(name, has) - node_templates.sum_requests(others, name)
        for name, has in node.status.allocatable.items()
    }


def can_fit_pod(room: dict[str, int], pod: Pod) -> bool:
    return all(needed <= room.get(name, 0) for name, needed in compute_requests(pod).items())


def filter_pods_that_fit(cluster: Cluster, node: Node, pods: Iterable[Pod]) -> list[Pod]:
    """By labels, taints and size alone, which is far quicker than asking the engine."""
    index, room = NodeIndex([node]), compute_free_on_new_node(cluster, node)
    return [pod for pod in pods if can_fit_pod(room, pod) and daemon_sets.find_daemon_nodes(pod, index)]


def pack_first_fit(room: dict[str, int], pods: Iterable[Pod]) -> Iterator[int]:
    """For each pod in turn, the number of the node that it lands on, from 0."""
    left: list[dict[str, int]] = []
    for pod in pods:
        at = next((at for at, one in enumerate(left) if can_fit_pod(one, pod)), len(left))
        if at == len(left):
            left.append(dict(room))
        left[at] |= {name: left[at].get(name, 0) - needed for name, needed in compute_requests(pod).items()}
        yield at
