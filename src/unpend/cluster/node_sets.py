"""Sets of nodes as bitmasks: bit i is the i-th node in name order, so a filter is a few ANDs."""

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
    while nodes:
        lowest = nodes & -nodes
        yield lowest.bit_length() - 1
        nodes ^= lowest


def first_position(nodes: NodeSet) -> int:
    return (nodes & -nodes).bit_length() - 1


def to_node_set(positions: Iterable[int]) -> NodeSet:
    return union(1 << position for position in positions)


def union(sets: Iterable[NodeSet]) -> NodeSet:
    result = 0
    for nodes in sets:
        result |= nodes
    return result


class Topology(NamedTuple):
    """A division of nodes into domains. A node may be in none."""

    domain_of: Sequence[str | None]
    domains: dict[str, NodeSet]
    nodes_with_domain: NodeSet


def _topology(domain_of: Sequence[str | None]) -> Topology:
    domains: dict[str, NodeSet] = {}
    for position, domain in enumerate(domain_of):
        if domain is not None:
            domains[domain] = domains.get(domain, 0) | 1 << position
    return Topology(domain_of, domains, union(domains.values()))


class NodeIndex:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = sorted(nodes, key=lambda node: node.metadata.name)
        self.position = {node.metadata.name: position for position, node in enumerate(self._nodes)}
        self.all: NodeSet = (1 << len(self._nodes)) - 1
        self._by_label: dict[str, Topology] = {}
        self._start_cache()

    def _start_cache(self) -> None:
        """For the answers that are keyed by what a pod asks for, of which there is no end."""
        self._names: dict[tuple[NodeSet, int | None], list[str]] = {}
        self._meeting: dict[Requirement, NodeSet] = {}
        self._repelling: dict[tuple[Toleration, ...], list[tuple[NodeSet, list[Taint]]]] = {}

    def with_new_cache(self) -> "NodeIndex":
        """A cheap copy that shares the indexes by label, and nothing else that it works out."""
        index = copy(self)
        index._start_cache()
        return index

    def with_nodes(self, nodes: Iterable[Node]) -> "NodeIndex":
        """A node takes the place of its namesake, or else comes last. No other moves, so masks stay valid."""
        return _ChangedIndex(self, nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    def __getitem__(self, position: int) -> Node:
        return self._nodes[position]

    def names_of(self, nodes: NodeSet, limit: int | None = None) -> list[str]:
        if (nodes, limit) not in self._names:
            self._names[nodes, limit] = [self._nodes[at].metadata.name for at in islice(positions_in(nodes), limit)]
        return self._names[nodes, limit].copy()

    def named(self, name: str) -> NodeSet:
        return 1 << self.position[name] if name in self.position else 0

    def select_by_name_or_selector(self, text: str) -> NodeSet:
        """A node's name, or a label selector."""
        return self.named(text.removeprefix("node/")) or self.match_requirements(parse_selector(text))

    def by_label(self, key: str) -> Topology:
        if key not in self._by_label:
            self._by_label[key] = _topology([node.metadata.labels.get(key) for node in self._nodes])
        return self._by_label[key]

    @cached_property
    def domain_per_node(self) -> Topology:
        return _topology(list(self.position))

    @cached_property
    def single_domain(self) -> Topology:
        return _topology([""] * len(self._nodes))

    @cached_property
    def label_keys(self) -> set[str]:
        return {key for node in self._nodes for key in node.metadata.labels}

    @cached_property
    def cordoned(self) -> NodeSet:
        return to_node_set(position for position, node in enumerate(self._nodes) if node.spec.unschedulable)

    @cached_property
    def by_taints(self) -> dict[tuple[Taint, ...], NodeSet]:
        found: dict[tuple[Taint, ...], NodeSet] = {}
        for position, node in enumerate(self._nodes):
            found[node.spec.taints] = found.get(node.spec.taints, 0) | 1 << position
        return found

    def group_by_untolerated_taints(self, tolerations: tuple[Toleration, ...]) -> list[tuple[NodeSet, list[Taint]]]:
        """Disjoint sets of nodes, each with its taints that these tolerations leave unanswered."""
        if tolerations not in self._repelling:
            pairs = ((nodes, find_untolerated_taints(taints, tolerations)) for taints, nodes in self.by_taints.items())
            self._repelling[tolerations] = [(nodes, taints) for nodes, taints in pairs if taints]
        return self._repelling[tolerations]

    def match_requirement(self, requirement: Requirement) -> NodeSet:
        """The nodes whose labels meet a requirement."""
        if requirement not in self._meeting:
            self._meeting[requirement] = self._meeting_in(self.by_label(requirement.key), requirement)
        return self._meeting[requirement]

    def match_requirements(self, requirements: Iterable[Requirement]) -> NodeSet:
        return self.all & ~union(self.all & ~self.match_requirement(requirement) for requirement in requirements)

    def _meeting_in(self, topology: Topology, requirement: Requirement) -> NodeSet:
        values = requirement.values if requirement.operator == "In" else topology.domains
        labelled = union(topology.domains.get(value, 0) for value in values if requirement.accepts(value))
        return labelled | (self.all & ~topology.nodes_with_domain if requirement.accepts(None) else 0)

    def match_each_requirement(self, term: NodeSelectorTerm) -> list[tuple[Requirement, NodeSet]]:
        """Each requirement of a term with the nodes that meet it. One that the scheduler cannot parse has none."""
        return [
            *((r, self.match_requirement(r) if _parses(r) else 0) for r in term.match_expressions),
            *((r, self._meeting_in(self.domain_per_node, r) if len(r.values) == 1 else 0) for r in term.match_fields),
        ]

    def match_selector(self, selector: NodeSelector | None, *, labels_only: bool = False) -> NodeSet:
        """The nodes that match any term; all of them if there is no selector."""
        if selector is None:
            return self.all
        result = 0
        for term in selector.node_selector_terms:
            if term.match_expressions or term.match_fields:
                parts = self.match_each_requirement(NodeSelectorTerm(term.match_expressions) if labels_only else term)
                result |= self.all & ~union(self.all & ~nodes for _, nodes in parts)
        return result


class _ChangedIndex(NodeIndex):
    """Corrects its base's masks, which is far quicker than making them anew."""

    def __init__(self, base: NodeIndex, nodes: Iterable[Node]) -> None:
        self._base, self._nodes, self.position = base, list(base), dict(base.position)
        self._changed: dict[int, Node] = {}
        for node in nodes:
            at = self.position.setdefault(node.name, len(self._nodes))
            self._nodes[at : at + 1] = [node]
            self._changed[at] = node
        self.all = (1 << len(self._nodes)) - 1
        self._by_label = {}
        self._start_cache()

    def _corrected(self, masks: Mapping[_Key, NodeSet], key_of: Callable[[Node], _Key | None]) -> dict[_Key, NodeSet]:
        found = dict(masks)
        for at, node in self._changed.items():
            if at < len(self._base) and (old := key_of(self._base[at])) is not None:
                found[old] &= ~(1 << at)
                if not found[old]:
                    del found[old]
            if (new := key_of(node)) is not None:
                found[new] = found.get(new, 0) | 1 << at
        return found

    def by_label(self, key: str) -> Topology:
        if key not in self._by_label:
            base = self._base.by_label(key)
            domain_of, covered = [*base.domain_of, *[None] * (len(self) - len(self._base))], base.nodes_with_domain
            for at, node in self._changed.items():
                domain_of[at] = node.metadata.labels.get(key)
                covered = covered & ~(1 << at) | (domain_of[at] is not None) << at
            domains = self._corrected(base.domains, lambda node: node.metadata.labels.get(key))
            self._by_label[key] = Topology(domain_of, domains, covered)
        return self._by_label[key]

    @cached_property
    def by_taints(self) -> dict[tuple[Taint, ...], NodeSet]:
        return self._corrected(self._base.by_taints, lambda node: node.spec.taints)

    @cached_property
    def cordoned(self) -> NodeSet:
        own = to_node_set(at for at, node in self._changed.items() if node.spec.unschedulable)
        return self._base.cordoned & ~to_node_set(self._changed) | own


def _parses(requirement: Requirement) -> bool:
    takes_values = requirement.operator not in ("Exists", "DoesNotExist")
    return bool(requirement.values) == takes_values and all(map(_LABEL_VALUE.fullmatch, requirement.values))
