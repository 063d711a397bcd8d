"""The pods that one rule cares about, counted by topology domain."""

from collections import Counter
from collections.abc import Callable, Iterable

from unpend.cluster.node_sets import NodeIndex, NodeSet, Topology, union
from unpend.model.objects.pods import Pod
from unpend.scheduling.filter_scenario import FilterScenario


class DomainCounts:
    def __init__(
        self,
        nodes: NodeIndex,
        topology: Topology,
        pods: Iterable[Pod],
        concerns: Callable[[Pod], bool],
        *,
        removable: Iterable[Pod] | None = None,
    ) -> None:
        """`pods` are residents, and `concerns` says whether an arriving pod joins them.

        The scheduler sometimes subtracts pods that it never counted: those are `removable`.
        """
        self.topology, self._concerns = topology, concerns
        self._by_node = self._place(nodes, pods)
        self._removable = self._by_node if removable is None else self._place(nodes, removable)
        self.counts: Counter[str | None] = Counter()
        for node, present in self._by_node.items():
            self.counts[topology.domain_of[node]] += len(present)
        self._occupied = union(topology.domains[domain] for domain in self.counts if domain is not None)

    def _place(self, nodes: NodeIndex, pods: Iterable[Pod]) -> dict[int, list[Pod]]:
        placed: dict[int, list[Pod]] = {}
        for pod in pods:
            node = nodes.position[pod.spec.node_name]
            if self.topology.domain_of[node] is not None:
                placed.setdefault(node, []).append(pod)
        return placed

    def pods_in_domain_of(self, node: int) -> list[Pod]:
        """The members in a node's domain."""
        domain_of = self.topology.domain_of
        return [pod for other, pods in self._by_node.items() if domain_of[other] == domain_of[node] for pod in pods]

    def compute_changed_counts(self, scenario: FilterScenario) -> dict[int, int]:
        """For each node whose own change alters it, the count in its domain."""
        change: Counter[int] = Counter()
        for node in min(self._removable, scenario.leaving, key=len):
            change[node] -= sum(pod in scenario.leaving.get(node, ()) for pod in self._removable.get(node, ()))
        for node, pods in scenario.arriving.items():
            change[node] += sum(map(self._concerns, pods))
        domain_of = self.topology.domain_of
        return {n: self.counts[domain_of[n]] + by for n, by in change.items() if by and domain_of[n] is not None}

    def find_occupied_nodes(self, scenario: FilterScenario) -> NodeSet:
        """The nodes that have a member in their domain."""
        nodes = self._occupied
        for node, count in self.compute_changed_counts(scenario).items():
            nodes = nodes | 1 << node if count > 0 else nodes & ~(1 << node)
        return nodes
