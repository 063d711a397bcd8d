"""Sets of nodes as bitmasks, and the index that finds them by name, label and taint.

A node is known by its position in the `NodeIndex`, and bit i of a `NodeSet` stands for the node at position i. So a
filter judges thousands of nodes with a few ANDs. The nodes that were read are in the order of their names, and
simulated ones come after them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar

from unpend.model.objects.nodes import Node, Taint, Toleration, find_untolerated_taints
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, parse_selector

NodeSet = int
_Key = TypeVar("_Key")

_LABEL_VALUE = re.compile(r"(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")


def positions_in(nodes: NodeSet) -> Iterator[int]:
    """Yields the positions in ascending order."""
    while nodes:
        lowest_bit = nodes & -nodes
        yield lowest_bit.bit_length() - 1
        nodes ^= lowest_bit


def first_position(nodes: NodeSet) -> int:
    """The lowest position in the set, or -1 if it is empty."""
    return (nodes & -nodes).bit_length() - 1


def to_node_set(positions: Iterable[int]) -> NodeSet:
    return union(1 << position for position in positions)


def union(sets: Iterable[NodeSet]) -> NodeSet:
    result = 0
    for nodes in sets:
        result |= nodes
    return result


class Topology(NamedTuple):
    """A division of nodes into domains, such as by the values of a label. A node may be in none."""

    # By the node's position.
    domain_of: Sequence[str | None]
    domains: dict[str, NodeSet]
    nodes_with_domain: NodeSet


def _build_topology(domain_of: Sequence[str | None]) -> Topology:
    domains: dict[str, NodeSet] = {}
    for position, domain in enumerate(domain_of):
        if domain is not None:
            domains[domain] = domains.get(domain, 0) | 1 << position
    return Topology(domain_of, domains, union(domains.values()))


class NodeIndex:
    """A cluster's nodes by position, with look-ups that give sets of them. Each look-up is built on first use."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = sorted(nodes, key=lambda node: node.metadata.name)
        self.position = {node.metadata.name: position for position, node in enumerate(self._nodes)}
        self.all: NodeSet = (1 << len(self._nodes)) - 1
        self._by_label: dict[str, Topology] = {}
        self._start_cache()

    def _start_cache(self) -> None:
        """Forgets the answers that are keyed by what a pod asks for, as there is no end to those."""
        self._names: dict[tuple[NodeSet, int | None], list[str]] = {}
        self._by_requirement: dict[Requirement, NodeSet] = {}
        self._untolerated: dict[tuple[Toleration, ...], list[tuple[NodeSet, list[Taint]]]] = {}

    def with_new_cache(self) -> "NodeIndex":
        """A cheap copy that shares the indexes by label, and nothing else that it works out."""
        index = copy(self)
        index._start_cache()
        return index

    def with_nodes(self, nodes: Iterable[Node]) -> "NodeIndex":
        """A copy in which each node replaces its namesake, or else comes last. None moves, so node sets stay valid."""
        return _NodeIndexLayer(self, nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    def __getitem__(self, position: int) -> Node:
        return self._nodes[position]

    def list_nodes(self, nodes: NodeSet) -> list[Node]:
        return [self._nodes[position] for position in positions_in(nodes)]

    def names_of(self, nodes: NodeSet, limit: int | None = None) -> list[str]:
        if (nodes, limit) not in self._names:
            positions = islice(positions_in(nodes), limit)
            self._names[nodes, limit] = [self._nodes[position].metadata.name for position in positions]
        return self._names[nodes, limit].copy()

    def named(self, name: str) -> NodeSet:
        """The set that holds just this node. It is empty if there is no such node."""
        return 1 << self.position[name] if name in self.position else 0

    def select_by_name_or_selector(self, text: str) -> NodeSet:
        """The node of this name, which may start with `node/`, or else the nodes that match it as a label selector."""
        return self.named(text.removeprefix("node/")) or self.match_requirements(parse_selector(text))

    def by_label(self, key: str) -> Topology:
        """The nodes, divided by their values of a label.

        Those with one value are `by_label(key).domains.get(value, 0)`, and those with any are `nodes_with_domain`.
        """
        if key not in self._by_label:
            self._by_label[key] = _build_topology([node.metadata.labels.get(key) for node in self._nodes])
        return self._by_label[key]

    @cached_property
    def domain_per_node(self) -> Topology:
        """Each node is a domain of its own, under its name."""
        return _build_topology(list(self.position))

    @cached_property
    def single_domain(self) -> Topology:
        """All nodes are in one domain, whose name is empty."""
        return _build_topology([""] * len(self._nodes))

    @cached_property
    def label_keys(self) -> set[str]:
        return {key for node in self._nodes for key in node.metadata.labels}

    @cached_property
    def cordoned(self) -> NodeSet:
        return to_node_set(position for position, node in enumerate(self._nodes) if node.spec.unschedulable)

    @cached_property
    def by_taints(self) -> dict[tuple[Taint, ...], NodeSet]:
        """The nodes, grouped by their whole lists of taints."""
        groups: dict[tuple[Taint, ...], NodeSet] = {}
        for position, node in enumerate(self._nodes):
            groups[node.spec.taints] = groups.get(node.spec.taints, 0) | 1 << position
        return groups

    def group_by_untolerated_taints(self, tolerations: tuple[Toleration, ...]) -> list[tuple[NodeSet, list[Taint]]]:
        """Disjoint sets of nodes, each with those of its taints that are not tolerated. Other nodes are left out."""
        if tolerations not in self._untolerated:
            groups = []
            for taints, nodes in self.by_taints.items():
                if untolerated := find_untolerated_taints(taints, tolerations):
                    groups.append((nodes, untolerated))
            self._untolerated[tolerations] = groups
        return self._untolerated[tolerations]

    def find_untolerated(self, tolerations: tuple[Toleration, ...]) -> NodeSet:
        """The nodes that have a taint which is not tolerated."""
        return union(nodes for nodes, _ in self.group_by_untolerated_taints(tolerations))

    def match_requirement(self, requirement: Requirement) -> NodeSet:
        """The nodes whose labels meet a requirement."""
        if requirement not in self._by_requirement:
            self._by_requirement[requirement] = self._match_domains(self.by_label(requirement.key), requirement)
        return self._by_requirement[requirement]

    def match_requirements(self, requirements: Iterable[Requirement]) -> NodeSet:
        """The nodes whose labels meet all the requirements."""
        nodes = self.all
        for requirement in requirements:
            nodes &= self.match_requirement(requirement)
        return nodes

    def _match_domains(self, topology: Topology, requirement: Requirement) -> NodeSet:
        values = requirement.values if requirement.operator == "In" else topology.domains
        nodes = union(topology.domains.get(value, 0) for value in values if requirement.accepts(value))
        if requirement.accepts(None):
            nodes |= self.all & ~topology.nodes_with_domain
        return nodes

    def match_each_requirement(self, term: NodeSelectorTerm) -> list[tuple[Requirement, NodeSet]]:
        """Each requirement of a term with the nodes that meet it. One that the scheduler cannot parse has none."""
        matches = []
        for expression in term.match_expressions:
            nodes = self.match_requirement(expression) if _is_well_formed(expression) else 0
            matches.append((expression, nodes))
        for field in term.match_fields:
            nodes = self._match_domains(self.domain_per_node, field) if len(field.values) == 1 else 0
            matches.append((field, nodes))
        return matches

    def match_selector(self, selector: NodeSelector | None, *, labels_only: bool = False) -> NodeSet:
        """The nodes that match any term, or all if there is no selector. `labels_only` passes over `matchFields`."""
        if selector is None:
            return self.all
        selected = 0
        for term in selector.node_selector_terms:
            if term.match_expressions or term.match_fields:
                selected |= self._match_term(NodeSelectorTerm(term.match_expressions) if labels_only else term)
        return selected

    def _match_term(self, term: NodeSelectorTerm) -> NodeSet:
        nodes = self.all
        for _, matching_nodes in self.match_each_requirement(term):
            nodes &= matching_nodes
        return nodes


class _NodeIndexLayer(NodeIndex):
    """An index in which a few nodes are new or have been replaced.

    It takes each look-up from its base and moves only the changed nodes' bits, which is far quicker than a pass over
    all nodes.
    """

    def __init__(self, base: NodeIndex, nodes: Iterable[Node]) -> None:
        self._base = base
        self._nodes = list(base)
        self.position = dict(base.position)
        self._changed: dict[int, Node] = {}
        for node in nodes:
            position = self.position.setdefault(node.name, len(self._nodes))
            if position < len(self._nodes):
                self._nodes[position] = node
            else:
                self._nodes.append(node)
            self._changed[position] = node
        self.all = (1 << len(self._nodes)) - 1
        self._by_label = {}
        self._start_cache()

    def _regroup(
        self, base_groups: Mapping[_Key, NodeSet], key_of: Callable[[Node], _Key | None]
    ) -> dict[_Key, NodeSet]:
        """Moves each changed node from its old group to its new one. A node whose key is None is in no group."""
        groups = dict(base_groups)
        for position, node in self._changed.items():
            old_key = key_of(self._base[position]) if position < len(self._base) else None
            if old_key is not None:
                groups[old_key] &= ~(1 << position)
                if not groups[old_key]:
                    del groups[old_key]
            new_key = key_of(node)
            if new_key is not None:
                groups[new_key] = groups.get(new_key, 0) | 1 << position
        return groups

    def by_label(self, key: str) -> Topology:
        if key not in self._by_label:
            self._by_label[key] = self._update_topology(key)
        return self._by_label[key]

    def _update_topology(self, key: str) -> Topology:
        base_topology = self._base.by_label(key)
        new_node_count = len(self) - len(self._base)
        domain_of = [*base_topology.domain_of, *[None] * new_node_count]
        nodes_with_domain = base_topology.nodes_with_domain
        for position, node in self._changed.items():
            domain_of[position] = node.metadata.labels.get(key)
            if domain_of[position] is None:
                nodes_with_domain &= ~(1 << position)
            else:
                nodes_with_domain |= 1 << position
        domains = self._regroup(base_topology.domains, lambda node: node.metadata.labels.get(key))
        return Topology(domain_of, domains, nodes_with_domain)

    @cached_property
    def by_taints(self) -> dict[tuple[Taint, ...], NodeSet]:
        return self._regroup(self._base.by_taints, lambda node: node.spec.taints)

    @cached_property
    def cordoned(self) -> NodeSet:
        unchanged = self._base.cordoned & ~to_node_set(self._changed)
        return unchanged | to_node_set(position for position, node in self._changed.items() if node.spec.unschedulable)


def _is_well_formed(requirement: Requirement) -> bool:
    takes_values = requirement.operator not in ("Exists", "DoesNotExist")
    return bool(requirement.values) == takes_values and all(map(_LABEL_VALUE.fullmatch, requirement.values))
