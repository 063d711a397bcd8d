"""A pod may not put its domain more than maxSkew ahead of the emptiest one."""

from collections.abc import Iterator
from heapq import nsmallest

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.model.objects.pods import Pod, TopologySpreadConstraint
from unpend.model.selectors import Requirement, Requirements, labels_match, requirements_from_labels
from unpend.scheduling.blockers import MaxSkewExceeded, SpreadLabelMissing, UncheckedRule
from unpend.scheduling.domain_counts import DomainCounts
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.node_selection import find_nodes_selected_by


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    nodes = cluster.nodes
    constraints = pod.spec.topology_spread_constraints
    if not constraints and context.profile.has_hard_default_spread:
        rule = "the profile's default spread constraints"
        unchecked = UncheckedRule(rule, "they are not simulated", "topology-spread", is_missing_data=False)
        return PreparedFilter([FilterFailure(nodes.all, unchecked)])
    hard_constraints = [constraint for constraint in constraints if constraint.when_unsatisfiable == "DoNotSchedule"]
    if not hard_constraints:
        return PreparedFilter()

    # A node counts for a constraint only if it has the topology keys of all of them.
    labelled_nodes = nodes.match_requirements(
        Requirement(constraint.topology_key, "Exists") for constraint in hard_constraints
    )
    spreads = [_Spread(cluster, pod, constraint, labelled_nodes) for constraint in hard_constraints]
    are_pods_known = not cluster.why_unread(Pod, pod.namespace)

    def find_failures(scenario: FilterScenario) -> Iterator[FilterFailure]:
        for spread in spreads:
            key = spread.constraint.topology_key
            yield FilterFailure(nodes.all & ~nodes.by_label(key).nodes_with_domain, SpreadLabelMissing(key))
            if are_pods_known:
                yield spread.find_skew_failure(scenario)

    return PreparedFilter(find_dynamic_failures=find_failures)


class _Spread:
    """How the pods that match one constraint are spread over its domains."""

    def __init__(
        self, cluster: Cluster, pod: Pod, constraint: TopologySpreadConstraint, labelled_nodes: NodeSet
    ) -> None:
        self.constraint = constraint
        self._eligible_nodes = eligible = labelled_nodes & _apply_inclusion_policies(cluster, pod, constraint)
        topology = cluster.nodes.by_label(constraint.topology_key)
        self._eligible_domains = {
            domain: nodes & eligible for domain, nodes in topology.domains.items() if nodes & eligible
        }
        selector = _build_selector(pod, constraint)

        def matches(other_pod: Pod) -> bool:
            if selector is None or other_pod.namespace != pod.namespace:
                return False
            return labels_match(selector, other_pod.metadata.labels)

        matching_pods = []
        if selector is not None:
            positions = cluster.nodes.position
            matching_pods = [
                other_pod
                for other_pod in cluster.assigned_pods.find_matching(pod.namespace, selector)
                if eligible >> positions[other_pod.spec.node_name] & 1
            ]
        # An empty selector counts no pod, and none counts while it is terminating. Yet preemption subtracts both.
        counted_pods = [other_pod for other_pod in matching_pods if selector and not other_pod.is_terminating]
        self._pods = DomainCounts(cluster.nodes, topology, counted_pods, matches, removable=matching_pods)
        self._added_by_pod = 1 if matches(pod) else 0

        counts = self._pods.counts
        # A scenario changes one domain at a time, so the minimum is always in that domain or in one of these two.
        self._emptiest_domains = nsmallest(2, self._eligible_domains, key=lambda domain: counts.get(domain, 0))
        self._skewed_nodes = 0
        for domain, count in counts.items():
            if domain is not None and self._exceeds_max_skew(domain, count):
                self._skewed_nodes |= topology.domains[domain]

    def find_skew_failure(self, scenario: FilterScenario) -> FilterFailure:
        skewed_nodes = self._skewed_nodes
        for node, count in self._pods.compute_changed_counts(scenario).items():
            if not self._eligible_nodes >> node & 1:
                continue
            if self._exceeds_max_skew(self._pods.topology.domain_of[node], count):
                skewed_nodes |= 1 << node
            else:
                skewed_nodes &= ~(1 << node)
        minimums = (
            self._compute_global_minimum(domain, self._pods.counts[domain]) for domain in self._emptiest_domains
        )
        blocker = MaxSkewExceeded(
            self.constraint.topology_key, self.constraint, self._pods, self._eligible_domains, min(minimums, default=0)
        )
        return FilterFailure(skewed_nodes, blocker)

    def _exceeds_max_skew(self, domain: str | None, count: int) -> bool:
        """Whether the pod would break the constraint in a domain that has this many matching pods."""
        skew = count + self._added_by_pod - self._compute_global_minimum(domain, count)
        return skew > self.constraint.max_skew

    def _compute_global_minimum(self, domain: str | None, count: int) -> int:
        """The fewest matching pods in any domain, if that domain had this count. It is 0 below minDomains."""
        if len(self._eligible_domains) < self.constraint.min_domains:
            return 0
        other_counts = [self._pods.counts[emptiest] for emptiest in self._emptiest_domains if emptiest != domain]
        return min([count, *other_counts])


def _apply_inclusion_policies(cluster: Cluster, pod: Pod, constraint: TopologySpreadConstraint) -> NodeSet:
    """The nodes that the constraint's nodeAffinityPolicy and nodeTaintsPolicy include."""
    nodes = cluster.nodes
    included = nodes.all
    if constraint.node_affinity_policy == "Honor":
        included &= find_nodes_selected_by(pod, nodes)
    if constraint.node_taints_policy == "Honor":
        included &= ~nodes.find_untolerated(pod.spec.tolerations)
    return included


def _build_selector(pod: Pod, constraint: TopologySpreadConstraint) -> Requirements | None:
    """The constraint's label selector, with the pod's own values for its matchLabelKeys."""
    if constraint.label_selector is None:
        return None
    labels = pod.metadata.labels
    own_labels = {key: labels[key] for key in constraint.match_label_keys if key in labels}
    return constraint.label_selector.requirements + requirements_from_labels(own_labels)
