"""Nodes with the same blockers, nearest to fitting first."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position
from unpend.diagnosis.node_health import node_problem_of
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS
from unpend.scheduling import blockers as b
from unpend.scheduling.filter_interface import FilterFailure
from unpend.scheduling.schedule_result import ScheduleResult

SELECTOR_BLOCKERS = (b.NodeAffinityMismatch, b.AddedAffinityMismatch, b.NodeNameMismatch)
VOLUME_TOPOLOGY_BLOCKERS = (b.VolumeNodeAffinityMismatch, b.VolumeInOtherZone)


class BlockedNodes(NamedTuple):
    nodes: NodeSet
    blockers: list[b.Blocker]
    # The node nearest to fitting, whose numbers are shown.
    closest_node: int


class NodePartition(NamedTuple):
    """Every node of a cluster by what it means for one pod or agent, with the blockers still as data."""

    cluster: Cluster
    groups: list[BlockedNodes]
    feasible: NodeSet
    # By reason. Only an agent has this.
    excluded: Mapping[str, NodeSet] | None = None


def group_blocked_nodes(judgement: ScheduleResult) -> list[BlockedNodes]:
    """Every node that is not feasible, once."""
    return judgement.cluster.cached(_groups, judgement)


def _groups(cluster: Cluster, judgement: ScheduleResult) -> list[BlockedNodes]:
    return group_by_failures(
        cluster,
        cluster.nodes.all & ~judgement.feasible_nodes,
        judgement.filter_result.failures,
        judgement.unblocked_nodes,
    )


def group_by_failures(
    cluster: Cluster, among: NodeSet, failures: Iterable[FilterFailure], unblocked: NodeSet
) -> list[BlockedNodes]:
    return group_by_merged_failures(cluster, among, merge_failures(failures, unblocked))


def group_by_merged_failures(cluster: Cluster, among: NodeSet, failures: Iterable[FilterFailure]) -> list[BlockedNodes]:
    """The failures must be `distinct`."""
    parts: list[tuple[NodeSet, list[b.Blocker]]] = [(among, [])] if among else []
    for failure in failures:
        if not failure.nodes & among:
            continue
        finer = []
        for whole, so_far in parts:
            if hit := whole & failure.nodes:
                finer.append((hit, [*so_far, failure.blocker]))
            if hit != whole:
                finer.append((whole ^ hit, so_far))
        parts = finer
    return sort_closest_first(cluster, [make_blocked_nodes(cluster, nodes, blockers) for nodes, blockers in parts])


def merge_failures(failures: Iterable[FilterFailure], unblocked: NodeSet) -> list[FilterFailure]:
    """One for each blocker. What was not checked is named only where nothing else is in the way."""
    merged: dict[Hashable, FilterFailure] = {}
    for failure in failures:
        nodes = failure.nodes & unblocked if isinstance(failure.blocker, b.UncheckedRule) else failure.nodes
        key = failure.blocker.key
        earlier = merged.get(key)
        merged[key] = earlier.with_nodes(earlier.nodes | nodes) if earlier else failure.with_nodes(nodes)
    return list(merged.values())


def make_blocked_nodes(cluster: Cluster, nodes: NodeSet, blockers: list[b.Blocker]) -> BlockedNodes:
    shortfalls = [blocker for blocker in blockers if isinstance(blocker, b.InsufficientResource)]
    roomiest = dict.fromkeys(
        [(one.free_resources or cluster.allocatable).node_with_most(one.resource, nodes) for one in shortfalls]
    )
    if len(roomiest) < 2:
        return BlockedNodes(nodes, blockers, next(iter(roomiest)) if roomiest else first_position(nodes))
    nearest = min(roomiest, key=lambda node: sum(_missing_share(cluster, one, node) for one in shortfalls))
    return BlockedNodes(nodes, blockers, nearest)


def sort_closest_first(cluster: Cluster, found: list[BlockedNodes]) -> list[BlockedNodes]:
    def distance(group: BlockedNodes) -> tuple[float, int]:
        # A node's state often comes as several taints, and is one obstacle.
        costs = {node_problem_of(one) or one.key: _cost(cluster, one, group.closest_node) for one in group.blockers}
        return sum(costs.values()), group.closest_node

    return sorted(found, key=distance) if len(found) > 1 else found


def _cost(cluster: Cluster, blocker: b.Blocker, node: int) -> float:
    """Roughly how far the blocker is from anything that the pod's author meant."""
    if isinstance(blocker, SELECTOR_BLOCKERS + VOLUME_TOPOLOGY_BLOCKERS):
        return 1000 if isinstance(blocker, SELECTOR_BLOCKERS) else 100
    if isinstance(blocker, b.InsufficientResource):
        whole = cluster.allocatable.amount_on(blocker.resource, node)
        return _missing_share(cluster, blocker, node) + (50 if not whole else 4 if whole < blocker.needed else 1)
    if isinstance(blocker, b.NoDevices):
        return 50
    if node_problem_of(blocker):
        return 3
    if isinstance(blocker, b.UntoleratedTaint):
        return 12 if blocker.taint.key in CONTROL_PLANE_KEYS else 5
    return 0 if isinstance(blocker, b.UncheckedRule) else 2


def _missing_share(cluster: Cluster, shortfall: b.InsufficientResource, node: int) -> float:
    free = (shortfall.free_resources or cluster.allocatable).amount_on(shortfall.resource, node)
    return 1 - max(free, 0) / shortfall.needed
