"""What keeps a pod from running on a node that it is simply put on: the kubelet's admission, and taint eviction."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, to_node_set
from unpend.model.meta import find_condition
from unpend.model.objects.nodes import OS_LABEL, Taint
from unpend.model.objects.pods import DEFAULT_SCHEDULER, Pod
from unpend.model.requests import is_best_effort, is_extended_resource
from unpend.scheduling import blockers as b
from unpend.scheduling.filter_interface import FilterContext, FilterFailure
from unpend.scheduling.filter_runner import FilterRunner
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.scheduler_configuration import KubeSchedulerConfiguration
from unpend.scheduling.scheduler_profiles import build_scheduler_profiles
from unpend.simulation.controllers.taint_eviction import find_evicting_taints

MIRROR_POD_ANNOTATION = "kubernetes.io/config.mirror"
_CRITICAL_PRIORITY = 2_000_000_000
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
_MEMORY_TAINT = Taint("node.kubernetes.io/memory-pressure", "", "NoSchedule")
# The kubelet shares these rules with the scheduler.
_SHARED = ("NodeResourcesFit", "NodeAffinity", "NodePorts")
_PROFILE = build_scheduler_profiles(KubeSchedulerConfiguration())[DEFAULT_SCHEDULER]._replace(
    pre_filters=(), filters=_SHARED
)


def find_kubelet_rejections(cluster: Cluster, pod: Pod) -> list[FilterFailure]:
    """On every node, in the kubelet's order. The pod itself must not be among the cluster's residents."""
    static = MIRROR_POD_ANNOTATION in pod.metadata.annotations
    critical = static or pod.spec.priority >= _CRITICAL_PRIORITY
    failures = [
        *(() if critical else _pressures(cluster, pod)),
        *_systems(cluster, pod),
        *_shared_rules(cluster, pod, critical=critical),
        *(() if static else find_no_execute_failures(cluster, pod)),
    ]
    return [failure for failure in failures if failure.nodes]


def find_no_execute_failures(cluster: Cluster, pod: Pod) -> Iterator[FilterFailure]:
    for taints, nodes in cluster.nodes.by_taints.items():
        for taint, seconds in find_evicting_taints(taints, pod.spec.tolerations):
            answered = any(one.tolerates(taint) for one in pod.spec.tolerations)
            yield FilterFailure(nodes, b.TolerationExpires(taint, seconds) if answered else b.UntoleratedTaint(taint))


def find_not_ready_failure(cluster: Cluster) -> FilterFailure:
    """No rule refuses a pod there, but nothing starts it."""
    return FilterFailure(
        cluster.cached(_having, "Ready", "False") | cluster.cached(_having, "Ready", "Unknown"), b.NodeNotReady()
    )


def _having(cluster: Cluster, condition: str, status: str) -> NodeSet:
    return to_node_set(
        at for at, node in enumerate(cluster.nodes) if find_condition(node.status.conditions, condition, status)
    )


def _pressures(cluster: Cluster, pod: Pod) -> Iterator[FilterFailure]:
    bears_memory_pressure = not is_best_effort(pod) or any(one.tolerates(_MEMORY_TAINT) for one in pod.spec.tolerations)
    for condition in _PRESSURES[bears_memory_pressure:]:
        yield FilterFailure(cluster.cached(_having, condition, "True"), b.NodeUnderPressure(condition))


def _systems(cluster: Cluster, pod: Pod) -> Iterator[FilterFailure]:
    systems = cluster.nodes.by_label(OS_LABEL)
    for wanted in filter(None, dict.fromkeys([pod.metadata.labels.get(OS_LABEL), pod.spec.os.name])):
        yield FilterFailure(systems.nodes_with_domain & ~systems.domains.get(wanted, 0), b.NodeOSMismatch(wanted))


def _shared_rules(cluster: Cluster, pod: Pod, *, critical: bool) -> Iterator[FilterFailure]:
    cluster = cluster.without_nominations_of(cluster.nominated_pods)
    # For a critical pod, the kubelet evicts others until there is room.
    residents = cluster.assigned_pods
    room = (
        residents.find_lower_priority(max(pod.spec.priority, _CRITICAL_PRIORITY))[1]
        if critical
        else residents.free_resources
    )
    filtering = FilterRunner(pod, FilterContext(cluster, _PROFILE, cluster.kube_version.nearest_supported))
    for failure in filtering.run(FilterScenario(cluster.nodes.all, room)).failures:
        blocker = failure.blocker
        if isinstance(blocker, b.InsufficientResource) and is_extended_resource(blocker.resource):
            yield failure.with_nodes(failure.nodes & cluster.cached(_listing, blocker.resource))
        else:
            yield failure


def _listing(cluster: Cluster, resource: str) -> NodeSet:
    """The kubelet overlooks a request for an extended resource that its node does not list at all."""
    return to_node_set(at for at, node in enumerate(cluster.nodes) if resource in node.status.allocatable)
