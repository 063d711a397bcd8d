"""The interface of a filter: `prepare(pod, context)` does the work for one pod and returns a Check."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.model.kube_versions import KubeVersion
from unpend.scheduling.blockers import Blocker
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.scheduler_profiles import SchedulerProfile


class FilterContext(NamedTuple):
    cluster: Cluster
    profile: SchedulerProfile
    kube_version: KubeVersion


class FilterFailure(msgspec.Struct, frozen=True):
    nodes: NodeSet
    blocker: Blocker
    # The scheduler reports the first failure of each lane of a filter. Most filters have one lane.
    reason_group: str = ""
    # Nodes on which preemption is not tried although the blocker is a curable one.
    unresolvable_nodes: NodeSet = 0

    def with_nodes(self, nodes: NodeSet) -> "FilterFailure":
        return (
            self
            if nodes == self.nodes
            else FilterFailure(nodes, self.blocker, self.reason_group, self.unresolvable_nodes)
        )


class PreparedFilter(msgspec.Struct, frozen=True):
    """Failures are given in the order in which the scheduler would meet them."""

    # Failures that no other pod has a part in.
    static_failures: Sequence[FilterFailure] = ()
    find_dynamic_failures: Callable[[FilterScenario], Iterable[FilterFailure]] | None = None
    # What stops the pod whatever the node: the scheduler's PreFilter rejections.
    prefilter_blockers: Sequence[Blocker] = ()
    # The only nodes that the scheduler goes on to filter, if the pod names them.
    candidate_nodes: NodeSet | None = None
