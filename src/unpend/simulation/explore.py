"""Plays a State to its end in every order that matters, so that a good end does not depend on luck."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position, positions_in, to_node_set
from unpend.model.objects.pods import Pod
from unpend.scheduling.preemption import PreemptionCandidate, find_pods_violating_budgets
from unpend.scheduling.schedule_result import ScheduleOutcome, ScheduleResult
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.simulation import binding
from unpend.simulation.admission import disruption_budgets
from unpend.simulation.state import RolloutState, without_first_copy

ScheduleFunction = Callable[[Pod, Cluster], ScheduleResult | None]
_Step = Callable[[], RolloutState]

# With more feasible nodes than this, only those that differ most are tried.
_MOST_CHOICES = 8
_MOST_CANDIDATES = 20
_SAMPLED_ORDERS = 6
_SHAREABLE = {"ReadWriteMany", "ReadOnlyMany"}


class SimulationResult(NamedTuple):
    state: RolloutState
    # If it went badly: the pod that got no node, or a clause on what else stood in the way.
    failed_schedule: ScheduleResult | None = None
    failure_reason: str = ""
    # Whether every order was tried, and not just a sample.
    exhaustive: bool = True

    @property
    def succeeded(self) -> bool:
        return self.state.finished and not self.failure_reason


class _ObstacleError(Exception):
    """The next step would do harm."""


def explore(start: RolloutState, judge: ScheduleFunction, most_states: int) -> SimulationResult:
    """A bad ending if any order has one, else the ending of the likeliest order."""
    return _Play(start.reconcile(), judge).ending(most_states)


class _Play:
    def __init__(self, start: RolloutState, judge: ScheduleFunction) -> None:
        self._start, self._judge = start, judge
        self._exhaustive = True
        self._vacated = to_node_set(start.cluster.nodes.position[pod.spec.node_name] for pod in start.evicted)
        self._carefree = self._is_carefree(start)
        self._stuck: ScheduleResult | None = None

    def _is_carefree(self, state: RolloutState) -> bool:
        """Plain pods that compete with no others end the same in any order, unless old pods must go first."""
        own = state.pending + state.not_created
        if (
            state.competing_pods
            or state.displaced
            or state.replacements
            or not own
            or not binding.competes_only_for_resources(own[0])
        ):
            return False
        if any(get_scheduling_shape(pod) != get_scheduling_shape(own[0]) for pod in own[1:]):
            return False
        if not state.old_available:
            return True
        judgement = self._judge(own[0], state.cluster)
        return judgement is not None and len(
            list(islice(binding.assign_nodes_to_replicas(judgement), len(own)))
        ) == len(own)

    def ending(self, most_states: int) -> SimulationResult:
        good: RolloutState | None = None
        landing = 0
        seen: set[Hashable] = set()
        waiting: list[_Step] = [lambda: self._start]
        while waiting and (good is None or len(seen) < most_states):
            state = waiting.pop()()
            if (signature := _signature(state)) in seen:
                continue
            seen.add(signature)
            landing |= state.possible_nodes
            steps = self._steps(state)
            if isinstance(steps, SimulationResult):
                return steps
            good = good or (state if state.finished else None)
            waiting += reversed(steps)
        for seed in range(_SAMPLED_ORDERS if waiting else 0):
            if not (ending := self._sample(seed)).succeeded:
                return ending
        return SimulationResult(
            (good or self._start)._replace(possible_nodes=landing), exhaustive=self._exhaustive and not waiting
        )

    def _sample(self, seed: int) -> SimulationResult:
        chance, state = random.Random(seed), self._start  # noqa: S311 - seeded, so that a report can be repeated
        while not state.finished:
            steps = self._steps(state)
            if isinstance(steps, SimulationResult):
                return steps
            state = (chance.choice(steps) if seed else steps[-1])()
        return SimulationResult(state)

    def _steps(self, state: RolloutState) -> list[_Step] | SimulationResult:
        """What may happen next, the likeliest first; or the bad ending, if nothing of use can."""
        if state.finished:
            return []
        self._stuck = None
        try:
            steps = [step for pod in _distinct(state.displaced + state.pending) for step in self._placings(state, pod)]
        except _ObstacleError as error:
            return SimulationResult(state, self._stuck, str(error))
        if state.can_delete_old_pod:
            steps += [
                partial(_retired, state, pod)
                for pod in _one_for_each_node(state.old_available)[: 1 if self._carefree else None]
            ]
        if not steps:
            return SimulationResult(state, self._stuck)
        for rival in _distinct(state.competing_pods):
            judgement = self._judge(rival, state.cluster)
            steps += [partial(_taken, state, rival, node) for node in (self._choices(judgement) if judgement else ())]
        return steps

    def _placings(self, state: RolloutState, pod: Pod) -> Iterator[_Step]:
        judgement = self._judge(pod, state.cluster)
        own = pod in state.pending
        if judgement is None:
            raise _ObstacleError(f"{pod.full_name} belongs to another scheduler")
        if not judgement.feasible_nodes:
            self._stuck = self._stuck or judgement
            if judgement.outcome is ScheduleOutcome.PREEMPTS and not own:
                raise _ObstacleError(f"{pod.full_name} would in turn evict other pods")
            if judgement.outcome is ScheduleOutcome.PREEMPTS:
                yield from [_preempting(state, pod, one) for one in _likeliest(judgement)]
            return
        if own:
            _check_attachment(state, judgement)
            state = state._replace(possible_nodes=state.possible_nodes | judgement.feasible_nodes)
        if self._carefree and own:
            yield partial(_all_placed, state, judgement)
            return
        last = len(state.pending + state.not_created + state.displaced) == 1 and not state.replacements
        yield from (
            partial(state.with_pod_placed, pod, node) for node in islice(self._choices(judgement), 1 if last else None)
        )

    def _choices(self, judgement: ScheduleResult) -> Iterator[int]:
        feasible = judgement.feasible_nodes
        if feasible.bit_count() <= _MOST_CHOICES:
            return binding.rank_feasible_nodes(judgement)
        return self._some_choices(judgement)

    def _some_choices(self, judgement: ScheduleResult) -> Iterator[int]:
        yield next(binding.rank_feasible_nodes(judgement))
        self._exhaustive = False
        feasible, spec = judgement.feasible_nodes, judgement.pod.spec
        rules = (
            spec.topology_spread_constraints
            + spec.affinity.pod_affinity.required
            + spec.affinity.pod_anti_affinity.required
        )
        chosen: NodeSet = feasible & self._vacated | 1 << first_position(feasible) | 1 << feasible.bit_length() - 1
        for key in {rule.topology_key for rule in rules}:
            domains = (nodes & feasible for nodes in judgement.cluster.nodes.by_label(key).domains.values())
            chosen |= to_node_set(islice(map(first_position, filter(None, domains)), _MOST_CHOICES // 2))
        yield from positions_in(chosen)


def get_scheduling_shape(pod: Pod) -> tuple[object, ...]:
    """Replicas differ in the name of their token volume, which has no bearing on where they fit."""
    spec = pod.spec
    return (
        pod.namespace,
        pod.claim_names,
        spec.containers,
        spec.affinity,
        spec.node_selector,
        spec.tolerations,
        spec.priority,
    )


def _distinct(pods: tuple[Pod, ...]) -> list[Pod]:
    found: dict[Pod, object] = {}
    for pod in dict.fromkeys(pods):
        if len(found) == _MOST_CHOICES:
            break
        if (likeness := (get_scheduling_shape(pod), pod.metadata.labels)) not in found.values():
            found[pod] = likeness
    return list(found)


def _one_for_each_node(pods: tuple[Pod, ...]) -> list[Pod]:
    return list({(pod.spec.node_name, pod.controller): pod for pod in pods}.values())


def _signature(state: RolloutState) -> Hashable:
    where = Counter((pod.controller, tuple(pod.claim_names), node) for pod, node in state.placements)
    return (
        frozenset(where.items()),
        frozenset(state.deleted + state.preempted),
        state.competing_pods,
        len(state.created),
    )


def _all_placed(state: RolloutState, judgement: ScheduleResult) -> RolloutState:
    return state.with_pods_placed(tuple(zip(state.pending, binding.assign_nodes_to_replicas(judgement), strict=False)))


def _retired(state: RolloutState, pod: Pod) -> RolloutState:
    return state.with_pod_deleted(pod).reconcile()


def _taken(state: RolloutState, rival: Pod, node: int) -> RolloutState:
    running = binding.bind_pod(rival, state.cluster, node)
    state = state._replace(
        cluster=state.cluster.with_pods([running]),
        competing_pods=without_first_copy(state.competing_pods, rival),
        placements=(*state.placements, (running, node)),
    )
    if rival in state.old_unavailable:
        unavailable = tuple(pod for pod in state.old_unavailable if pod is not rival)
        state = state._replace(old_available=(*state.old_available, running), old_unavailable=unavailable)
    return state.reconcile()


def _likeliest(judgement: ScheduleResult) -> list[PreemptionCandidate]:
    candidates = (
        list(islice(judgement.preemption.find_candidates(), _MOST_CANDIDATES + 1)) if judgement.preemption else []
    )
    if len(candidates) > _MOST_CANDIDATES:
        raise _ObstacleError("it would evict pods, and on too many nodes to tell which")
    return pick_preemption_candidates(judgement.cluster, candidates)


def pick_preemption_candidates(cluster: Cluster, candidates: list[PreemptionCandidate]) -> list[PreemptionCandidate]:
    """The candidates that the scheduler's own order of preference does not tell apart."""

    def harm(candidate: PreemptionCandidate) -> tuple[int, ...]:
        priorities = [victim.spec.priority for victim in candidate.victims]
        broken = len(find_pods_violating_budgets(cluster, candidate.victims))
        return broken, max(priorities, default=0), sum(priority + 2**31 for priority in priorities), len(priorities)

    least = min(map(harm, candidates))
    return [candidate for candidate in candidates if harm(candidate) == least]


