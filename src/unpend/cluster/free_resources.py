"""How much of each resource is left on each node.

Filters ask "which nodes have less than this?" for every pod that they try, so the nodes are kept sorted by amount, and
the answer is one bisection. A resource is sorted when it is first asked for.

A change does not sort all nodes again. It adds a layer, which sorts only the nodes that it touches. The layer answers
for those, and leaves the others to its base. An amount is in the scheduler's units, and a node is its position.
"""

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


class _SortedAmounts:
    """The amounts of one resource on some nodes, in ascending order.

    If nodes 0, 1 and 2 have 500, 100 and 300, the order is 1, 2, 0, and `_prefixes` holds the node sets {}, {1},
    {1, 2} and {0, 1, 2}. Two amounts are below 400, so the nodes that are short of 400 are `_prefixes[2]`.
    """

    def __init__(self, by_node: dict[int, int]) -> None:
        self.by_node = by_node
        # Of nodes with equal amounts, the first comes last, so that `node_with_most` picks it.
        self._order = sorted(by_node, key=lambda node: (by_node[node], -node))
        self._amounts = [by_node[node] for node in self._order]
        self._prefixes = list(accumulate((1 << node for node in self._order), or_, initial=0))
        self.nodes = self._prefixes[-1]

    def nodes_short_of(self, amount: int) -> NodeSet:
        return self._prefixes[bisect_left(self._amounts, amount)]

    def node_with_most(self, among: NodeSet) -> int:
        # The shortest prefix that holds all of these nodes ends with the one that has most.
        length = bisect_left(self._prefixes, x=True, key=lambda prefix: not among & ~prefix)
        return self._order[length - 1]


class FreeResources:
    """What the nodes have left. It starts as their allocatable, and `with_pods` takes the pods' requests off that."""

    def __init__(self, nodes: NodeIndex) -> None:
        self.nodes = nodes
        self._sorted_by_resource: dict[str, _SortedAmounts] = {}

    def with_pods(self, *, arriving: PodsByNode = NO_PODS, leaving: PodsByNode = NO_PODS) -> "FreeResources":
        """What is left once these pods have come and gone. The mappings are read later, and so must not change."""
        return _PodChangeLayer(self, arriving, leaving) if arriving or leaving else self

    def with_changed_nodes(self, nodes: NodeIndex, changed: Collection[int]) -> "FreeResources":
        """What is left once the nodes at these positions have been added, or have another allocatable."""
        return _NodeChangeLayer(self, nodes, changed)

    def amount_on(self, resource: str, node: int) -> int:
        """What is left on one node. It is negative if the node is overcommitted."""
        return self._sort_amounts(resource).by_node[node]

    def nodes_short_of(self, resource: str, amount: int) -> NodeSet:
        return self._sort_amounts(resource).nodes_short_of(amount)

    def node_with_most(self, resource: str, among: NodeSet) -> int:
        """The one of these nodes that has most left. Of several, it is the first."""
        return self._sort_amounts(resource).node_with_most(among)

    def _sort_amounts(self, resource: str) -> _SortedAmounts:
        if resource not in self._sorted_by_resource:
            self._sorted_by_resource[resource] = _SortedAmounts(self._compute_amounts(resource))
        return self._sorted_by_resource[resource]

    def _compute_amounts(self, resource: str) -> dict[int, int]:
        return {position: _read_allocatable(node, resource) for position, node in enumerate(self.nodes)}


class _Layer(FreeResources):
    """Answers for the nodes that its `_compute_amounts` covers, and asks its base about the rest."""

    _base: FreeResources

    def amount_on(self, resource: str, node: int) -> int:
        amount = self._sort_amounts(resource).by_node.get(node)
        return self._base.amount_on(resource, node) if amount is None else amount

    def nodes_short_of(self, resource: str, amount: int) -> NodeSet:
        changed = self._sort_amounts(resource)
        return changed.nodes_short_of(amount) | (self._base.nodes_short_of(resource, amount) & ~changed.nodes)

    def node_with_most(self, resource: str, among: NodeSet) -> int:
        if among.bit_count() <= 1:
            return first_position(among)
        changed = self._sort_amounts(resource)
        candidates = []
        if changed_nodes := among & changed.nodes:
            candidates.append(changed.node_with_most(changed_nodes))
        if other_nodes := among & ~changed.nodes:
            candidates.append(self._base.node_with_most(resource, other_nodes))
        return max(candidates, key=lambda node: (self.amount_on(resource, node), -node))


class _PodChangeLayer(_Layer):
    """Covers the nodes to which pods have come, or which they have left."""

    def __init__(self, base: FreeResources, arriving: PodsByNode, leaving: PodsByNode) -> None:
        super().__init__(base.nodes)
        self._base = base
        self._arriving = arriving
        self._leaving = leaving

    def _compute_amounts(self, resource: str) -> dict[int, int]:
        amounts = {node: self._base.amount_on(resource, node) for node in (*self._arriving, *self._leaving)}
        for node, pods in self._arriving.items():
            amounts[node] -= sum([compute_request(pod, resource) for pod in pods])
        for node, pods in self._leaving.items():
            amounts[node] += sum([compute_request(pod, resource) for pod in pods])
        return amounts


class _NodeChangeLayer(_Layer):
    """Covers the nodes that are new or have been replaced. A replaced node keeps its pods."""

    def __init__(self, base: FreeResources, nodes: NodeIndex, changed: Collection[int]) -> None:
        super().__init__(nodes)
        self._base = base
        self._changed = changed

    def _compute_amounts(self, resource: str) -> dict[int, int]:
        base = self._base
        amounts = {}
        for node in self._changed:
            requested = 0
            if node < len(base.nodes):
                requested = _read_allocatable(base.nodes[node], resource) - base.amount_on(resource, node)
            amounts[node] = _read_allocatable(self.nodes[node], resource) - requested
        return amounts


def _read_allocatable(node: Node, resource: str) -> int:
    return to_scheduler_units(resource, node.status.allocatable.get(resource, 0))
