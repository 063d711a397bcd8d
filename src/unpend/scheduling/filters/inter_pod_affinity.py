"""The pod's affinity and anti-affinity must hold, and so must the anti-affinity of the pods that have a node."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from unpend.cluster.cluster import NAMESPACE_NAME_LABEL, Cluster
from unpend.cluster.node_sets import union
from unpend.model.meta import Namespace
from unpend.model.objects.pods import Pod, PodAffinityTerm
from unpend.scheduling.blockers import (
    ExistingPodAntiAffinityConflict,
    PodAffinityMismatch,
    PodAntiAffinityConflict,
    UncheckedRule,
)
from unpend.scheduling.domain_counts import DomainCounts
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    tries_empty_labels = context.kube_version.negative_namespace_selector_matches_all
    make_matcher = partial(_TermMatcher, cluster, pod, tries_empty_labels=tries_empty_labels)
    affinity_matchers = [make_matcher(term) for term in pod.spec.affinity.pod_affinity.required]
    anti_affinity_matchers = [make_matcher(term) for term in pod.spec.affinity.pod_anti_affinity.required]
    own_matchers = affinity_matchers + anti_affinity_matchers

    existing_conflicts, unchecked_causes = _find_existing_conflicts(cluster, pod)
    unchecked_causes |= {matcher.why_unchecked for matcher in own_matchers if matcher.why_unchecked}
    unchecked = [
        FilterFailure(cluster.nodes.all, UncheckedRule("an affinity term's namespaceSelector", cause))
        for cause in unchecked_causes
    ]
    # With nothing to check the scheduler skips this filter, and so overlooks nominated pods too.
    if not own_matchers and not any(conflict.conflicting_pods.counts for conflict in existing_conflicts):
        return PreparedFilter(unchecked)

    affinity = None
    if affinity_matchers and all(matcher.can_see_all_pods() for matcher in affinity_matchers):
        affinity = _RequiredAffinity(cluster, pod, affinity_matchers)
    conflicts: list[PodAntiAffinityConflict | ExistingPodAntiAffinityConflict] = [
        *(_make_own_conflict(cluster, matcher) for matcher in anti_affinity_matchers),
        *existing_conflicts,
    ]

    def find_failures(scenario: FilterScenario) -> Iterator[FilterFailure]:
        if affinity:
            yield from affinity.find_failures(scenario)
        for conflict in conflicts:
            yield FilterFailure(conflict.conflicting_pods.find_occupied_nodes(scenario), conflict)

    return PreparedFilter(unchecked, find_failures)


class _TermMatcher:
    """Applies one pod's affinity or anti-affinity term to other pods."""

    def __init__(
        self, cluster: Cluster, owner: Pod, term: PodAffinityTerm, *, tries_empty_labels: bool = False
    ) -> None:
        """From 1.34 the scheduler `tries_empty_labels` on the incoming pod's namespace selector.

        That is a bug of its own: a selector such as `team NotIn (ops)` then matches every namespace.
        """
        self._cluster = cluster
        self.term = term
        self._named_namespaces = term.namespaces
        self._covers_all_namespaces = False
        # Why it is not known which namespaces the term selects.
        self.why_unchecked: str | None = None

        selector = term.namespace_selector
        if selector is None:
            self._named_namespaces = term.namespaces or (owner.namespace,)
        elif tries_empty_labels and selector.matches({}):
            self._covers_all_namespaces = True
        elif any(requirement.key != NAMESPACE_NAME_LABEL for requirement in selector.requirements):
            self.why_unchecked = cluster.why_unread_or_omitted(Namespace)

    def matches(self, pod: Pod) -> bool:
        return self.matches_labels(pod) and self._covers_namespace(pod.namespace)

    def matches_labels(self, pod: Pod) -> bool:
        return self.term.label_selector is not None and self.term.label_selector.matches(pod.metadata.labels)

    def find_assigned_pods(self) -> list[Pod]:
        """The matching pods that have a node."""
        selector = self.term.label_selector
        if selector is None:
            return []
        assigned_pods = self._cluster.assigned_pods
        namespaces = assigned_pods.namespaces if self.term.namespace_selector else dict.fromkeys(self._named_namespaces)
        pods: list[Pod] = []
        for namespace in namespaces:
            if self._covers_namespace(namespace):
                pods += assigned_pods.find_matching(namespace, selector.requirements)
        return pods

    def can_see_all_pods(self) -> bool:
        """Whether every pod that the term could match was read."""
        if self.why_unchecked:
            return False
        if self.term.namespace_selector:
            return not self._cluster.why_unread(Pod)
        return not any(self._cluster.why_unread(Pod, namespace) for namespace in self._named_namespaces)

    def _covers_namespace(self, namespace: str) -> bool:
        if self._covers_all_namespaces or namespace in self._named_namespaces:
            return True
        selector = self.term.namespace_selector
        if selector is None or self.why_unchecked:
            return False
        return selector.matches(self._cluster.namespace_labels(namespace))


