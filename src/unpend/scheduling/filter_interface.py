"""What a filter is given, and what it returns. `filters/__init__.py` says how a filter uses them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.model.kube_versions import KubeVersion
from unpend.model.selectors import NodeSelector
from unpend.scheduling.blockers import Blocker
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.scheduler_configuration import Extender


class SchedulerProfile(NamedTuple):
    """The plugins that run for one scheduler name, in their order, and their arguments."""

    pre_filters: tuple[str, ...]
    filters: tuple[str, ...]
    post_filters: tuple[str, ...]
    # The pre-filters and filters that are not among kube-scheduler's default plugins, and so are not simulated.
    custom_plugins: tuple[str, ...]
    added_affinity: NodeSelector | None
    ignored_resources: frozenset[str]
    ignored_resource_groups: frozenset[str]
    # Whether a pod without spread constraints gets a DoNotSchedule one from the profile.
    has_hard_default_spread: bool
    # Only those that filter nodes.
    extenders: tuple[Extender, ...]


class FilterContext(NamedTuple):
    """All that a filter may look at, besides the pod."""

    cluster: Cluster
    profile: SchedulerProfile
    # The supported version that is nearest to the cluster's.
    kube_version: KubeVersion


class FilterFailure(msgspec.Struct, frozen=True):
    """A blocker, and the nodes that it keeps the pod off."""

    nodes: NodeSet
    blocker: Blocker
    # The scheduler reports a node's first failure in each reason group of a filter. Most filters have one group.
    reason_group: str = ""
    # The nodes on which preemption is not tried, although the blocker is a resolvable one.
    unresolvable_nodes: NodeSet = 0

    def with_nodes(self, nodes: NodeSet) -> "FilterFailure":
        if nodes == self.nodes:
            return self
        return FilterFailure(nodes, self.blocker, self.reason_group, self.unresolvable_nodes)


class PreparedFilter(msgspec.Struct, frozen=True):
    """One filter's work for one pod. Its failures are in the order in which the scheduler would meet them."""

    # The failures in which no other pod has a part.
    static_failures: Sequence[FilterFailure] = ()
    # Finds the failures that depend on other pods.
    find_dynamic_failures: Callable[[FilterScenario], Iterable[FilterFailure]] | None = None
    # What stops the pod whatever the node: the scheduler's PreFilter rejections.
    prefilter_blockers: Sequence[Blocker] = ()
    # The only nodes that the scheduler goes on to filter, if the pod names them.
    candidate_nodes: NodeSet | None = None
