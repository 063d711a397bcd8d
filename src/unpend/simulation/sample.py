"""Places the pods of several workloads together, in one order."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from math import inf
from typing import Literal, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, positions_in
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests
from unpend.scheduling.schedule_result import ScheduleOutcome, ScheduleResult
from unpend.scheduling.scheduler import Scheduler
from unpend.simulation import binding, explore, kubelet, volumes
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.state import RolloutState, without_first_copy

# Among more feasible nodes than this, only the roomiest are compared.
_MOST_COMPARED = 64
# Adds a node on which the pod fits, if anything would.
ScaleUpFunction = Callable[[Cluster, Pod], Cluster | None]


class PlacementOrder(NamedTuple):
    """The first is the likeliest: as written, each replica on the least loaded node."""

    workload_order: Literal["written", "reversed", "small first", "shuffled"] = "written"
    # Whether the workloads take turns, a pod at a time.
    interleaved: bool = False
    node_choice: Literal["least loaded", "spread", "any"] = "least loaded"
    seed: int = 0
    # Whether evicted pods leave one by one, so that a spread still counts those that have yet to.
    staggered_evictions: bool = False


class SampledRun:
    def __init__(
        self, scheduler: Scheduler, cluster: Cluster, batches: Sequence[ReplicaGroup], order: PlacementOrder
    ) -> None:
        self.scheduler, self.cluster, self._order = scheduler, cluster, order
        self._chance = random.Random(order.seed)  # noqa: S311 - seeded, so that a report can be repeated
        self.states: dict[ReplicaGroup, RolloutState] = {}
        self.admission_errors: dict[ReplicaGroup, AdmissionError] = {}
        # The batches of which a pod's fate cannot be told.
        self.unknown_groups: set[ReplicaGroup] = set()
        self.preemption_victims: dict[Pod, ReplicaGroup] = {}
        # By namespace, for its quotas.
        self.created_by_namespace: dict[str, tuple[Pod, ...]] = {}
        self.deleted_by_namespace: dict[str, tuple[Pod, ...]] = {}
        # Plain pods that found no node. Only a pod that leaves or a node that comes can change that.
        self._turned_away: set[Pod] = set()
        self._queue = self._sorted(batches)

    def _sorted(self, batches: Sequence[ReplicaGroup]) -> list[ReplicaGroup]:
        shuffled = (
            self._chance.sample(batches, len(batches)) if self._order.workload_order == "shuffled" else list(batches)
        )
        for batch in reversed(shuffled) if self._order.workload_order == "reversed" else shuffled:
            self._begin(batch)

        def rank(batch: ReplicaGroup) -> tuple[float, int]:
            if batch.already_waiting and not batch.wanted:
                # It races for a quota, which takes no heed of priority.
                return self._chance.choice((-inf, inf)) if self._order.seed else inf, 0
            state = self.states[batch]
            pod = next(iter(state.pending + state.not_created), None)
            small = compute_requests(pod).get("cpu", 0) if pod and self._order.workload_order == "small first" else 0
            return -pod.spec.priority if pod else 0, small

        return sorted(self.states, key=rank)

    def _begin(self, batch: ReplicaGroup) -> None:
        try:
            state = volumes.bind_new_claims(self._first_state(batch), self.scheduler.cluster, self._chance)
        except AdmissionError as error:
            self.admission_errors[batch] = error
            return
        self.cluster, self.states[batch] = state.cluster, state
        if state.deleted:
            self.deleted_by_namespace[batch.namespace] = (
                self.deleted_by_namespace.get(batch.namespace, ()) + state.deleted
            )

    def _first_state(self, batch: ReplicaGroup) -> RolloutState:
        state = batch.build_start_state(self.cluster)._replace(ordered=batch.ordered)
        spreads = any(new.spec.topology_spread_constraints for _, new in batch.evictions[:1])
        if self._order.staggered_evictions and spreads and not batch.ordered:
            state = RolloutState(
                self.cluster.with_pods([old for old, _ in batch.evictions]), replacements=batch.evictions
            )
        if batch.kind == "StatefulSet" or not self._order.seed:
            return state
        return state._replace(replacements=tuple(self._chance.sample(state.replacements, len(state.replacements))))

    def count_placed(self, batch: ReplicaGroup) -> int:
        state = self.states.get(batch)
        return max(batch.wanted - (state.unplaced_count if state else batch.new_pod_count), 0)

    def simulate(self, grow: ScaleUpFunction | None = None) -> "SampledRun":
        """Until nothing moves. One pod's arrival or departure may let another in, so the rest are tried again."""
        while True:
            moved = False
            for batch in self._unfinished():
                while self._step(batch):
                    moved = True
                    if self._order.interleaved:
                        break
            if not moved and not (grow and self._grown(grow)):
                return self

    def _unfinished(self) -> list[ReplicaGroup]:
        return [batch for batch in self._queue if not self.states[batch].finished]

    def _grown(self, grow: ScaleUpFunction) -> bool:
        for batch in self._unfinished():
            for pod in self._next_pods(batch, self.states[batch]):
                if not batch.already_waiting and (larger := grow(self.cluster, pod)):
                    self.cluster = larger
                    self._turned_away.clear()
                    return True
        return False

    def _step(self, batch: ReplicaGroup) -> bool:
        """Whether anything happened."""
        before, namespace = self.states[batch], batch.namespace
        if before.finished:
            return False
        counted = bool(quotas.list_quotas(self.cluster, namespace))
        created, deleted = (
            (self.created_by_namespace.get(namespace, ()), self.deleted_by_namespace.get(namespace, ()))
            if counted
            else ((), ())
        )
        state = before._replace(cluster=self.cluster, created=created, deleted=deleted).reconcile()
        if state.cluster is not self.cluster:
            self._turned_away.clear()
        if state.can_delete_old_pod:
            after: RolloutState | None = state.with_pod_deleted(self._chance.choice(state.old_available)).reconcile()
        else:
            after = next(
                filter(None, (self._with_placed(batch, state, pod) for pod in self._next_pods(batch, state))), None
            )
        if after is None and batch.evictions and state.replacements:
            after = state.with_next_update_started().reconcile()
        state = after or state
        if len(state.deleted) > len(deleted):
            self._turned_away.clear()
        self.cluster = state.cluster
        self.created_by_namespace[namespace], self.deleted_by_namespace[namespace] = state.created, state.deleted
        self.states[batch] = state._replace(created=(), deleted=(*before.deleted, *state.deleted[len(deleted) :]))
        return after is not None

    def _next_pods(self, batch: ReplicaGroup, state: RolloutState) -> Iterator[Pod]:
        """Copies of a pod share its fate."""
        tried: list[tuple[object, ...]] = []
        for pod in state.pending[:1] if batch.ordered else state.pending:
            if (shape := explore.get_scheduling_shape(pod)) not in tried[-1:]:
                tried.append(shape)
                yield pod

    def _with_placed(self, batch: ReplicaGroup, state: RolloutState, pod: Pod) -> RolloutState | None:
        if pod.spec.node_name:
            node = state.cluster.nodes.position.get(pod.spec.node_name)
            refused = node is None or any(
                one.nodes >> node & 1 for one in kubelet.find_kubelet_rejections(state.cluster, pod)
            )
            return None if node is None or refused else state.with_pod_placed(pod, node)
        if pod in self._turned_away:
            return None
        judgement = None if pod.spec.scheduling_gates else self.scheduler.schedule(pod, state.cluster)
        outcome = judgement.outcome if judgement else ScheduleOutcome.UNKNOWN
        if judgement is None or outcome is ScheduleOutcome.UNKNOWN:
            self.unknown_groups.add(batch)
        elif outcome is ScheduleOutcome.PREEMPTS:
            return self._preempting(batch, state, judgement)
        elif outcome is ScheduleOutcome.FITS:
            alike = [
                one
                for one in state.pending
                if one is pod or explore.get_scheduling_shape(one) == explore.get_scheduling_shape(pod)
            ]
            pods = (
                alike
                if binding.competes_only_for_resources(pod) and not self._order.interleaved and not batch.ordered
                else [pod]
            )
            return state.with_pods_placed(tuple(zip(pods, self._places(judgement, state, len(pods)), strict=False)))
        elif binding.competes_only_for_resources(pod):
            self._turned_away.add(pod)
        return None

    def _preempting(self, batch: ReplicaGroup, state: RolloutState, judgement: ScheduleResult) -> RolloutState | None:
        candidates = islice(judgement.preemption.find_candidates(), _MOST_COMPARED) if judgement.preemption else ()
        chosen = self._chance.choice(explore.pick_preemption_candidates(state.cluster, list(candidates)))
        self._turned_away.clear()
        self.preemption_victims |= dict.fromkeys((one for one in chosen.victims if not one.is_terminating), batch)
        for victim in (one for one in chosen.victims if not one.is_terminating):
            for other in (one for one in self.states if one is not batch and one.namespace == victim.namespace):
                self.states[other] = self._after_losing(other, victim, chosen.node)
        return state._replace(cluster=state.cluster.with_pods(removed=chosen.victims)).with_pod_placed(
            judgement.pod, chosen.node
        )

    def _after_losing(self, batch: ReplicaGroup, victim: Pod, node: int) -> RolloutState:
        """If the victim is the batch's, it has one more pod to place."""
        state = self.states[batch]
        placements, replacements = list(state.placements), dict(state.replacements)
        if placed := next((one for one in placements if one[0].metadata is victim.metadata and one[1] == node), None):
            placements.remove(placed)
            del self.preemption_victims[victim]
            state, again = state._replace(placements=tuple(placements)), placed[0]
        elif victim in state.old_available:
            return state._replace(
                old_available=without_first_copy(state.old_available, victim),
                old_unavailable=(*state.old_unavailable, None),
            )
        elif victim in replacements:
            again = replacements.pop(victim)
            state = state._replace(replacements=tuple(replacements.items()))
        elif batch.subject and _belongs_to(self.scheduler.cluster, victim, batch):
            again = binding.build_replacement_pod(victim)
        else:
            return state
        return state._replace(pending=(again, *state.pending), available_count=state.available_count - 1)

    def _places(self, judgement: ScheduleResult, state: RolloutState, number: int) -> Iterator[int]:
        """A node for each copy, as long as there is room."""
        cluster, needs = judgement.cluster, compute_requests(judgement.pod)
        room = cluster.assigned_pods.free_resources.with_pods(arriving=judgement.filter_runner.nominated_pods)
        taken, own = Counter[int](), Counter(node for _, node in state.placements)
        nodes = list(_shortlist(judgement, number))

        def load(node: int) -> float:
            shares = (
                (room.amount_on(name, node) - needs.get(name, 0) * (taken[node] + 1)) / whole
                for name in ("cpu", "memory")
                if (whole := cluster.allocatable.amount_on(name, node))
            )
            return -sum(shares)

        loads = {node: load(node) for node in nodes}
        while nodes:
            if self._order.node_choice == "any":
                node = self._chance.choice(nodes)
            else:
                apart = self._order.node_choice == "spread"
                node = min(nodes, key=lambda one: ((own[one] + taken[one]) * apart, loads[one], own[one] + taken[one]))
            yield node
            taken[node] += 1
            loads[node] = load(node)
            if any(room.amount_on(name, node) < amount * (taken[node] + 1) for name, amount in needs.items()):
                nodes.remove(node)


def _shortlist(judgement: ScheduleResult, number: int) -> Iterator[int]:
    left: NodeSet = judgement.feasible_nodes
    if left.bit_count() <= max(_MOST_COMPARED, number):
        yield from positions_in(left)
        return
    room = judgement.cluster.assigned_pods.free_resources
    for _ in range(number):
        yield (node := room.node_with_most("cpu", left))
        left &= ~(1 << node)


def _belongs_to(cluster: Cluster, pod: Pod, group: ReplicaGroup) -> bool:
    owner = cluster.top_owner_of(pod)
    return owner is not None and (owner.kind, owner.name) == (group.kind, group.name)
