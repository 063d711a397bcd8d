"""What keeps a pod from running on a node that it is simply put on: the kubelet's admission, and taint eviction."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, to_node_set
from unpend.model.meta import find_condition
from unpend.model.objects.nodes import OS_LABEL, Taint
from unpend.model.objects.pods import DEFAULT_SCHEDULER, Pod
from unpend.model.requests import is_best_effort, is_extended_resource
from unpend.scheduling import blockers
from unpend.scheduling.filter_interface import FilterContext, FilterFailure
from unpend.scheduling.filter_runner import FilterRunner
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.scheduler_configuration import KubeSchedulerConfiguration
from unpend.scheduling.scheduler_profiles import build_scheduler_profiles
from unpend.simulation.controllers.taint_eviction import find_evicting_taints

MIRROR_POD_ANNOTATION = "kubernetes.io/config.mirror"
_CRITICAL_PRIORITY = 2_000_000_000
_MEMORY_PRESSURE_TAINT = Taint("node.kubernetes.io/memory-pressure", "", "NoSchedule")
# The rules that the kubelet shares with the scheduler.
_KUBELET_PROFILE = build_scheduler_profiles(KubeSchedulerConfiguration())[DEFAULT_SCHEDULER]._replace(
    pre_filters=(), filters=("NodeResourcesFit", "NodeAffinity", "NodePorts")
)


def find_kubelet_rejections(cluster: Cluster, pod: Pod) -> list[FilterFailure]:
    """Checks every node, in the kubelet's order. The pod itself must not be among the cluster's assigned pods."""
    is_static = MIRROR_POD_ANNOTATION in pod.metadata.annotations
    is_critical = is_static or pod.spec.priority >= _CRITICAL_PRIORITY
    failures: list[FilterFailure] = []
    if not is_critical:
        failures += _check_pressures(cluster, pod)
    failures += _check_operating_system(cluster, pod)
    failures += _run_filters(cluster, pod, is_critical=is_critical)
    if not is_static:
        failures += find_no_execute_failures(cluster, pod)
    return [failure for failure in failures if failure.nodes]


def find_no_execute_failures(cluster: Cluster, pod: Pod) -> Iterator[FilterFailure]:
    """The nodes from which a taint would evict the pod, at once or when its toleration expires."""
    for taints, nodes in cluster.nodes.by_taints.items():
        for taint, seconds in find_evicting_taints(taints, pod.spec.tolerations):
            if _is_tolerated(taint, pod):
                yield FilterFailure(nodes, blockers.TolerationExpires(taint, seconds))
            else:
                yield FilterFailure(nodes, blockers.UntoleratedTaint(taint))


def find_not_ready_failure(cluster: Cluster) -> FilterFailure:
    """The nodes that are not ready. No rule refuses a pod there, but nothing starts it."""
    not_ready = cluster.cached(_find_nodes_with_condition, "Ready", "False")
    unreachable = cluster.cached(_find_nodes_with_condition, "Ready", "Unknown")
    return FilterFailure(not_ready | unreachable, blockers.NodeNotReady())


def _is_tolerated(taint: Taint, pod: Pod) -> bool:
    return any(toleration.tolerates(taint) for toleration in pod.spec.tolerations)


def _find_nodes_with_condition(cluster: Cluster, condition: str, status: str) -> NodeSet:
    return to_node_set(
        position
        for position, node in enumerate(cluster.nodes)
        if find_condition(node.status.conditions, condition, status)
    )


def _check_pressures(cluster: Cluster, pod: Pod) -> Iterator[FilterFailure]:
    conditions = ["DiskPressure", "PIDPressure"]
    if is_best_effort(pod) and not _is_tolerated(_MEMORY_PRESSURE_TAINT, pod):
        conditions.insert(0, "MemoryPressure")
    for condition in conditions:
        nodes = cluster.cached(_find_nodes_with_condition, condition, "True")
        yield FilterFailure(nodes, blockers.NodeUnderPressure(condition))


def _check_operating_system(cluster: Cluster, pod: Pod) -> Iterator[FilterFailure]:
    systems = cluster.nodes.by_label(OS_LABEL)
    for wanted in dict.fromkeys([pod.metadata.labels.get(OS_LABEL), pod.spec.os.name]):
        if wanted:
            mismatching = systems.nodes_with_domain & ~systems.domains.get(wanted, 0)
            yield FilterFailure(mismatching, blockers.NodeOSMismatch(wanted))


def _run_filters(cluster: Cluster, pod: Pod, *, is_critical: bool) -> Iterator[FilterFailure]:
    cluster = cluster.without_nominations_of(cluster.nominated_pods)
    free_resources = cluster.assigned_pods.free_resources
    if is_critical:
        # For a critical pod, the kubelet evicts others until there is room.
        _, free_resources = cluster.assigned_pods.find_lower_priority(max(pod.spec.priority, _CRITICAL_PRIORITY))
    runner = FilterRunner(pod, FilterContext(cluster, _KUBELET_PROFILE, cluster.kube_version.nearest_supported))
    for failure in runner.run(FilterScenario(cluster.nodes.all, free_resources)).failures:
        blocker = failure.blocker
        if isinstance(blocker, blockers.InsufficientResource) and is_extended_resource(blocker.resource):
            # The kubelet overlooks a request for an extended resource that its node does not list at all.
            yield failure.with_nodes(failure.nodes & cluster.cached(_find_nodes_with_resource, blocker.resource))
        else:
            yield failure


def _find_nodes_with_resource(cluster: Cluster, resource: str) -> NodeSet:
    return to_node_set(position for position, node in enumerate(cluster.nodes) if resource in node.status.allocatable)
