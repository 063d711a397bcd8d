"""Runs a profile's filters for one pod."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from unpend.model.node_sets import NodeSet, union
from unpend.model.pods import Pod
from unpend.model.requests import requests
from unpend.model.room import PodsByNode
from unpend.scheduling.blockers import Blocker, Unchecked
from unpend.scheduling.checks import Check, Context, Failure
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
from unpend.scheduling.scenarios import Scenario

_FILTERS: dict[str, Callable[[Pod, Context], Check]] = {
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


class Rejection(NamedTuple):
    plugin: str
    blocker: Blocker


class Result(NamedTuple):
    """The failures of each filter that has any, in the scheduler's order."""

    by_filter: list[list[Failure]]

    @property
    def failures(self) -> list[Failure]:
        return [failure for failures in self.by_filter for failure in failures]

    @property
    def blocked(self) -> NodeSet:
        return union(f.nodes for f in self.failures if not isinstance(f.blocker, Unchecked))

    @property
    def doubted(self) -> NodeSet:
        return union(f.nodes for f in self.failures if isinstance(f.blocker, Unchecked))

    def certain(self) -> "Result":
        return Result([[f for f in failures if not isinstance(f.blocker, Unchecked)] for failures in self.by_filter])

    def reported(self, nodes: NodeSet) -> Iterator[Failure]:
        """What the scheduler would see on these nodes: it stops at the first filter that fails."""
        for failures in self.by_filter:
            lanes: dict[str, NodeSet] = {}
            for failure in failures:
                if fresh := failure.nodes & nodes & ~lanes.get(failure.lane, 0):
                    lanes[failure.lane] = lanes.get(failure.lane, 0) | fresh
                    yield failure.on(fresh)
            nodes &= ~union(lanes.values())


class Filtering:
    def __init__(self, pod: Pod, context: Context) -> None:
        self.pod, self.context = pod, context
        profile, cluster = context.profile, context.cluster
        names = [name for name in _FILTERS if name in profile.filters or name in profile.pre_filters]
        checks = {name: _FILTERS[name](pod, context) for name in names}
        early = {name: checks[name] for name in profile.pre_filters if name in checks}
        self.rejections = [Rejection(name, blocker) for name, check in early.items() for blocker in check.rejections]
        self.candidates = cluster.nodes.all
        for check in early.values():
            self.candidates &= cluster.nodes.all if check.candidates is None else check.candidates
        self._checks = [checks[name] for name in profile.filters if name in checks]
        # A filter that is disabled still narrows the nodes if its PreFilter is not.
        self._checks += [
            Check([failure.on(failure.nodes & ~check.candidates) for failure in check.fixed])
            for name, check in early.items()
            if check.candidates is not None and name not in profile.filters
        ]
        self._checks = [check for check in self._checks if check.fixed or check.varying]
        self._add_doubts()
        self.nominated = self._nominated()

    def _add_doubts(self) -> None:
        cluster, profile = self.context.cluster, self.context.profile

        def doubt(what: str, cause: str, *, unseen: bool = False) -> Check:
            return Check([Failure(cluster.nodes.all, Unchecked(what, cause, unseen=unseen))])

        if cause := cluster.gap(Pod):
            place = next((i for i, check in enumerate(self._checks) if check.varying), len(self._checks))
            self._checks.insert(place, doubt("what other pods use", cause, unseen=True))
        for plugin in profile.custom_plugins:
            self._checks.append(doubt(f"scheduler plugin {plugin}", "only the default plugins are simulated"))
        for extender in profile.extenders:
            managed = {resource.name for resource in extender.managed_resources}
            if not managed or not managed.isdisjoint(requests(self.pod)):
                self._checks.append(doubt("the scheduler's extender", "extenders are not called"))

    def _nominated(self) -> PodsByNode:
        cluster, found = self.context.cluster, dict[int, list[Pod]]()
        for other in cluster.nominated:
            if other is not self.pod and other.spec.priority >= self.pod.spec.priority:
                found.setdefault(cluster.nodes.position[other.status.nominated_node_name], []).append(other)
        return found

    def run(self, scenario: Scenario) -> Result:
        """A node must pass both with and without the pods that are nominated for it."""
        arriving = {node: pods for node, pods in self.nominated.items() if scenario.nodes >> node & 1}
        if not arriving:
            return Result(self._failures(scenario))
        nominated_nodes = union(1 << node for node in arriving)
        return Result(
            self._failures(scenario.receiving(arriving)) + self._failures(scenario._replace(nodes=nominated_nodes))
        )

    def _failures(self, scenario: Scenario) -> list[list[Failure]]:
        by_filter = []
        for check in self._checks:
            failures = [*check.fixed, *check.varying(scenario)] if check.varying else check.fixed
            if found := [one.on(nodes) for one in failures if (nodes := one.nodes & scenario.nodes)]:
                by_filter.append(found)
        return by_filter
