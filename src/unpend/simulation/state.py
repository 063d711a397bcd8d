"""A controller's progress from the pods that it has to those that it wants, one step at a time."""

from typing import NamedTuple, Self

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController, RollingUpdate
from unpend.simulation import binding
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError


class RolloutLimits(NamedTuple):
    """How many pods a rolling update may have in all, and how few available."""

    max_pods: int
    min_available: int

    @classmethod
    def from_deployment(cls, deployment: PodController) -> Self:
        replicas, update = deployment.spec.replicas, deployment.spec.strategy.rolling_update or RollingUpdate()
        surge = -_share(update.max_surge, -replicas)
        unavailable = _share(update.max_unavailable, replicas)
        return cls(replicas + surge, replicas - (unavailable if surge or unavailable else 1))


def count_concurrent_daemon_updates(daemon_set: PodController, nodes: int) -> int:
    """Unlike a Deployment's, its percentages round up."""
    update = daemon_set.spec.update_strategy.rolling_update or RollingUpdate()
    return max(-_share(update.max_surge or 0, -nodes) or -_share(update.max_unavailable or 1, -nodes), 1)


def _share(written: int | str | None, whole: int) -> int:
    """A percentage rounds down, so of a negative whole it rounds away from zero."""
    text = "25%" if written is None else str(written)
    number = int(text.rstrip("%")) if text.rstrip("%").isdecimal() else 0
    return number * whole // 100 if text.endswith("%") else -number if whole < 0 else number


class RolloutState(NamedTuple):
    cluster: Cluster
    # The workload's pods that exist and need a node, and those that it has yet to create.
    pending: tuple[Pod, ...] = ()
    not_created: tuple[Pod, ...] = ()
    # Whether each is created only once the one before it has a node.
    ordered: bool = False
    # A Deployment's older pods: those that are available, and those that are not. None is one that was never created.
    limits: RolloutLimits | None = None
    old_available: tuple[Pod, ...] = ()
    old_unavailable: tuple[Pod | None, ...] = ()
    # How many of the wanted pods have a node.
    available_count: int = 0
    # Running pods, each with the one that replaces it once fewer than `at_once` others lack a node.
    replacements: tuple[tuple[Pod, Pod], ...] = ()
    max_concurrent_updates: int = 1
    # With a DaemonSet's surge, the old pod leaves only after the new one has come. Those that wait for this.
    uses_surge: bool = False
    superseded: tuple[Pod, ...] = ()
    # Other workloads' pods that were made to leave and need a node, and the evicted ones that stay until then.
    displaced: tuple[Pod, ...] = ()
    evicted: tuple[Pod, ...] = ()
    # Other waiting pods, which may take any room first.
    competing_pods: tuple[Pod, ...] = ()

    # What has happened so far.
    created: tuple[Pod, ...] = ()
    deleted: tuple[Pod, ...] = ()
    placements: tuple[tuple[Pod, int], ...] = ()
    preempted: tuple[Pod, ...] = ()
    # Every node on which one of the workload's pods could have landed.
    possible_nodes: NodeSet = 0
    admission_error: AdmissionError | None = None

    @property
    def finished(self) -> bool:
        return not (self.pending or self.not_created or self.old_available or self.replacements or self.displaced)

    @property
    def unplaced_count(self) -> int:
        return len(self.pending) + len(self.not_created) + len(self.replacements)

    @property
    def can_delete_old_pod(self) -> bool:
        return bool(
            self.limits
            and self.old_available
            and len(self.old_available) + self.available_count > self.limits.min_available
        )

    def with_pod_deleted(self, pod: Pod | None) -> "RolloutState":
        """After one of the workload's own pods is deleted."""
        if pod is None:
            return self
        cluster = (
            self.cluster.with_pods(removed=[pod]) if pod.spec.node_name in self.cluster.nodes.position else self.cluster
        )
        rivals, old = (
            tuple(other for other in pods if other is not pod) for pods in (self.competing_pods, self.old_available)
        )
        return self._replace(cluster=cluster, competing_pods=rivals, old_available=old, deleted=(*self.deleted, pod))

    def with_pod_placed(self, pod: Pod, node: int) -> "RolloutState":
        name = self.cluster.nodes[node].name
        state = self.with_pod_deleted(next((old for old in self.superseded if old.spec.node_name == name), None))
        return state._replace(
            cluster=binding.place_pod(state.cluster, pod, node),
            superseded=tuple(old for old in self.superseded if old.spec.node_name != name),
            pending=without_first_copy(self.pending, pod),
            displaced=without_first_copy(self.displaced, pod),
            available_count=self.available_count + (pod in self.pending),
            placements=(*self.placements, (pod, node)),
        ).reconcile()

    def with_pods_placed(self, pairs: tuple[tuple[Pod, int], ...]) -> "RolloutState":
        """Several at once must be plain pods, whose order is no matter."""
        if len(pairs) == 1:
            return self.with_pod_placed(*pairs[0])
        pending = list(self.pending)
        for pod, _ in pairs:
            pending.remove(pod)
        return self._replace(
            cluster=self.cluster.with_pods([binding.bind_pod(pod, self.cluster, node) for pod, node in pairs]),
            pending=tuple(pending),
            available_count=self.available_count + len(pairs),
            placements=self.placements + pairs,
        ).reconcile()

    def reconcile(self) -> "RolloutState":
        """After every step that the controllers take at once and that leaves them no choice."""
        state = self
        if state.evicted and not state.displaced:
            state = state._replace(cluster=state.cluster.with_pods(removed=state.evicted), evicted=())
        if state.limits and state.old_unavailable:
            spare = max(
                len(state.old_available)
                + len(state.old_unavailable)
                + state.available_count
                - state.limits.min_available,
                0,
            )
            for pod in state.old_unavailable[:spare]:
                state = state.with_pod_deleted(pod)
            state = state._replace(old_unavailable=state.old_unavailable[spare:])
        while state.replacements and len(state.pending) + len(state.not_created) < state.max_concurrent_updates:
            state = state.with_next_update_started()
        return state._with_new_pods()  # noqa: SLF001

    def with_next_update_started(self) -> "RolloutState":
        old, new = self.replacements[0]
        state = self._replace(superseded=(*self.superseded, old)) if self.uses_surge else self.with_pod_deleted(old)
        return state._replace(not_created=(*self.not_created, new), replacements=self.replacements[1:])

    def _with_new_pods(self) -> "RolloutState":
        present = len(self.old_available) + len(self.old_unavailable) + self.available_count + len(self.pending)
        allowed = self.not_created[: max(self.limits.max_pods - present, 0)] if self.limits else self.not_created
        allowed = allowed[: 0 if self.pending else 1] if self.ordered else allowed
        made: list[Pod] = []
        refusal = None
        for pod in allowed:
            try:
                if quotas.list_quotas(self.cluster, pod.namespace):
                    quotas.check_quotas(self.cluster, pod, [*self.created, *made], self.deleted)
            except AdmissionError as error:
                refusal = error
                break
            made.append(pod)
        return self._replace(
            pending=(*self.pending, *made),
            not_created=self.not_created[len(made) :],
            created=(*self.created, *made),
            admission_error=refusal,
        )


def without_first_copy(pods: tuple[Pod, ...], pod: Pod) -> tuple[Pod, ...]:
    """Copies of a new pod may be one object, so only the first goes."""
    at = pods.index(pod) if pod in pods else len(pods)
    return pods[:at] + pods[at + 1 :]
