"""The interface of a filter: `prepare(pod, context)` does the work for one pod and returns a Check."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet
from unpend.model.releases import Release
from unpend.scheduling.blockers import Blocker
from unpend.scheduling.profiles import Profile
from unpend.scheduling.scenarios import Scenario


class Context(NamedTuple):
    cluster: Cluster
    profile: Profile
    release: Release


class Failure(msgspec.Struct, frozen=True):
    nodes: NodeSet
    blocker: Blocker
    # The scheduler reports the first failure of each lane of a filter. Most filters have one lane.
    lane: str = ""
    # Nodes on which preemption is not tried although the blocker is a curable one.
    final: NodeSet = 0

    def on(self, nodes: NodeSet) -> "Failure":
        return self if nodes == self.nodes else Failure(nodes, self.blocker, self.lane, self.final)


class Check(msgspec.Struct, frozen=True):
    """Failures are given in the order in which the scheduler would meet them."""

    # Failures that no other pod has a part in.
    fixed: Sequence[Failure] = ()
    varying: Callable[[Scenario], Iterable[Failure]] | None = None
    # What stops the pod whatever the node: the scheduler's PreFilter rejections.
    rejections: Sequence[Blocker] = ()
    # The only nodes that the scheduler goes on to filter, if the pod names them.
    candidates: NodeSet | None = None
