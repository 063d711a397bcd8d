"""A pod may not put its domain more than maxSkew ahead of the emptiest one."""

from collections.abc import Iterator
from heapq import nsmallest

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, union
from unpend.model.objects.pods import Pod, TopologySpreadConstraint
from unpend.model.selectors import Requirement, Requirements, labels_match, requirements_from_labels
from unpend.scheduling.blockers import MaxSkewExceeded, SpreadLabelMissing, UncheckedRule
from unpend.scheduling.domain_counts import DomainCounts
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.node_selection import find_nodes_selected_by


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster, nodes = context.cluster, context.cluster.nodes
    if not pod.spec.topology_spread_constraints and context.profile.has_hard_default_spread:
        doubt = UncheckedRule(
            "the profile's default spread constraints",
            "they are not simulated",
            "topology-spread",
            is_missing_data=False,
        )
        return PreparedFilter([FilterFailure(nodes.all, doubt)])
    hard = [c for c in pod.spec.topology_spread_constraints if c.when_unsatisfiable == "DoNotSchedule"]
    if not hard:
        return PreparedFilter()
    labelled = nodes.match_requirements(Requirement(constraint.topology_key, "Exists") for constraint in hard)
    spreads = [_Spread(cluster, pod, constraint, labelled) for constraint in hard]
    countable = not cluster.why_unread(Pod, pod.namespace)

    def violations(scenario: FilterScenario) -> Iterator[FilterFailure]:
        for spread in spreads:
            key = spread.constraint.topology_key
            yield FilterFailure(nodes.all & ~nodes.by_label(key).nodes_with_domain, SpreadLabelMissing(key))
            if countable:
                yield spread.too_skewed(scenario)

    return PreparedFilter(find_dynamic_failures=violations)


class _Spread:
    def __init__(self, cluster: Cluster, pod: Pod, constraint: TopologySpreadConstraint, labelled: NodeSet) -> None:
        nodes = cluster.nodes
        self.constraint = constraint
        self._counted = counted = labelled & _included(cluster, pod, constraint)
        topology = nodes.by_label(constraint.topology_key)
        self._domains = {name: members & counted for name, members in topology.domains.items() if members & counted}

        selector = _selector(pod, constraint)

        def matches(other: Pod) -> bool:
            return (
                other.namespace == pod.namespace
                and selector is not None
                and labels_match(selector, other.metadata.labels)
            )

        matching = [] if selector is None else cluster.assigned_pods.find_matching(pod.namespace, selector)
        matching = [other for other in matching if counted >> nodes.position[other.spec.node_name] & 1]
        # An empty selector counts no pod, and none counts while terminating; yet preemption subtracts both.
        present = [other for other in matching if selector and not other.is_terminating]
        self._crowd = DomainCounts(nodes, topology, present, matches, removable=matching)
        self._itself = int(matches(pod))
        counts = self._crowd.counts
        self._emptiest = nsmallest(2, self._domains, key=lambda domain: counts.get(domain, 0))
        self._skewed = union(
            topology.domains[d] for d, count in counts.items() if d is not None and self._fails(d, count)
        )

    def _lowest(self, domain: str | None, count: int) -> int:
        """The global minimum, if that domain had this count."""
        if len(self._domains) < self.constraint.min_domains:
            return 0
        return min([count, *(self._crowd.counts[other] for other in self._emptiest if other != domain)])

    def _fails(self, domain: str | None, count: int) -> bool:
        return count + self._itself - self._lowest(domain, count) > self.constraint.max_skew

    def too_skewed(self, scenario: FilterScenario) -> FilterFailure:
        skewed, crowd = self._skewed, self._crowd
        for node, count in crowd.compute_changed_counts(scenario).items():
            if self._counted >> node & 1:
                fails = self._fails(crowd.topology.domain_of[node], count)
                skewed = skewed | 1 << node if fails else skewed & ~(1 << node)
        lowest = min((self._lowest(domain, crowd.counts[domain]) for domain in self._emptiest), default=0)
        return FilterFailure(
            skewed, MaxSkewExceeded(self.constraint.topology_key, self.constraint, crowd, self._domains, lowest)
        )


def _included(cluster: Cluster, pod: Pod, constraint: TopologySpreadConstraint) -> NodeSet:
    nodes = cluster.nodes
    included = find_nodes_selected_by(pod, nodes) if constraint.node_affinity_policy == "Honor" else nodes.all
    if constraint.node_taints_policy == "Honor":
        included &= ~union(tainted for tainted, _ in nodes.group_by_untolerated_taints(pod.spec.tolerations))
    return included


def _selector(pod: Pod, constraint: TopologySpreadConstraint) -> Requirements | None:
    if constraint.label_selector is None:
        return None
    labels = pod.metadata.labels
    own = requirements_from_labels({key: labels[key] for key in constraint.match_label_keys if key in labels})
    return constraint.label_selector.requirements + own
