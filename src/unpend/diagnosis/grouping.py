"""Nodes with the same blockers, nearest to fitting first."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from unpend.diagnosis.node_health import ailment_of
from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet, first
from unpend.model.nodes import CONTROL_PLANE_KEYS
from unpend.scheduling import blockers as b
from unpend.scheduling.checks import Failure
from unpend.scheduling.engine import Judgement

BY_SELECTOR = (b.Unselected, b.OutsideProfile, b.OtherNodeNamed)
BY_VOLUME = (b.VolumeElsewhere, b.VolumeInOtherZone)


class Group(NamedTuple):
    nodes: NodeSet
    blockers: list[b.Blocker]
    # The node nearest to fitting, whose numbers are shown.
    nearest: int


class Division(NamedTuple):
    """Every node of a cluster by what it means for one pod or agent, with the blockers still as data."""

    cluster: Cluster
    groups: list[Group]
    passing: NodeSet
    # By reason. Only an agent has this.
    left_out: Mapping[str, NodeSet] | None = None


def groups(judgement: Judgement) -> list[Group]:
    """Every node that is not feasible, once."""
    return judgement.cluster.derived(_groups, judgement)


def _groups(cluster: Cluster, judgement: Judgement) -> list[Group]:
    return split(cluster, cluster.nodes.all & ~judgement.feasible, judgement.result.failures, judgement.unblocked)


def split(cluster: Cluster, among: NodeSet, failures: Iterable[Failure], unblocked: NodeSet) -> list[Group]:
    return divided(cluster, among, distinct(failures, unblocked))


def divided(cluster: Cluster, among: NodeSet, failures: Iterable[Failure]) -> list[Group]:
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
    return ranked(cluster, [group_of(cluster, nodes, blockers) for nodes, blockers in parts])


def distinct(failures: Iterable[Failure], unblocked: NodeSet) -> list[Failure]:
    """One for each blocker. What was not checked is named only where nothing else is in the way."""
    merged: dict[Hashable, Failure] = {}
    for failure in failures:
        nodes = failure.nodes & unblocked if isinstance(failure.blocker, b.Unchecked) else failure.nodes
        key = failure.blocker.key
        earlier = merged.get(key)
        merged[key] = earlier.on(earlier.nodes | nodes) if earlier else failure.on(nodes)
    return list(merged.values())


def group_of(cluster: Cluster, nodes: NodeSet, blockers: list[b.Blocker]) -> Group:
    shortfalls = [blocker for blocker in blockers if isinstance(blocker, b.Insufficient)]
    roomiest = dict.fromkeys([(one.room or cluster.allocatable).roomiest(one.resource, nodes) for one in shortfalls])
    if len(roomiest) < 2:
        return Group(nodes, blockers, next(iter(roomiest)) if roomiest else first(nodes))
    nearest = min(roomiest, key=lambda node: sum(_missing_share(cluster, one, node) for one in shortfalls))
    return Group(nodes, blockers, nearest)


def ranked(cluster: Cluster, found: list[Group]) -> list[Group]:
    def distance(group: Group) -> tuple[float, int]:
        # A node's state often comes as several taints, and is one obstacle.
        costs = {ailment_of(one) or one.key: _cost(cluster, one, group.nearest) for one in group.blockers}
        return sum(costs.values()), group.nearest

    return sorted(found, key=distance) if len(found) > 1 else found


def _cost(cluster: Cluster, blocker: b.Blocker, node: int) -> float:
    """Roughly how far the blocker is from anything that the pod's author meant."""
    if isinstance(blocker, BY_SELECTOR + BY_VOLUME):
        return 1000 if isinstance(blocker, BY_SELECTOR) else 100
    if isinstance(blocker, b.Insufficient):
        whole = cluster.allocatable.free(blocker.resource, node)
        return _missing_share(cluster, blocker, node) + (50 if not whole else 4 if whole < blocker.needed else 1)
    if isinstance(blocker, b.NoDevices):
        return 50
    if ailment_of(blocker):
        return 3
    if isinstance(blocker, b.Tainted):
        return 12 if blocker.taint.key in CONTROL_PLANE_KEYS else 5
    return 0 if isinstance(blocker, b.Unchecked) else 2


def _missing_share(cluster: Cluster, shortfall: b.Insufficient, node: int) -> float:
    free = (shortfall.room or cluster.allocatable).free(shortfall.resource, node)
    return 1 - max(free, 0) / shortfall.needed
