"""Runs a profile's filters for one pod."""

from collections.abc import Iterator
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.free_resources import PodsByNode
from unpend.cluster.node_sets import NodeSet, to_node_set, union
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests
from unpend.scheduling.blockers import Blocker, UncheckedRule
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter, SchedulerProfile
from unpend.scheduling.filter_registry import FILTERS
from unpend.scheduling.filter_scenario import FilterScenario


class PreFilterRejection(NamedTuple):
    """A blocker that stops the pod whatever the node, and the plugin that found it."""

    plugin: str
    blocker: Blocker


class FilterResult(NamedTuple):
    """The failures of each filter that has any, in the scheduler's order."""

    by_filter: list[list[FilterFailure]]

    @property
    def failures(self) -> list[FilterFailure]:
        return [failure for failures in self.by_filter for failure in failures]

    @property
    def blocked_nodes(self) -> NodeSet:
        """The nodes that are known to fail some rule."""
        return union(failure.nodes for failure in self.failures if not isinstance(failure.blocker, UncheckedRule))

    @property
    def unchecked_nodes(self) -> NodeSet:
        """The nodes for which some rule could not be checked. Another rule may block them all the same."""
        return union(failure.nodes for failure in self.failures if isinstance(failure.blocker, UncheckedRule))

    def without_unchecked(self) -> "FilterResult":
        def drop_unchecked(failures: list[FilterFailure]) -> list[FilterFailure]:
            return [failure for failure in failures if not isinstance(failure.blocker, UncheckedRule)]

        return FilterResult([drop_unchecked(failures) for failures in self.by_filter])

    def list_reported_failures(self, nodes: NodeSet) -> Iterator[FilterFailure]:
        """Yields what the scheduler would see on these nodes: it stops at the first filter that a node fails."""
        for failures in self.by_filter:
            reported_by_group: dict[str, NodeSet] = {}
            for failure in failures:
                reported = reported_by_group.get(failure.reason_group, 0)
                unreported = failure.nodes & nodes & ~reported
                if unreported:
                    reported_by_group[failure.reason_group] = reported | unreported
                    yield failure.with_nodes(unreported)
            nodes &= ~union(reported_by_group.values())


class FilterRunner:
    """Prepares the filters once for a pod, and can then run them under any number of scenarios."""

    def __init__(self, pod: Pod, context: FilterContext) -> None:
        self.pod = pod
        self.context = context
        profile = context.profile
        prepared = {
            name: prepare(pod, context)
            for name, prepare in FILTERS.items()
            if name in profile.filters or name in profile.pre_filters
        }
        pre_filters = {name: prepared[name] for name in profile.pre_filters if name in prepared}
        filters = [prepared[name] for name in profile.filters if name in prepared]

        self.rejections: list[PreFilterRejection] = []
        self.candidate_nodes = context.cluster.nodes.all
        for name, pre_filter in pre_filters.items():
            for blocker in pre_filter.prefilter_blockers:
                self.rejections.append(PreFilterRejection(name, blocker))
            if pre_filter.candidate_nodes is None:
                continue
            self.candidate_nodes &= pre_filter.candidate_nodes
            if name not in profile.filters:
                # A filter that is disabled still narrows the nodes if its PreFilter is not.
                excluded = ~pre_filter.candidate_nodes
                failures = [failure.with_nodes(failure.nodes & excluded) for failure in pre_filter.static_failures]
                filters.append(PreparedFilter(failures))

        self._filters = [
            prepared_filter
            for prepared_filter in filters
            if prepared_filter.static_failures or prepared_filter.find_dynamic_failures
        ]
        self._add_unchecked_rules()
        self.nominated_pods = _find_nominated_pods(context.cluster, pod)

    def run(self, scenario: FilterScenario) -> FilterResult:
        """Filters the scenario's nodes. A node must pass both with and without the pods that are nominated for it."""
        arriving = {node: pods for node, pods in self.nominated_pods.items() if scenario.nodes >> node & 1}
        if not arriving:
            return FilterResult(self._find_failures(scenario))
        with_nominated = self._find_failures(scenario.with_arriving_pods(arriving))
        without_nominated = self._find_failures(scenario._replace(nodes=to_node_set(arriving)))
        return FilterResult(with_nominated + without_nominated)

    def _find_failures(self, scenario: FilterScenario) -> list[list[FilterFailure]]:
        nodes = scenario.nodes
        by_filter = []
        for prepared_filter in self._filters:
            failures = prepared_filter.static_failures
            if prepared_filter.find_dynamic_failures:
                failures = [*failures, *prepared_filter.find_dynamic_failures(scenario)]
            in_scenario = [failure.with_nodes(failure.nodes & nodes) for failure in failures if failure.nodes & nodes]
            if in_scenario:
                by_filter.append(in_scenario)
        return by_filter

    def _add_unchecked_rules(self) -> None:
        """Adds what no single filter answers for: pods that were not read, custom plugins and extenders."""
        cluster = self.context.cluster

        def fail_everywhere(rule: UncheckedRule) -> PreparedFilter:
            return PreparedFilter([FilterFailure(cluster.nodes.all, rule)])

        if cause := cluster.why_unread(Pod):
            # The filters that do not look at other pods come first, so that what they report stays certain.
            unread_pods = fail_everywhere(UncheckedRule("what other pods use", cause))
            self._filters.insert(_find_first_dynamic_position(self._filters), unread_pods)
        self._filters += map(fail_everywhere, _list_unsimulated_rules(self.pod, self.context.profile))


def _find_first_dynamic_position(filters: list[PreparedFilter]) -> int:
    """The position of the first filter that depends on other pods, or the end if none does."""
    for position, prepared_filter in enumerate(filters):
        if prepared_filter.find_dynamic_failures:
            return position
    return len(filters)


def _list_unsimulated_rules(pod: Pod, profile: SchedulerProfile) -> Iterator[UncheckedRule]:
    for plugin in profile.custom_plugins:
        cause = "only the default plugins are simulated"
        yield UncheckedRule(f"scheduler plugin {plugin}", cause, is_missing_data=False)
    for extender in profile.extenders:
        managed = {resource.name for resource in extender.managed_resources}
        if not managed or not managed.isdisjoint(compute_requests(pod)):
            yield UncheckedRule("the scheduler's extender", "extenders are not called", is_missing_data=False)


def _find_nominated_pods(cluster: Cluster, pod: Pod) -> PodsByNode:
    """The nominated pods that this pod must leave space for: those of equal or higher priority."""
    by_node: dict[int, list[Pod]] = {}
    for nominated in cluster.nominated_pods:
        if nominated is not pod and nominated.spec.priority >= pod.spec.priority:
            node = cluster.nodes.position[nominated.status.nominated_node_name]
            by_node.setdefault(node, []).append(nominated)
    return by_node
