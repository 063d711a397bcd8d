"""One workload at one moment of a simulation. `steps.py` says how one state leads to the next."""

from collections.abc import Sequence
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.model.objects.pods import Pod
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.rollout_limits import RolloutLimits
from unpend.simulation.volumes import VolumeWait


class RolloutState(NamedTuple):
    """A controller's progress from the pods that it has to those that it wants.

    A wanted pod goes from `not_created` to `pending`, and then counts in `available_count`, perhaps after a time in
    `volume_waits`. Replicas that are all alike may be one object, which then stands in a tuple several times.
    """

    cluster: Cluster
    # The workload's pods that exist and need a node, and those that it has yet to create.
    pending: tuple[Pod, ...] = ()
    not_created: tuple[Pod, ...] = ()
    # Those that have a node and cannot start, because their volume is attached to another node.
    volume_waits: tuple[VolumeWait, ...] = ()
    # How many of the wanted pods have a node and can start there.
    available_count: int = 0
    # Whether each pod is created only once the one before it is available.
    ordered: bool = False
    # The claims for which a quota has no room, and its refusal. A pod that needs one of them is not created.
    refused_claims: frozenset[str] = frozenset()
    claim_error: AdmissionError | None = None
    # Whether a DaemonSet's running pods are replaced too, each in a state of its own.
    has_separate_replacements: bool = False

    # A Deployment's rolling update, and the pods of its older revisions. None stands for one that is never created.
    limits: RolloutLimits | None = None
    old_available: tuple[Pod, ...] = ()
    old_unavailable: tuple[Pod | None, ...] = ()
    # Those of `old_unavailable` that their ReplicaSet has yet to create, and whether it is first to a quota.
    old_not_created: tuple[Pod, ...] = ()
    creates_old_pods_first: bool = True

    # Pods that are replaced one by one, as a StatefulSet's and a DaemonSet's are: each with its successor.
    replacements: tuple[tuple[Pod, Pod], ...] = ()
    # How many successors may be unavailable at once. A drain goes on to the next pod even if they are stuck.
    max_concurrent_updates: int = 1
    is_drain: bool = False
    # With a DaemonSet's surge, the old pod leaves only once its successor has come. Until then it is `superseded`.
    uses_surge: bool = False
    superseded: tuple[Pod, ...] = ()

    # The replacements for other workloads' pods that were made to leave, and the evicted pods that stay until then.
    displaced: tuple[Pod, ...] = ()
    evicted: tuple[Pod, ...] = ()
    # Waiting pods that need not get a node, but may take one first: other workloads', and an older revision's.
    competing_pods: tuple[Pod, ...] = ()

    # What has happened so far.
    created: tuple[Pod, ...] = ()
    deleted: tuple[Pod, ...] = ()
    preempted: tuple[Pod, ...] = ()
    # Each pod as it was while it waited, with the position of its node.
    placements: tuple[tuple[Pod, int], ...] = ()
    competing_placements: tuple[tuple[Pod, int], ...] = ()
    # Every node on which one of the workload's pods could have landed.
    possible_nodes: NodeSet = 0
    # Why the first of `not_created` was refused, if it was.
    admission_error: AdmissionError | None = None

    @property
    def finished(self) -> bool:
        return not (self.unplaced_count or self.old_available or self.displaced)

    @property
    def unplaced_count(self) -> int:
        """How many of the wanted pods are not available."""
        return len(self.pending) + len(self.not_created) + len(self.volume_waits) + len(self.replacements)

    @property
    def new_pods(self) -> tuple[Pod, ...]:
        """The wanted pods that have no node yet."""
        return (*self.pending, *self.not_created, *(successor for _, successor in self.replacements))

    @property
    def schedulable_pods(self) -> tuple[Pod, ...]:
        """The pods that must get a node, and whose turn it is."""
        return self.displaced + (self.pending[:1] if self.ordered else self.pending)

    @property
    def can_delete_old_pod(self) -> bool:
        if not self.limits or not self.old_available:
            return False
        return len(self.old_available) + self.available_count > self.limits.min_available

    def has_placed(self, running: Pod) -> bool:
        """Whether this pod of the simulated cluster got its node in this workload's simulation."""
        return any(
            pod.metadata is running.metadata and self.cluster.nodes[node].name == running.spec.node_name
            for pod, node in self.placements + self.competing_placements
        )

    def with_pods_deleted(self, pods: Sequence[Pod]) -> "RolloutState":
        """The state once the controller has deleted some of its own pods. It has yet to react."""
        if not pods:
            return self
        assigned = [pod for pod in pods if pod.spec.node_name in self.cluster.nodes.position]
        gone = set(pods)
        return self._replace(
            cluster=self.cluster.with_pods(removed=assigned) if assigned else self.cluster,
            competing_pods=tuple(pod for pod in self.competing_pods if pod not in gone),
            old_available=tuple(pod for pod in self.old_available if pod not in gone),
            deleted=(*self.deleted, *pods),
        )
