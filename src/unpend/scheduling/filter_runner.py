"""Runs a profile's filters for one pod."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from unpend.cluster.free_resources import PodsByNode
from unpend.cluster.node_sets import NodeSet, union
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests
from unpend.scheduling.blockers import Blocker, UncheckedRule
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.filters import (
    dynamic_resources,
    inter_pod_affinity,
    node_affinity,
    node_declared_features,
    node_name,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)

_FILTERS: dict[str, Callable[[Pod, FilterContext], PreparedFilter]] = {
    "NodeUnschedulable": node_unschedulable.prepare,
    "NodeName": node_name.prepare,
    "TaintToleration": taint_toleration.prepare,
    "NodeAffinity": node_affinity.prepare,
    "NodePorts": node_ports.prepare,
    "NodeResourcesFit": node_resources_fit.prepare,
    "VolumeRestrictions": volume_restrictions.prepare,
    "NodeVolumeLimits": node_volume_limits.prepare,
    "VolumeBinding": volume_binding.prepare,
    "VolumeZone": volume_zone.prepare,
    "PodTopologySpread": pod_topology_spread.prepare,
    "InterPodAffinity": inter_pod_affinity.prepare,
    "DynamicResources": dynamic_resources.prepare,
    "NodeDeclaredFeatures": node_declared_features.prepare,
}


class PreFilterRejection(NamedTuple):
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
        return union(f.nodes for f in self.failures if not isinstance(f.blocker, UncheckedRule))

    @property
    def unchecked_nodes(self) -> NodeSet:
        return union(f.nodes for f in self.failures if isinstance(f.blocker, UncheckedRule))

    def without_unchecked(self) -> "FilterResult":
        return FilterResult(
            [[f for f in failures if not isinstance(f.blocker, UncheckedRule)] for failures in self.by_filter]
        )

    def list_reported_failures(self, nodes: NodeSet) -> Iterator[FilterFailure]:
        """What the scheduler would see on these nodes: it stops at the first filter that fails."""
        for failures in self.by_filter:
            lanes: dict[str, NodeSet] = {}
            for failure in failures:
                if fresh := failure.nodes & nodes & ~lanes.get(failure.reason_group, 0):
                    lanes[failure.reason_group] = lanes.get(failure.reason_group, 0) | fresh
                    yield failure.with_nodes(fresh)
            nodes &= ~union(lanes.values())


class FilterRunner:
    def __init__(self, pod: Pod, context: FilterContext) -> None:
        self.pod, self.context = pod, context
        profile, cluster = context.profile, context.cluster
        names = [name for name in _FILTERS if name in profile.filters or name in profile.pre_filters]
        checks = {name: _FILTERS[name](pod, context) for name in names}
        early = {name: checks[name] for name in profile.pre_filters if name in checks}
        self.rejections = [
            PreFilterRejection(name, blocker) for name, check in early.items() for blocker in check.prefilter_blockers
        ]
        self.candidate_nodes = cluster.nodes.all
        for check in early.values():
            self.candidate_nodes &= cluster.nodes.all if check.candidate_nodes is None else check.candidate_nodes
        self._checks = [checks[name] for name in profile.filters if name in checks]
        # A filter that is disabled still narrows the nodes if its PreFilter is not.
        self._checks += [
            PreparedFilter(
                [failure.with_nodes(failure.nodes & ~check.candidate_nodes) for failure in check.static_failures]
            )
            for name, check in early.items()
            if check.candidate_nodes is not None and name not in profile.filters
        ]
        self._checks = [check for check in self._checks if check.static_failures or check.find_dynamic_failures]
        self._add_doubts()
        self.nominated_pods = self._nominated()

    def _add_doubts(self) -> None:
        cluster, profile = self.context.cluster, self.context.profile

        def doubt(what: str, cause: str, *, unseen: bool = False) -> PreparedFilter:
            return PreparedFilter(
                [FilterFailure(cluster.nodes.all, UncheckedRule(what, cause, is_missing_data=unseen))]
            )

        if cause := cluster.why_unread(Pod):
            place = next((i for i, check in enumerate(self._checks) if check.find_dynamic_failures), len(self._checks))
            self._checks.insert(place, doubt("what other pods use", cause, unseen=True))
        for plugin in profile.custom_plugins:
            self._checks.append(doubt(f"scheduler plugin {plugin}", "only the default plugins are simulated"))
        for extender in profile.extenders:
            managed = {resource.name for resource in extender.managed_resources}
            if not managed or not managed.isdisjoint(compute_requests(self.pod)):
                self._checks.append(doubt("the scheduler's extender", "extenders are not called"))

    def _nominated(self) -> PodsByNode:
        cluster, found = self.context.cluster, dict[int, list[Pod]]()
        for other in cluster.nominated_pods:
            if other is not self.pod and other.spec.priority >= self.pod.spec.priority:
                found.setdefault(cluster.nodes.position[other.status.nominated_node_name], []).append(other)
        return found

    def run(self, scenario: FilterScenario) -> FilterResult:
        """A node must pass both with and without the pods that are nominated for it."""
        arriving = {node: pods for node, pods in self.nominated_pods.items() if scenario.nodes >> node & 1}
        if not arriving:
            return FilterResult(self._failures(scenario))
        nominated_nodes = union(1 << node for node in arriving)
        return FilterResult(
            self._failures(scenario.with_arriving_pods(arriving))
            + self._failures(scenario._replace(nodes=nominated_nodes))
        )

    def _failures(self, scenario: FilterScenario) -> list[list[FilterFailure]]:
        by_filter = []
        for check in self._checks:
            failures = (
                [*check.static_failures, *check.find_dynamic_failures(scenario)]
                if check.find_dynamic_failures
                else check.static_failures
            )
            if found := [one.with_nodes(nodes) for one in failures if (nodes := one.nodes & scenario.nodes)]:
                by_filter.append(found)
        return by_filter
