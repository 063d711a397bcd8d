"""Counts the pods that one rule cares about, by topology domain."""

from collections import Counter
from collections.abc import Callable, Iterable

from unpend.cluster.node_sets import NodeIndex, NodeSet, Topology, union
from unpend.model.objects.pods import Pod
from unpend.scheduling.filter_scenario import FilterScenario


class DomainCounts:
    """How many matching pods each domain has, and how a scenario changes that."""

    def __init__(
        self,
        nodes: NodeIndex,
        topology: Topology,
        pods: Iterable[Pod],
        matches: Callable[[Pod], bool],
        *,
        removable: Iterable[Pod] | None = None,
    ) -> None:
        """Counts `pods`, which are assigned to nodes. `matches` says whether an arriving pod counts too.

        When pods leave, the scheduler sometimes subtracts some that it never counted. For such a rule, `removable` has
        all the pods that it would subtract.
        """
        self.topology = topology
        self._matches = matches
        self._pods_by_node = self._group_by_node(nodes, pods)
        self._removable_by_node = self._pods_by_node if removable is None else self._group_by_node(nodes, removable)
        self.counts: Counter[str | None] = Counter()
        for node, node_pods in self._pods_by_node.items():
            self.counts[topology.domain_of[node]] += len(node_pods)
        self._occupied_nodes = union(topology.domains[domain] for domain in self.counts if domain is not None)

    def _group_by_node(self, nodes: NodeIndex, pods: Iterable[Pod]) -> dict[int, list[Pod]]:
        """Groups pods by node, and leaves out the nodes that are in no domain."""
        by_node: dict[int, list[Pod]] = {}
        for pod in pods:
            node = nodes.position[pod.spec.node_name]
            if self.topology.domain_of[node] is not None:
                by_node.setdefault(node, []).append(pod)
        return by_node

    def pods_in_domain_of(self, node: int) -> list[Pod]:
        """The counted pods in a node's domain."""
        domain_of = self.topology.domain_of
        pods = []
        for other_node, node_pods in self._pods_by_node.items():
            if domain_of[other_node] == domain_of[node]:
                pods += node_pods
        return pods

    def compute_changed_counts(self, scenario: FilterScenario) -> dict[int, int]:
        """Returns the new count in a node's domain, for each node whose leaving and arriving pods change it."""
        changes: Counter[int] = Counter()
        # Only a node that is in both can change, so the shorter one is enough to walk.
        for node in min(self._removable_by_node, scenario.leaving, key=len):
            leaving = scenario.leaving.get(node, ())
            changes[node] -= sum(pod in leaving for pod in self._removable_by_node.get(node, ()))
        for node, pods in scenario.arriving.items():
            changes[node] += sum(map(self._matches, pods))

        changed_counts = {}
        for node, change in changes.items():
            domain = self.topology.domain_of[node]
            if change and domain is not None:
                changed_counts[node] = self.counts[domain] + change
        return changed_counts

    def find_occupied_nodes(self, scenario: FilterScenario) -> NodeSet:
        """The nodes that have a counted pod in their domain."""
        nodes = self._occupied_nodes
        for node, count in self.compute_changed_counts(scenario).items():
            if count > 0:
                nodes |= 1 << node
            else:
                nodes &= ~(1 << node)
        return nodes
