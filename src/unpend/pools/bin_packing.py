"""Estimates how many new nodes some waiting pods would fill, from their requests alone."""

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
    """What a new node has left of each resource once its DaemonSets' pods and its static pods have started."""
    return cluster.cached(_compute_free_resources, node)


def _compute_free_resources(cluster: Cluster, node: Node) -> dict[str, int]:
    pods = [pod for _, pod in list_daemon_and_static_pods(cluster, [node])]
    return {
        resource: to_scheduler_units(resource, allocatable) - node_templates.sum_requests(pods, resource)
        for resource, allocatable in node.status.allocatable.items()
    }


def can_fit_pod(free_resources: dict[str, int], pod: Pod) -> bool:
    return all(request <= free_resources.get(resource, 0) for resource, request in compute_requests(pod).items())


def filter_pods_that_fit(cluster: Cluster, node: Node, pods: Iterable[Pod]) -> list[Pod]:
    """The pods that a new node would take, by labels, taints and size alone. That is far quicker than scheduling."""
    index = NodeIndex([node])
    free_resources = compute_free_on_new_node(cluster, node)
    return [pod for pod in pods if can_fit_pod(free_resources, pod) and daemon_sets.find_daemon_nodes(pod, index)]


def pack_first_fit(free_on_new_node: dict[str, int], pods: Iterable[Pod]) -> Iterator[int]:
    """Puts each pod on the first node that it fits, or else on a further one. Yields that node's number, from 0."""
    free_by_node: list[dict[str, int]] = []
    for pod in pods:
        fitting_numbers = (number for number, free in enumerate(free_by_node) if can_fit_pod(free, pod))
        node_number = next(fitting_numbers, len(free_by_node))
        if node_number == len(free_by_node):
            free_by_node.append(dict(free_on_new_node))
        free_resources = free_by_node[node_number]
        for resource, request in compute_requests(pod).items():
            free_resources[resource] = free_resources.get(resource, 0) - request
        yield node_number