def _preempting(state: RolloutState, pod: Pod, candidate: PreemptionCandidate) -> _Step:
    victims = tuple(victim for victim in candidate.victims if not victim.is_terminating)
    movable = (*disruption_budgets.KINDS_THAT_REPLACE_AT_ONCE, "StatefulSet")
    if obstacle := disruption_budgets.explain_blocked_eviction(state.cluster, state.preempted + victims, movable):
        raise _ObstacleError(f"it would evict other pods, and {obstacle}")
    own = (*state.old_available, *(old for old, _ in state.replacements), *state.evicted)
    if any(victim in own for victim in victims):
        raise _ObstacleError("it would evict its own workload's running pods")
    cleared = state._replace(
        cluster=state.cluster.with_pods(removed=candidate.victims),
        displaced=state.displaced + tuple(map(binding.build_replacement_pod, victims)),
        preempted=state.preempted + victims,
        possible_nodes=state.possible_nodes | 1 << candidate.node,
    )
    return partial(cleared.with_pod_placed, pod, candidate.node)


def _check_attachment(state: RolloutState, judgement: ScheduleResult) -> None:
    """The scheduler does not mind a ReadWriteOnce volume, but a pod that lands elsewhere than it never starts."""
    cluster, pod = state.cluster, judgement.pod
    going = (*state.evicted, *(state.old_available if state.can_delete_old_pod else ()))
    for use in list_pod_claims(cluster, pod):
        exclusive = use.claim and _SHAREABLE.isdisjoint(use.claim.spec.access_modes)
        for other in cluster.assigned_pods.find_by_claim_name(use.name) if exclusive else ():
            stays = other.namespace == pod.namespace and not other.is_terminating and other not in going
            if stays and judgement.feasible_nodes & ~cluster.nodes.named(other.spec.node_name):
                holder = f"another pod keeps attached to {other.spec.node_name}"
                raise _ObstacleError(f"the new pod could wait elsewhere for claim {use.name}, which {holder}")
