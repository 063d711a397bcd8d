"""A pod with its node and without, and which of its feasible nodes are the likeliest."""

from collections.abc import Iterator

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.free_resources import FreeResources
from unpend.cluster.node_sets import positions_in
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.requests import compute_requests
from unpend.scheduling.schedule_result import ScheduleResult

_RUNNING = PodStatus(phase="Running")


def bind_pod(pod: Pod, cluster: Cluster, node: int) -> Pod:
    """A copy of the pod that runs on the node. It shares the pod's metadata, by which it can be traced back."""
    return Pod(pod.metadata, spec=replace(pod.spec, node_name=cluster.nodes[node].name), status=_RUNNING)


def build_replacement_pod(pod: Pod) -> Pod:
    """The pod that its controller would make in its place."""
    return Pod(replace(pod.metadata, deletion_timestamp=None), spec=replace(pod.spec, node_name=""))


def get_scheduling_shape(pod: Pod) -> tuple[object, ...]:
    """Is equal for replicas. They differ in the name of their token volume, which has no bearing on where they fit."""
    spec = pod.spec
    return (
        pod.namespace,
        pod.claim_names,
        spec.containers,
        spec.affinity,
        spec.node_selector,
        spec.tolerations,
        spec.priority,
    )


def competes_only_for_resources(pod: Pod) -> bool:
    """Whether copies of the pod compete for nothing but resources, so that the order of placing them is no matter."""
    spec = pod.spec
    return not (
        spec.affinity.pod_affinity.required
        or spec.affinity.pod_anti_affinity.required
        or spec.resource_claims
        or any(constraint.when_unsatisfiable == "DoNotSchedule" for constraint in spec.topology_spread_constraints)
        or any(port.host_port for container in spec.containers + spec.init_containers for port in container.ports)
        or any(volume.exclusive_disk or pod.claim_name_of(volume) for volume in spec.volumes)
    )


def compute_free_resources(result: ScheduleResult) -> FreeResources:
    """What is free for the pod: nominated pods that go before it hold their place."""
    return result.cluster.assigned_pods.free_resources.with_pods(arriving=result.filter_runner.nominated_pods)


def assign_nodes_to_replicas(result: ScheduleResult) -> Iterator[int]:
    """Yields a node for each copy that fits, of a pod that competes only for resources. It fills one node at a time."""
    free_resources = compute_free_resources(result)
    requests = compute_requests(result.pod)
    for node in rank_feasible_nodes(result):
        copies = min(free_resources.amount_on(name, node) // amount for name, amount in requests.items())
        yield from [node] * max(copies, 1)


def rank_feasible_nodes(result: ScheduleResult) -> Iterator[int]:
    """Yields the node with the most free resources, and then the other feasible ones."""
    if result.feasible_nodes:
        resource = next((name for name in compute_requests(result.pod) if name != "pods"), "pods")
        emptiest = result.cluster.assigned_pods.free_resources.node_with_most(resource, result.feasible_nodes)
        yield emptiest
        yield from positions_in(result.feasible_nodes & ~(1 << emptiest))