class _RequiredAffinity:
    """A pod's affinity terms, taken together: another pod counts only if it matches all of them."""

    def __init__(self, cluster: Cluster, pod: Pod, matchers: list[_TermMatcher]) -> None:
        def matches_all(other_pod: Pod) -> bool:
            return all(matcher.matches(other_pod) for matcher in matchers)

        self._nodes = nodes = cluster.nodes
        terms = tuple(matcher.term for matcher in matchers)
        topologies = {term.topology_key: nodes.by_label(term.topology_key) for term in terms}
        labelled_nodes = union(topology.nodes_with_domain for topology in topologies.values())
        matching_pods = [
            other_pod
            for other_pod in matchers[0].find_assigned_pods()
            if matches_all(other_pod) and labelled_nodes >> nodes.position[other_pod.spec.node_name] & 1
        ]
        self._blockers = [
            PodAffinityMismatch(key, terms, DomainCounts(nodes, topology, matching_pods, matches_all))
            for key, topology in topologies.items()
        ]
        # Needed only for a pod that matches its own terms.
        self._cluster_wide_counts: DomainCounts | None = None
        if matches_all(pod):
            self._cluster_wide_counts = DomainCounts(nodes, nodes.single_domain, matching_pods, matches_all)

    def find_failures(self, scenario: FilterScenario) -> Iterator[FilterFailure]:
        # The first of a group of pods that want each other may go to any node that has the topology key.
        nodes_where_first = 0
        if self._cluster_wide_counts:
            nodes_where_first = self._nodes.all & ~self._cluster_wide_counts.find_occupied_nodes(scenario)
        for blocker in self._blockers:
            counts = blocker.matching_pods
            allowed = counts.find_occupied_nodes(scenario) | (nodes_where_first & counts.topology.nodes_with_domain)
            yield FilterFailure(self._nodes.all & ~allowed, blocker)


def _make_own_conflict(cluster: Cluster, matcher: _TermMatcher) -> PodAntiAffinityConflict:
    key = matcher.term.topology_key
    counts = DomainCounts(cluster.nodes, cluster.nodes.by_label(key), matcher.find_assigned_pods(), matcher.matches)
    return PodAntiAffinityConflict(key, matcher.term, counts)


def _find_existing_conflicts(cluster: Cluster, pod: Pod) -> tuple[list[ExistingPodAntiAffinityConflict], set[str]]:
    """Finds the pods whose anti-affinity matches this pod.

    Returns a blocker for each topology key, and the causes for which some terms could not be checked.
    """

    def avoids_pod(key: str, other_pod: Pod) -> bool:
        terms = other_pod.spec.affinity.pod_anti_affinity.required
        return any(term.topology_key == key and _TermMatcher(cluster, other_pod, term).matches(pod) for term in terms)

    pods_by_key: dict[str, list[Pod]] = defaultdict(list)
    unchecked_causes = set()
    for other_pod, term in cluster.assigned_pods.find_anti_affinity_candidates(pod.metadata.labels):
        matcher = _TermMatcher(cluster, other_pod, term)
        if matcher.matches(pod):
            pods_by_key[term.topology_key].append(other_pod)
        elif matcher.why_unchecked and matcher.matches_labels(pod):
            unchecked_causes.add(matcher.why_unchecked)

    # A nominated pod may arrive in a scenario, so its keys need a blocker too.
    keys = set(pods_by_key)
    for nominated_pod in cluster.nominated_pods:
        for term in nominated_pod.spec.affinity.pod_anti_affinity.required:
            keys.add(term.topology_key)

    conflicts = []
    for key in sorted(keys):
        counts = DomainCounts(cluster.nodes, cluster.nodes.by_label(key), pods_by_key[key], partial(avoids_pod, key))
        conflicts.append(ExistingPodAntiAffinityConflict(key, counts))
    return conflicts, unchecked_causes
