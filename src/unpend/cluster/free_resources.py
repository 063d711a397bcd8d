"""What is left of each resource on each node."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from itertools import accumulate
from operator import or_
from types import MappingProxyType

from unpend.cluster.node_sets import NodeIndex, NodeSet, first_position
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.model.quantities import to_scheduler_units
from unpend.model.requests import compute_request

PodsByNode = Mapping[int, Collection[Pod]]
NO_PODS: PodsByNode = MappingProxyType({})


class _Ladder:
    """Nodes in order of an amount, so that "all with less than this" is one bisection."""

    def __init__(self, amounts: dict[int, int]) -> None:
        self.amounts = amounts
        # Among equals the first by name comes last, which is where `highest` looks.
        self._order = sorted(amounts, key=lambda node: (amounts[node], -node))
        self._rungs = [amounts[node] for node in self._order]
        self._below = list(accumulate((1 << node for node in self._order), or_, initial=0))
        self.nodes = self._below[-1]

    def below(self, amount: int) -> NodeSet:
        return self._below[bisect_left(self._rungs, amount)]

    def highest(self, among: NodeSet) -> int:
        return self._order[bisect_left(self._below, True, key=lambda lower: not among & ~lower) - 1]  # noqa: FBT003


class FreeResources:
    """The allocatable of empty nodes. `after` gives what is left once pods have come and gone."""

    def __init__(self, nodes: NodeIndex) -> None:
        self.nodes = nodes
        self._ladders: dict[str, _Ladder] = {}

    def with_pods(self, *, arriving: PodsByNode = NO_PODS, leaving: PodsByNode = NO_PODS) -> "FreeResources":
        return _ChangedRoom(self, arriving, leaving) if arriving or leaving else self

    def with_changed_nodes(self, nodes: NodeIndex, changed: Collection[int]) -> "FreeResources":
        """Once these nodes have been added, or have another allocatable."""
        return _RefittedRoom(self, nodes, changed)

    def amount_on(self, resource: str, node: int) -> int:
        """Negative on an overcommitted node."""
        return self._ladder(resource).amounts[node]

    def nodes_short_of(self, resource: str, amount: int) -> NodeSet:
        return self._ladder(resource).below(amount)

    def node_with_most(self, resource: str, among: NodeSet) -> int:
        return self._ladder(resource).highest(among)

    def _ladder(self, resource: str) -> _Ladder:
        if resource not in self._ladders:
            self._ladders[resource] = _Ladder(self._amounts(resource))
        return self._ladders[resource]

    def _amounts(self, resource: str) -> dict[int, int]:
        return {at: _allocatable(node, resource) for at, node in enumerate(self.nodes)}


class _ChangedRoom(FreeResources):
    """Keeps figures for the changed nodes only."""

    def __init__(self, base: FreeResources, arriving: PodsByNode, leaving: PodsByNode) -> None:
        super().__init__(base.nodes)
        self._base, self._arriving, self._leaving = base, arriving, leaving

    def amount_on(self, resource: str, node: int) -> int:
        own = self._ladder(resource).amounts.get(node)
        return self._base.amount_on(resource, node) if own is None else own

    def nodes_short_of(self, resource: str, amount: int) -> NodeSet:
        own = self._ladder(resource)
        return own.below(amount) | self._base.nodes_short_of(resource, amount) & ~own.nodes

    def node_with_most(self, resource: str, among: NodeSet) -> int:
        if not among & among - 1:
            return first_position(among)
        own = self._ladder(resource)
        best = [own.highest(among & own.nodes)] if among & own.nodes else []
        if among & ~own.nodes:
            best.append(self._base.node_with_most(resource, among & ~own.nodes))
        return max(best, key=lambda node: (self.amount_on(resource, node), -node))

    def _amounts(self, resource: str) -> dict[int, int]:
        amounts = {node: self._base.amount_on(resource, node) for node in (*self._arriving, *self._leaving)}
        for sign, changed in ((-1, self._arriving), (1, self._leaving)):
            for node, pods in changed.items():
                amounts[node] += sign * sum([compute_request(pod, resource) for pod in pods])
        return amounts


class _RefittedRoom(_ChangedRoom):
    def __init__(self, base: FreeResources, nodes: NodeIndex, changed: Collection[int]) -> None:
        super().__init__(base, NO_PODS, NO_PODS)
        self.nodes, self._changed = nodes, changed

    def _amounts(self, resource: str) -> dict[int, int]:
        amounts = {at: _allocatable(self.nodes[at], resource) for at in self._changed}
        for at in (at for at in amounts if at < len(self._base.nodes)):
            amounts[at] -= _allocatable(self._base.nodes[at], resource) - self._base.amount_on(resource, at)
        return amounts


def _allocatable(node: Node, resource: str) -> int:
    return to_scheduler_units(resource, node.status.allocatable.get(resource, 0))
