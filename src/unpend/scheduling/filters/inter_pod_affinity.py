"""The pod's affinity and anti-affinity, and the anti-affinity of the pods that are there already."""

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


class _Term:
    """One pod's term, applied to other pods."""

    def __init__(self, cluster: Cluster, owner: Pod, term: PodAffinityTerm, *, buggy: bool = False) -> None:
        self._cluster, self.term = cluster, term
        selector = term.namespace_selector
        self._named = term.namespaces or (() if selector else (owner.namespace,))
        # From 1.34 the scheduler also tries the incoming pod's namespace selector on no labels at all.
        self._everywhere = buggy and selector is not None and selector.matches({})
        by_label = selector and any(requirement.key != NAMESPACE_NAME_LABEL for requirement in selector.requirements)
        self.doubt = cluster.why_unread_or_omitted(Namespace) if by_label and not self._everywhere else None

    def _covers(self, namespace: str) -> bool:
        if self._everywhere or namespace in self._named:
            return True
        selector = self.term.namespace_selector
        return selector is not None and not self.doubt and selector.matches(self._cluster.namespace_labels(namespace))

    def selects(self, pod: Pod) -> bool:
        return self.selects_labels(pod) and self._covers(pod.namespace)

    def selects_labels(self, pod: Pod) -> bool:
        return self.term.label_selector is not None and self.term.label_selector.matches(pod.metadata.labels)

    def residents(self) -> list[Pod]:
        residents, selector = self._cluster.assigned_pods, self.term.label_selector
        if selector is None:
            return []
        namespaces = residents.namespaces if self.term.namespace_selector else dict.fromkeys(self._named)
        return [
            pod
            for name in namespaces
            if self._covers(name)
            for pod in residents.find_matching(name, selector.requirements)
        ]

    def sees_all_pods(self) -> bool:
        namespaces = (None,) if self.term.namespace_selector else self._named
        return not self.doubt and not any(self._cluster.why_unread(Pod, name) for name in namespaces)


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster, nodes, affinity = context.cluster, context.cluster.nodes, pod.spec.affinity
    own_term = partial(_Term, cluster, pod, buggy=context.kube_version.negative_namespace_selector_matches_all)
    wanted = [own_term(term) for term in affinity.pod_affinity.required]
    unwanted = [own_term(term) for term in affinity.pod_anti_affinity.required]
    avoided_by, their_doubts = _avoided_by(cluster, pod)
    causes = {term.doubt for term in wanted + unwanted if term.doubt} | their_doubts
    doubts = [
        FilterFailure(nodes.all, UncheckedRule("an affinity term's namespaceSelector", cause)) for cause in causes
    ]
    # With nothing to check the scheduler skips this filter, and so overlooks nominated pods too.
    if not wanted and not unwanted and not any(blocker.conflicting_pods.counts for blocker in avoided_by):
        return PreparedFilter(doubts)

    companions = _Companions(cluster, pod, wanted) if wanted and all(t.sees_all_pods() for t in wanted) else None
    avoids = [
        PodAntiAffinityConflict(
            t.term.topology_key,
            t.term,
            DomainCounts(nodes, nodes.by_label(t.term.topology_key), t.residents(), t.selects),
        )
        for t in unwanted
    ]

    def violations(scenario: FilterScenario) -> Iterator[FilterFailure]:
        if companions:
            yield from companions.lacking(scenario)
        for ours in avoids:
            yield FilterFailure(ours.conflicting_pods.find_occupied_nodes(scenario), ours)
        for theirs in avoided_by:
            yield FilterFailure(theirs.conflicting_pods.find_occupied_nodes(scenario), theirs)

    return PreparedFilter(doubts, violations)


class _Companions:
    """A pod counts only if it meets all the affinity terms."""

    def __init__(self, cluster: Cluster, pod: Pod, terms: list[_Term]) -> None:
        def suits(other: Pod) -> bool:
            return all(term.selects(other) for term in terms)

        self._nodes = nodes = cluster.nodes
        keys = dict.fromkeys(term.term.topology_key for term in terms)
        labelled = union(nodes.by_label(key).nodes_with_domain for key in keys)
        pods = [p for p in terms[0].residents() if suits(p) and labelled >> nodes.position[p.spec.node_name] & 1]
        written = tuple(term.term for term in terms)
        self._blockers = [
            PodAffinityMismatch(key, written, DomainCounts(nodes, nodes.by_label(key), pods, suits)) for key in keys
        ]
        self._anywhere = DomainCounts(nodes, nodes.single_domain, pods, suits) if suits(pod) else None

    def lacking(self, scenario: FilterScenario) -> Iterator[FilterFailure]:
        # The first of a group that only wants its own kind may go anywhere.
        founding = self._nodes.all & ~self._anywhere.find_occupied_nodes(scenario) if self._anywhere else 0
        for blocker in self._blockers:
            crowd = blocker.matching_pods
            yield FilterFailure(
                self._nodes.all & ~(crowd.find_occupied_nodes(scenario) | founding & crowd.topology.nodes_with_domain),
                blocker,
            )


def _avoided_by(cluster: Cluster, pod: Pod) -> tuple[list[ExistingPodAntiAffinityConflict], set[str]]:
    """A blocker for each topology key, and the causes for which some terms could not be checked."""

    def avoids(key: str, other: Pod) -> bool:
        terms = other.spec.affinity.pod_anti_affinity.required
        return any(term.topology_key == key and _Term(cluster, other, term).selects(pod) for term in terms)

    by_key: dict[str, list[Pod]] = defaultdict(list)
    doubts = set()
    for other, written in cluster.assigned_pods.find_anti_affinity_candidates(pod.metadata.labels):
        term = _Term(cluster, other, written)
        if term.selects(pod):
            by_key[written.topology_key].append(other)
        elif term.doubt and term.selects_labels(pod):
            doubts.add(term.doubt)
    nominated = {
        t.topology_key for other in cluster.nominated_pods for t in other.spec.affinity.pod_anti_affinity.required
    }
    nodes = cluster.nodes
    blockers = [
        ExistingPodAntiAffinityConflict(
            key, DomainCounts(nodes, nodes.by_label(key), by_key[key], partial(avoids, key))
        )
        for key in sorted({*by_key, *nominated})
    ]
    return blockers, doubts
