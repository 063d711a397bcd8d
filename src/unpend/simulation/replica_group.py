"""One workload's share of a forecast: the pods that it has to get placed."""

from collections.abc import Callable

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.simulation.state import RolloutState

# Gives a workload's first state on a cluster. May raise AdmissionError.
StartStateBuilder = Callable[[Cluster], RolloutState]


class ReplicaGroup(msgspec.Struct, eq=False, kw_only=True):
    """A workload, and how its simulation starts. It is compared by identity, and serves every order."""

    # As the user knows it.
    kind: str
    namespace: str
    name: str
    wanted: int
    build_start_state: StartStateBuilder
    # For a Deployment whose rollout is stuck now: a start state that has the whole rollout, and so may set it moving.
    # The pods of all its revisions then count towards `wanted`.
    build_rollout_state: StartStateBuilder | None = None
    # Whether every order starts from that state. Otherwise the likeliest one leaves the rollout stuck.
    always_resumes_rollout: bool = False
    # What holds its template, where that is at hand.
    subject: PodController | Pod | None = None
    # A StatefulSet makes each pod only once the one before it runs.
    ordered: bool = False
    # Why a shortfall may not be real.
    unknown_reason: str = ""
    # Pods that waited before. They compete with the others, and are not the change's fault.
    already_waiting: bool = False
    # Evicted pods, each with its replacement. They are gone from the cluster that a start state is built on.
    evictions: tuple[tuple[Pod, Pod], ...] = ()

    @property
    def new_pod_count(self) -> int:
        """How many pods are missing if its start state is refused."""
        return len(self.evictions) or self.wanted
