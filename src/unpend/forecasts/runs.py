"""Places the pods of several workloads together, in one order."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from math import inf
from typing import Literal, NamedTuple

from unpend.admission import kubelet, placing, plays, quotas
from unpend.admission.refusals import RefusedError
from unpend.admission.rollouts import State, less
from unpend.diagnosis.findings import Owner, topmost_owner
from unpend.diagnosis.setting import Setting
from unpend.forecasts import volumes
from unpend.forecasts.batches import Batch
from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet, members
from unpend.model.pods import Pod
from unpend.model.requests import requests
from unpend.scheduling.engine import Judgement, Outcome

# Among more feasible nodes than this, only the roomiest are compared.
_MOST_COMPARED = 64
# Adds a node on which the pod fits, if anything would.
Grow = Callable[[Cluster, Pod], Cluster | None]


class Order(NamedTuple):
    """The first is the likeliest: as written, each replica on the least loaded node."""

    workloads: Literal["written", "reversed", "small first", "shuffled"] = "written"
    # Whether the workloads take turns, a pod at a time.
    mixed: bool = False
    nodes: Literal["least loaded", "spread", "any"] = "least loaded"
    seed: int = 0
    # Whether evicted pods leave one by one, so that a spread still counts those that have yet to.
    staggered: bool = False


class Run:
    def __init__(self, setting: Setting, cluster: Cluster, batches: Sequence[Batch], order: Order) -> None:
        self.setting, self.cluster, self._order = setting, cluster, order
        self._chance = random.Random(order.seed)  # noqa: S311 - seeded, so that a report can be repeated
        self.states: dict[Batch, State] = {}
        self.refusals: dict[Batch, RefusedError] = {}
        # The batches of which a pod's fate cannot be told.
        self.doubted: set[Batch] = set()
        self.victims: dict[Pod, Batch] = {}
        # By namespace, for its quotas.
        self.created: dict[str, tuple[Pod, ...]] = {}
        self.deleted: dict[str, tuple[Pod, ...]] = {}
        # Plain pods that found no node. Only a pod that leaves or a node that comes can change that.
        self._turned_away: set[Pod] = set()
        self._queue = self._sorted(batches)

    def _sorted(self, batches: Sequence[Batch]) -> list[Batch]:
        shuffled = self._chance.sample(batches, len(batches)) if self._order.workloads == "shuffled" else list(batches)
        for batch in reversed(shuffled) if self._order.workloads == "reversed" else shuffled:
            self._begin(batch)

        def rank(batch: Batch) -> tuple[float, int]:
            if batch.bystander and not batch.wanted:
                # It races for a quota, which takes no heed of priority.
                return self._chance.choice((-inf, inf)) if self._order.seed else inf, 0
            state = self.states[batch]
            pod = next(iter(state.pending + state.uncreated), None)
            small = requests(pod).get("cpu", 0) if pod and self._order.workloads == "small first" else 0
            return -pod.spec.priority if pod else 0, small

        return sorted(self.states, key=rank)

    def _begin(self, batch: Batch) -> None:
        try:
            state = volumes.ready(self._first_state(batch), self.setting.cluster, self._chance)
        except RefusedError as error:
            self.refusals[batch] = error
            return
        self.cluster, self.states[batch] = state.cluster, state
        if state.deleted:
            self.deleted[batch.namespace] = self.deleted.get(batch.namespace, ()) + state.deleted

    def _first_state(self, batch: Batch) -> State:
        state = batch.begin(self.cluster)._replace(ordered=batch.ordered)
        spreads = any(new.spec.topology_spread_constraints for _, new in batch.evictions[:1])
        if self._order.staggered and spreads and not batch.ordered:
            state = State(self.cluster.with_pods([old for old, _ in batch.evictions]), replacements=batch.evictions)
        if batch.kind == "StatefulSet" or not self._order.seed:
            return state
        return state._replace(replacements=tuple(self._chance.sample(state.replacements, len(state.replacements))))

    def placed(self, batch: Batch) -> int:
        state = self.states.get(batch)
        return max(batch.wanted - (state.unplaced if state else batch.new_pods), 0)

    def play(self, grow: Grow | None = None) -> "Run":
        """Until nothing moves. One pod's arrival or departure may let another in, so the rest are tried again."""
        while True:
            moved = False
            for batch in self._unfinished():
                while self._step(batch):
                    moved = True
                    if self._order.mixed:
                        break
            if not moved and not (grow and self._grown(grow)):
                return self

    def _unfinished(self) -> list[Batch]:
        return [batch for batch in self._queue if not self.states[batch].finished]

    def _grown(self, grow: Grow) -> bool:
        for batch in self._unfinished():
            for pod in self._next_pods(batch, self.states[batch]):
                if not batch.bystander and (larger := grow(self.cluster, pod)):
                    self.cluster = larger
                    self._turned_away.clear()
                    return True
        return False

    def _step(self, batch: Batch) -> bool:
        """Whether anything happened."""
        before, namespace = self.states[batch], batch.namespace
        if before.finished:
            return False
        counted = bool(quotas.quotas_in(self.cluster, namespace))
        created, deleted = (self.created.get(namespace, ()), self.deleted.get(namespace, ())) if counted else ((), ())
        state = before._replace(cluster=self.cluster, created=created, deleted=deleted).settled()
        if state.cluster is not self.cluster:
            self._turned_away.clear()
        if state.may_retire_an_old_pod:
            after: State | None = state.without(self._chance.choice(state.old)).settled()
        else:
            after = next(
                filter(None, (self._with_placed(batch, state, pod) for pod in self._next_pods(batch, state))), None
            )
        if after is None and batch.evictions and state.replacements:
            after = state.replacing_one().settled()
        state = after or state
        if len(state.deleted) > len(deleted):
            self._turned_away.clear()
        self.cluster = state.cluster
        self.created[namespace], self.deleted[namespace] = state.created, state.deleted
        self.states[batch] = state._replace(created=(), deleted=(*before.deleted, *state.deleted[len(deleted) :]))
        return after is not None

    def _next_pods(self, batch: Batch, state: State) -> Iterator[Pod]:
        """Copies of a pod share its fate."""
        tried: list[tuple[object, ...]] = []
        for pod in state.pending[:1] if batch.ordered else state.pending:
            if (shape := plays.shape(pod)) not in tried[-1:]:
                tried.append(shape)
                yield pod

    def _with_placed(self, batch: Batch, state: State, pod: Pod) -> State | None:
        if pod.spec.node_name:
            node = state.cluster.nodes.position.get(pod.spec.node_name)
            refused = node is None or any(one.nodes >> node & 1 for one in kubelet.refusals(state.cluster, pod))
            return None if node is None or refused else state.placed(pod, node)
        if pod in self._turned_away:
            return None
        judgement = None if pod.spec.scheduling_gates else self.setting.judge(pod, state.cluster)
        outcome = judgement.outcome if judgement else Outcome.UNKNOWN
        if judgement is None or outcome is Outcome.UNKNOWN:
            self.doubted.add(batch)
        elif outcome is Outcome.PREEMPTS:
            return self._preempting(batch, state, judgement)
        elif outcome is Outcome.FITS:
            alike = [one for one in state.pending if one is pod or plays.shape(one) == plays.shape(pod)]
            pods = alike if placing.is_plain(pod) and not self._order.mixed and not batch.ordered else [pod]
            return state.all_placed(tuple(zip(pods, self._places(judgement, state, len(pods)), strict=False)))
        elif placing.is_plain(pod):
            self._turned_away.add(pod)
        return None

    def _preempting(self, batch: Batch, state: State, judgement: Judgement) -> State | None:
        candidates = islice(judgement.preemption.candidates(), _MOST_COMPARED) if judgement.preemption else ()
        chosen = self._chance.choice(plays.least_harmful(state.cluster, list(candidates)))
        self._turned_away.clear()
        self.victims |= dict.fromkeys((one for one in chosen.victims if not one.terminating), batch)
        for victim in (one for one in chosen.victims if not one.terminating):
            for other in (one for one in self.states if one is not batch and one.namespace == victim.namespace):
                self.states[other] = self._after_losing(other, victim, chosen.node)
        return state._replace(cluster=state.cluster.with_pods(removed=chosen.victims)).placed(
            judgement.pod, chosen.node
        )

    def _after_losing(self, batch: Batch, victim: Pod, node: int) -> State:
        """If the victim is the batch's, it has one more pod to place."""
        state = self.states[batch]
        placements, replacements = list(state.placements), dict(state.replacements)
        if placed := next((one for one in placements if one[0].metadata is victim.metadata and one[1] == node), None):
            placements.remove(placed)
            del self.victims[victim]
            state, again = state._replace(placements=tuple(placements)), placed[0]
        elif victim in state.old:
            return state._replace(old=less(state.old, victim), old_unavailable=(*state.old_unavailable, None))
        elif victim in replacements:
            again = replacements.pop(victim)
            state = state._replace(replacements=tuple(replacements.items()))
        elif batch.subject and topmost_owner(self.setting.cluster, victim) == Owner(batch.kind, batch.name):
            again = placing.unbound(victim)
        else:
            return state
        return state._replace(pending=(again, *state.pending), available=state.available - 1)

    def _places(self, judgement: Judgement, state: State, number: int) -> Iterator[int]:
        """A node for each copy, as long as there is room."""
        cluster, needs = judgement.cluster, requests(judgement.pod)
        room = cluster.residents.room.after(arriving=judgement.filtering.nominated)
        taken, own = Counter[int](), Counter(node for _, node in state.placements)
        nodes = list(_shortlist(judgement, number))

        def load(node: int) -> float:
            shares = (
                (room.free(name, node) - needs.get(name, 0) * (taken[node] + 1)) / whole
                for name in ("cpu", "memory")
                if (whole := cluster.allocatable.free(name, node))
            )
            return -sum(shares)

        loads = {node: load(node) for node in nodes}
        while nodes:
            if self._order.nodes == "any":
                node = self._chance.choice(nodes)
            else:
                apart = self._order.nodes == "spread"
                node = min(nodes, key=lambda one: ((own[one] + taken[one]) * apart, loads[one], own[one] + taken[one]))
            yield node
            taken[node] += 1
            loads[node] = load(node)
            if any(room.free(name, node) < amount * (taken[node] + 1) for name, amount in needs.items()):
                nodes.remove(node)


def _shortlist(judgement: Judgement, number: int) -> Iterator[int]:
    left: NodeSet = judgement.feasible
    if left.bit_count() <= max(_MOST_COMPARED, number):
        yield from members(left)
        return
    room = judgement.cluster.residents.room
    for _ in range(number):
        yield (node := room.roomiest("cpu", left))
        left &= ~(1 << node)
