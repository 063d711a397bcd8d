"""Groups the nodes that have the same blockers, and puts those that are closest to fitting first."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position
from unpend.diagnosis.causes import DescribedBlocker
from unpend.diagnosis.node_health import node_problem_of
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS
from unpend.scheduling.blockers import (
    AddedAffinityMismatch,
    Blocker,
    InsufficientResource,
    NodeAffinityMismatch,
    NodeNameMismatch,
    NoDevices,
    UncheckedRule,
    UntoleratedTaint,
    VolumeInOtherZone,
    VolumeNodeAffinityMismatch,
)
from unpend.scheduling.filter_interface import FilterFailure
from unpend.scheduling.schedule_result import ScheduleResult

# A node with one of these was never meant for the pod.
SELECTOR_BLOCKERS = (NodeAffinityMismatch, AddedAffinityMismatch, NodeNameMismatch)
VOLUME_TOPOLOGY_BLOCKERS = (VolumeNodeAffinityMismatch, VolumeInOtherZone)


class BlockedNodes(NamedTuple):
    """Nodes that have the same blockers."""

    nodes: NodeSet
    blockers: list[Blocker]
    # The one that is closest to fitting, whose numbers are shown.
    closest_node: int

    def has_blocker(self, kinds: tuple[type[Blocker], ...]) -> bool:
        return any(isinstance(blocker, kinds) for blocker in self.blockers)


class NodePartition(NamedTuple):
    """Every node of a cluster by what it means for one pod or agent, with the blockers still as data."""

    cluster: Cluster
    groups: list[BlockedNodes]
    feasible: NodeSet
    # The nodes that an agent leaves out on purpose, by reason. None for a pod.
    excluded: Mapping[str, NodeSet] | None = None
    # What is in the way on every node.
    pod_blockers: Sequence[DescribedBlocker] = ()


def group_blocked_nodes(result: ScheduleResult) -> list[BlockedNodes]:
    """Every node that is not feasible, once."""
    return result.cluster.cached(_group_infeasible_nodes, result)


def _group_infeasible_nodes(cluster: Cluster, result: ScheduleResult) -> list[BlockedNodes]:
    infeasible = cluster.nodes.all & ~result.feasible_nodes
    return group_by_failures(cluster, infeasible, result.filter_result.failures, result.unblocked_nodes)


def group_by_failures(
    cluster: Cluster, among: NodeSet, failures: Iterable[FilterFailure], unblocked: NodeSet
) -> list[BlockedNodes]:
    return group_by_merged_failures(cluster, among, merge_failures(failures, unblocked))


def group_by_merged_failures(cluster: Cluster, among: NodeSet, failures: Iterable[FilterFailure]) -> list[BlockedNodes]:
    """Starts with all the nodes in one part, and lets each failure from `merge_failures` split the parts further."""
    parts: list[tuple[NodeSet, list[Blocker]]] = [(among, [])] if among else []
    for failure in failures:
        if not failure.nodes & among:
            continue
        finer_parts = []
        for nodes, blockers in parts:
            if failing := nodes & failure.nodes:
                finer_parts.append((failing, [*blockers, failure.blocker]))
            if failing != nodes:
                finer_parts.append((nodes ^ failing, blockers))
        parts = finer_parts
    return sort_closest_first(cluster, [make_blocked_nodes(cluster, nodes, blockers) for nodes, blockers in parts])


def merge_failures(failures: Iterable[FilterFailure], unblocked: NodeSet) -> list[FilterFailure]:
    """Gives one failure for each blocker. A rule that was not checked counts only where nothing else is in the way."""
    merged: dict[Hashable, FilterFailure] = {}
    for failure in failures:
        nodes = failure.nodes & unblocked if isinstance(failure.blocker, UncheckedRule) else failure.nodes
        key = failure.blocker.key
        earlier = merged.get(key)
        merged[key] = earlier.with_nodes(earlier.nodes | nodes) if earlier else failure.with_nodes(nodes)
    return list(merged.values())


def make_blocked_nodes(cluster: Cluster, nodes: NodeSet, blockers: list[Blocker]) -> BlockedNodes:
    """The closest node is the one that lacks the least. If no resource is short, it is the first by name."""
    shortfalls = [blocker for blocker in blockers if isinstance(blocker, InsufficientResource)]
    candidates = dict.fromkeys(
        (shortfall.free_resources or cluster.allocatable).node_with_most(shortfall.resource, nodes)
        for shortfall in shortfalls
    )
    if len(candidates) < 2:
        return BlockedNodes(nodes, blockers, next(iter(candidates)) if candidates else first_position(nodes))
    closest = min(
        candidates, key=lambda node: sum(_compute_missing_share(cluster, shortfall, node) for shortfall in shortfalls)
    )
    return BlockedNodes(nodes, blockers, closest)


def sort_closest_first(cluster: Cluster, groups: list[BlockedNodes]) -> list[BlockedNodes]:
    def measure_distance(group: BlockedNodes) -> tuple[float, int]:
        # A node's problem may show as several taints, and is one obstacle.
        distances = {
            node_problem_of(blocker) or blocker.key: _estimate_distance(cluster, blocker, group.closest_node)
            for blocker in group.blockers
        }
        return sum(distances.values()), group.closest_node

    return sorted(groups, key=measure_distance) if len(groups) > 1 else groups


def _estimate_distance(cluster: Cluster, blocker: Blocker, node: int) -> float:
    """Roughly how far the blocker puts the node from anything that the pod's author meant."""
    match blocker:
        case _ if isinstance(blocker, SELECTOR_BLOCKERS):
            distance: float = 1000
        case _ if isinstance(blocker, VOLUME_TOPOLOGY_BLOCKERS):
            distance = 100
        case InsufficientResource():
            distance = _estimate_shortfall_distance(cluster, blocker, node)
        case NoDevices():
            distance = 50
        case _ if node_problem_of(blocker):
            distance = 3
        case UntoleratedTaint():
            distance = 12 if blocker.taint.key in CONTROL_PLANE_KEYS else 5
        case UncheckedRule():
            distance = 0
        case _:
            distance = 2
    return distance


def _estimate_shortfall_distance(cluster: Cluster, shortfall: InsufficientResource, node: int) -> float:
    """A node that is full is closer than one that is too small, and that is closer than one without the resource."""
    allocatable = cluster.allocatable.amount_on(shortfall.resource, node)
    missing_share = _compute_missing_share(cluster, shortfall, node)
    if not allocatable:
        return missing_share + 50
    return missing_share + (4 if allocatable < shortfall.needed else 1)


def _compute_missing_share(cluster: Cluster, shortfall: InsufficientResource, node: int) -> float:
    free = (shortfall.free_resources or cluster.allocatable).amount_on(shortfall.resource, node)
    return 1 - max(free, 0) / shortfall.needed
