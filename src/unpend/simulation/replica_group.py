"""One workload's share of a forecast: the pods that it has to get placed."""

from collections.abc import Callable

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.simulation.state import RolloutState


class ReplicaGroup(msgspec.Struct, eq=False, kw_only=True):
    # As the user knows it.
    kind: str
    namespace: str
    name: str
    wanted: int
    # Its first state on a cluster. May raise RefusedError.
    build_start_state: Callable[[Cluster], RolloutState]
    # What holds its template, where that is at hand.
    subject: PodController | Pod | None = None
    # A StatefulSet makes each pod only once the one before it runs.
    ordered: bool = False
    # Why a shortfall may not be real.
    unknown_reason: str = ""
    # Pods that waited before. They compete for room, and are not the change's fault.
    already_waiting: bool = False
    # Evicted pods, each with the one that takes its place. They are gone from the cluster that `begin` is given.
    evictions: tuple[tuple[Pod, Pod], ...] = ()

    @property
    def new_pod_count(self) -> int:
        """How many are missing if it cannot begin."""
        return len(self.evictions) or self.wanted
