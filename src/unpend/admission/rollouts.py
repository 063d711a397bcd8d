"""A controller's progress from the pods that it has to those that it wants, one step at a time."""

from typing import NamedTuple, Self

from unpend.admission import placing, quotas
from unpend.admission.refusals import RefusedError
from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet
from unpend.model.pods import Pod
from unpend.model.workloads import RollingUpdate, Workload


class Pace(NamedTuple):
    """How many pods a rolling update may have in all, and how few available."""

    most: int
    fewest: int

    @classmethod
    def of(cls, deployment: Workload) -> Self:
        replicas, update = deployment.spec.replicas, deployment.spec.strategy.rolling_update or RollingUpdate()
        surge = -_share(update.max_surge, -replicas)
        unavailable = _share(update.max_unavailable, replicas)
        return cls(replicas + surge, replicas - (unavailable if surge or unavailable else 1))


def daemons_at_once(daemon_set: Workload, nodes: int) -> int:
    """Unlike a Deployment's, its percentages round up."""
    update = daemon_set.spec.update_strategy.rolling_update or RollingUpdate()
    return max(-_share(update.max_surge or 0, -nodes) or -_share(update.max_unavailable or 1, -nodes), 1)


def _share(written: int | str | None, whole: int) -> int:
    """A percentage rounds down, so of a negative whole it rounds away from zero."""
    text = "25%" if written is None else str(written)
    number = int(text.rstrip("%")) if text.rstrip("%").isdecimal() else 0
    return number * whole // 100 if text.endswith("%") else -number if whole < 0 else number


class State(NamedTuple):
    cluster: Cluster
    # The workload's pods that exist and need a node, and those that it has yet to create.
    pending: tuple[Pod, ...] = ()
    uncreated: tuple[Pod, ...] = ()
    # Whether each is created only once the one before it has a node.
    ordered: bool = False
    # A Deployment's older pods: those that are available, and those that are not. None is one that was never created.
    pace: Pace | None = None
    old: tuple[Pod, ...] = ()
    old_unavailable: tuple[Pod | None, ...] = ()
    # How many of the wanted pods have a node.
    available: int = 0
    # Running pods, each with the one that replaces it once fewer than `at_once` others lack a node.
    replacements: tuple[tuple[Pod, Pod], ...] = ()
    at_once: int = 1
    # With a DaemonSet's surge, the old pod leaves only after the new one has come. Those that wait for this.
    surges: bool = False
    superseded: tuple[Pod, ...] = ()
    # Other workloads' pods that were made to leave and need a node, and the evicted ones that stay until then.
    displaced: tuple[Pod, ...] = ()
    leaving: tuple[Pod, ...] = ()
    # Other waiting pods, which may take any room first.
    rivals: tuple[Pod, ...] = ()

    # What has happened so far.
    created: tuple[Pod, ...] = ()
    deleted: tuple[Pod, ...] = ()
    placements: tuple[tuple[Pod, int], ...] = ()
    preempted: tuple[Pod, ...] = ()
    # Every node on which one of the workload's pods could have landed.
    landing: NodeSet = 0
    refusal: RefusedError | None = None

    @property
    def finished(self) -> bool:
        return not (self.pending or self.uncreated or self.old or self.replacements or self.displaced)

    @property
    def unplaced(self) -> int:
        return len(self.pending) + len(self.uncreated) + len(self.replacements)

    @property
    def may_retire_an_old_pod(self) -> bool:
        return bool(self.pace and self.old and len(self.old) + self.available > self.pace.fewest)

    def without(self, pod: Pod | None) -> "State":
        """After one of the workload's own pods is deleted."""
        if pod is None:
            return self
        cluster = (
            self.cluster.with_pods(removed=[pod]) if pod.spec.node_name in self.cluster.nodes.position else self.cluster
        )
        rivals, old = (tuple(other for other in pods if other is not pod) for pods in (self.rivals, self.old))
        return self._replace(cluster=cluster, rivals=rivals, old=old, deleted=(*self.deleted, pod))

    def placed(self, pod: Pod, node: int) -> "State":
        name = self.cluster.nodes[node].name
        state = self.without(next((old for old in self.superseded if old.spec.node_name == name), None))
        return state._replace(
            cluster=placing.placed(state.cluster, pod, node),
            superseded=tuple(old for old in self.superseded if old.spec.node_name != name),
            pending=less(self.pending, pod),
            displaced=less(self.displaced, pod),
            available=self.available + (pod in self.pending),
            placements=(*self.placements, (pod, node)),
        ).settled()

    def all_placed(self, pairs: tuple[tuple[Pod, int], ...]) -> "State":
        """Several at once must be plain pods, whose order is no matter."""
        if len(pairs) == 1:
            return self.placed(*pairs[0])
        pending = list(self.pending)
        for pod, _ in pairs:
            pending.remove(pod)
        return self._replace(
            cluster=self.cluster.with_pods([placing.bound(pod, self.cluster, node) for pod, node in pairs]),
            pending=tuple(pending),
            available=self.available + len(pairs),
            placements=self.placements + pairs,
        ).settled()

    def settled(self) -> "State":
        """After every step that the controllers take at once and that leaves them no choice."""
        state = self
        if state.leaving and not state.displaced:
            state = state._replace(cluster=state.cluster.with_pods(removed=state.leaving), leaving=())
        if state.pace and state.old_unavailable:
            spare = max(len(state.old) + len(state.old_unavailable) + state.available - state.pace.fewest, 0)
            for pod in state.old_unavailable[:spare]:
                state = state.without(pod)
            state = state._replace(old_unavailable=state.old_unavailable[spare:])
        while state.replacements and len(state.pending) + len(state.uncreated) < state.at_once:
            state = state.replacing_one()
        return state._with_new_pods()  # noqa: SLF001

    def replacing_one(self) -> "State":
        old, new = self.replacements[0]
        state = self._replace(superseded=(*self.superseded, old)) if self.surges else self.without(old)
        return state._replace(uncreated=(*self.uncreated, new), replacements=self.replacements[1:])

    def _with_new_pods(self) -> "State":
        present = len(self.old) + len(self.old_unavailable) + self.available + len(self.pending)
        allowed = self.uncreated[: max(self.pace.most - present, 0)] if self.pace else self.uncreated
        allowed = allowed[: 0 if self.pending else 1] if self.ordered else allowed
        made: list[Pod] = []
        refusal = None
        for pod in allowed:
            try:
                if quotas.quotas_in(self.cluster, pod.namespace):
                    quotas.check(self.cluster, pod, [*self.created, *made], self.deleted)
            except RefusedError as error:
                refusal = error
                break
            made.append(pod)
        return self._replace(
            pending=(*self.pending, *made),
            uncreated=self.uncreated[len(made) :],
            created=(*self.created, *made),
            refusal=refusal,
        )


def less(pods: tuple[Pod, ...], pod: Pod) -> tuple[Pod, ...]:
    """Copies of a new pod may be one object, so only the first goes."""
    at = pods.index(pod) if pod in pods else len(pods)
    return pods[:at] + pods[at + 1 :]
