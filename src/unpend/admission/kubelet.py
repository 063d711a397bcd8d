"""What keeps a pod from running on a node that it is simply put on: the kubelet's admission, and taint eviction."""

from collections.abc import Iterator

from unpend.admission.taint_eviction import evictions
from unpend.model.cluster import Cluster
from unpend.model.meta import find_condition
from unpend.model.node_sets import NodeSet, set_of
from unpend.model.nodes import OS, Taint
from unpend.model.pods import DEFAULT_SCHEDULER, Pod
from unpend.model.requests import is_best_effort, is_extended
from unpend.scheduling import blockers as b
from unpend.scheduling.checks import Context, Failure
from unpend.scheduling.filtering import Filtering
from unpend.scheduling.profiles import Configuration, profiles_of
from unpend.scheduling.scenarios import Scenario

MIRROR = "kubernetes.io/config.mirror"
_CRITICAL_PRIORITY = 2_000_000_000
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
_MEMORY_TAINT = Taint("node.kubernetes.io/memory-pressure", "", "NoSchedule")
# The kubelet shares these rules with the scheduler.
_SHARED = ("NodeResourcesFit", "NodeAffinity", "NodePorts")
_PROFILE = profiles_of(Configuration())[DEFAULT_SCHEDULER]._replace(pre_filters=(), filters=_SHARED)


def refusals(cluster: Cluster, pod: Pod) -> list[Failure]:
    """On every node, in the kubelet's order. The pod itself must not be among the cluster's residents."""
    static = MIRROR in pod.metadata.annotations
    critical = static or pod.spec.priority >= _CRITICAL_PRIORITY
    failures = [
        *(() if critical else _pressures(cluster, pod)),
        *_systems(cluster, pod),
        *_shared_rules(cluster, pod, critical=critical),
        *(() if static else taint_evictions(cluster, pod)),
    ]
    return [failure for failure in failures if failure.nodes]


def taint_evictions(cluster: Cluster, pod: Pod) -> Iterator[Failure]:
    for taints, nodes in cluster.nodes.by_taints.items():
        for taint, seconds in evictions(taints, pod.spec.tolerations):
            answered = any(one.tolerates(taint) for one in pod.spec.tolerations)
            yield Failure(nodes, b.ToleratedBriefly(taint, seconds) if answered else b.Tainted(taint))


def not_ready(cluster: Cluster) -> Failure:
    """No rule refuses a pod there, but nothing starts it."""
    return Failure(
        cluster.derived(_having, "Ready", "False") | cluster.derived(_having, "Ready", "Unknown"), b.NotReady()
    )


def _having(cluster: Cluster, condition: str, status: str) -> NodeSet:
    return set_of(
        at for at, node in enumerate(cluster.nodes) if find_condition(node.status.conditions, condition, status)
    )


def _pressures(cluster: Cluster, pod: Pod) -> Iterator[Failure]:
    bears_memory_pressure = not is_best_effort(pod) or any(one.tolerates(_MEMORY_TAINT) for one in pod.spec.tolerations)
    for condition in _PRESSURES[bears_memory_pressure:]:
        yield Failure(cluster.derived(_having, condition, "True"), b.UnderPressure(condition))


def _systems(cluster: Cluster, pod: Pod) -> Iterator[Failure]:
    systems = cluster.nodes.by_label(OS)
    for wanted in filter(None, dict.fromkeys([pod.metadata.labels.get(OS), pod.spec.os.name])):
        yield Failure(systems.covered & ~systems.domains.get(wanted, 0), b.OtherSystem(wanted))


def _shared_rules(cluster: Cluster, pod: Pod, *, critical: bool) -> Iterator[Failure]:
    cluster = cluster.without_nominations_of(cluster.nominated)
    # For a critical pod, the kubelet evicts others until there is room.
    residents = cluster.residents
    room = residents.lower_than(max(pod.spec.priority, _CRITICAL_PRIORITY))[1] if critical else residents.room
    filtering = Filtering(pod, Context(cluster, _PROFILE, cluster.release.rules))
    for failure in filtering.run(Scenario(cluster.nodes.all, room)).failures:
        blocker = failure.blocker
        if isinstance(blocker, b.Insufficient) and is_extended(blocker.resource):
            yield failure.on(failure.nodes & cluster.derived(_listing, blocker.resource))
        else:
            yield failure


def _listing(cluster: Cluster, resource: str) -> NodeSet:
    """The kubelet overlooks a request for an extended resource that its node does not list at all."""
    return set_of(at for at, node in enumerate(cluster.nodes) if resource in node.status.allocatable)
