"""Plays a State to its end in every order that matters, so that a good end does not depend on luck."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from unpend.admission import disruptions, placing
from unpend.admission.rollouts import State, less
from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet, first, members, set_of
from unpend.model.pods import Pod
from unpend.scheduling.claims import claim_uses
from unpend.scheduling.engine import Judgement, Outcome
from unpend.scheduling.preemption import Candidate, over_budget

Judge = Callable[[Pod, Cluster], Judgement | None]
_Step = Callable[[], State]

# With more feasible nodes than this, only those that differ most are tried.
_MOST_CHOICES = 8
_MOST_CANDIDATES = 20
_SAMPLED_ORDERS = 6
_SHAREABLE = {"ReadWriteMany", "ReadOnlyMany"}


class Ending(NamedTuple):
    state: State
    # If it went badly: the pod that got no node, or a clause on what else stood in the way.
    stuck: Judgement | None = None
    obstacle: str = ""
    # Whether every order was tried, and not just a sample.
    exhaustive: bool = True

    @property
    def good(self) -> bool:
        return self.state.finished and not self.obstacle


class _ObstacleError(Exception):
    """The next step would do harm."""


def play(start: State, judge: Judge, most_states: int) -> Ending:
    """A bad ending if any order has one, else the ending of the likeliest order."""
    return _Play(start.settled(), judge).ending(most_states)


class _Play:
    def __init__(self, start: State, judge: Judge) -> None:
        self._start, self._judge = start, judge
        self._exhaustive = True
        self._vacated = set_of(start.cluster.nodes.position[pod.spec.node_name] for pod in start.leaving)
        self._carefree = self._is_carefree(start)
        self._stuck: Judgement | None = None

    def _is_carefree(self, state: State) -> bool:
        """Plain pods that compete with no others end the same in any order, unless old pods must go first."""
        own = state.pending + state.uncreated
        if state.rivals or state.displaced or state.replacements or not own or not placing.is_plain(own[0]):
            return False
        if any(shape(pod) != shape(own[0]) for pod in own[1:]):
            return False
        if not state.old:
            return True
        judgement = self._judge(own[0], state.cluster)
        return judgement is not None and len(list(islice(placing.places(judgement), len(own)))) == len(own)

    def ending(self, most_states: int) -> Ending:
        good: State | None = None
        landing = 0
        seen: set[Hashable] = set()
        waiting: list[_Step] = [lambda: self._start]
        while waiting and (good is None or len(seen) < most_states):
            state = waiting.pop()()
            if (signature := _signature(state)) in seen:
                continue
            seen.add(signature)
            landing |= state.landing
            steps = self._steps(state)
            if isinstance(steps, Ending):
                return steps
            good = good or (state if state.finished else None)
            waiting += reversed(steps)
        for seed in range(_SAMPLED_ORDERS if waiting else 0):
            if not (ending := self._sample(seed)).good:
                return ending
        return Ending((good or self._start)._replace(landing=landing), exhaustive=self._exhaustive and not waiting)

    def _sample(self, seed: int) -> Ending:
        chance, state = random.Random(seed), self._start  # noqa: S311 - seeded, so that a report can be repeated
        while not state.finished:
            steps = self._steps(state)
            if isinstance(steps, Ending):
                return steps
            state = (chance.choice(steps) if seed else steps[-1])()
        return Ending(state)

    def _steps(self, state: State) -> list[_Step] | Ending:
        """What may happen next, the likeliest first; or the bad ending, if nothing of use can."""
        if state.finished:
            return []
        self._stuck = None
        try:
            steps = [step for pod in _distinct(state.displaced + state.pending) for step in self._placings(state, pod)]
        except _ObstacleError as error:
            return Ending(state, self._stuck, str(error))
        if state.may_retire_an_old_pod:
            steps += [
                partial(_retired, state, pod) for pod in _one_for_each_node(state.old)[: 1 if self._carefree else None]
            ]
        if not steps:
            return Ending(state, self._stuck)
        for rival in _distinct(state.rivals):
            judgement = self._judge(rival, state.cluster)
            steps += [partial(_taken, state, rival, node) for node in (self._choices(judgement) if judgement else ())]
        return steps

    def _placings(self, state: State, pod: Pod) -> Iterator[_Step]:
        judgement = self._judge(pod, state.cluster)
        own = pod in state.pending
        if judgement is None:
            raise _ObstacleError(f"{pod.full_name} belongs to another scheduler")
        if not judgement.feasible:
            self._stuck = self._stuck or judgement
            if judgement.outcome is Outcome.PREEMPTS and not own:
                raise _ObstacleError(f"{pod.full_name} would in turn evict other pods")
            if judgement.outcome is Outcome.PREEMPTS:
                yield from [_preempting(state, pod, one) for one in _likeliest(judgement)]
            return
        if own:
            _check_attachment(state, judgement)
            state = state._replace(landing=state.landing | judgement.feasible)
        if self._carefree and own:
            yield partial(_all_placed, state, judgement)
            return
        last = len(state.pending + state.uncreated + state.displaced) == 1 and not state.replacements
        yield from (partial(state.placed, pod, node) for node in islice(self._choices(judgement), 1 if last else None))

    def _choices(self, judgement: Judgement) -> Iterator[int]:
        feasible = judgement.feasible
        if feasible.bit_count() <= _MOST_CHOICES:
            return placing.by_preference(judgement)
        return self._some_choices(judgement)

    def _some_choices(self, judgement: Judgement) -> Iterator[int]:
        yield next(placing.by_preference(judgement))
        self._exhaustive = False
        feasible, spec = judgement.feasible, judgement.pod.spec
        rules = (
            spec.topology_spread_constraints
            + spec.affinity.pod_affinity.required
            + spec.affinity.pod_anti_affinity.required
        )
        chosen: NodeSet = feasible & self._vacated | 1 << first(feasible) | 1 << feasible.bit_length() - 1
        for key in {rule.topology_key for rule in rules}:
            domains = (nodes & feasible for nodes in judgement.cluster.nodes.by_label(key).domains.values())
            chosen |= set_of(islice(map(first, filter(None, domains)), _MOST_CHOICES // 2))
        yield from members(chosen)


def shape(pod: Pod) -> tuple[object, ...]:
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
        if (likeness := (shape(pod), pod.metadata.labels)) not in found.values():
            found[pod] = likeness
    return list(found)


def _one_for_each_node(pods: tuple[Pod, ...]) -> list[Pod]:
    return list({(pod.spec.node_name, pod.controller): pod for pod in pods}.values())


def _signature(state: State) -> Hashable:
    where = Counter((pod.controller, tuple(pod.claim_names), node) for pod, node in state.placements)
    return frozenset(where.items()), frozenset(state.deleted + state.preempted), state.rivals, len(state.created)


def _all_placed(state: State, judgement: Judgement) -> State:
    return state.all_placed(tuple(zip(state.pending, placing.places(judgement), strict=False)))


def _retired(state: State, pod: Pod) -> State:
    return state.without(pod).settled()


def _taken(state: State, rival: Pod, node: int) -> State:
    running = placing.bound(rival, state.cluster, node)
    state = state._replace(
        cluster=state.cluster.with_pods([running]),
        rivals=less(state.rivals, rival),
        placements=(*state.placements, (running, node)),
    )
    if rival in state.old_unavailable:
        unavailable = tuple(pod for pod in state.old_unavailable if pod is not rival)
        state = state._replace(old=(*state.old, running), old_unavailable=unavailable)
    return state.settled()


def _likeliest(judgement: Judgement) -> list[Candidate]:
    candidates = list(islice(judgement.preemption.candidates(), _MOST_CANDIDATES + 1)) if judgement.preemption else []
    if len(candidates) > _MOST_CANDIDATES:
        raise _ObstacleError("it would evict pods, and on too many nodes to tell which")
    return least_harmful(judgement.cluster, candidates)


def least_harmful(cluster: Cluster, candidates: list[Candidate]) -> list[Candidate]:
    """The candidates that the scheduler's own order of preference does not tell apart."""

    def harm(candidate: Candidate) -> tuple[int, ...]:
        priorities = [victim.spec.priority for victim in candidate.victims]
        broken = len(over_budget(cluster, candidate.victims))
        return broken, max(priorities, default=0), sum(priority + 2**31 for priority in priorities), len(priorities)

    least = min(map(harm, candidates))
    return [candidate for candidate in candidates if harm(candidate) == least]


def _preempting(state: State, pod: Pod, candidate: Candidate) -> _Step:
    victims = tuple(victim for victim in candidate.victims if not victim.terminating)
    movable = (*disruptions.REPLACING_AT_ONCE, "StatefulSet")
    if obstacle := disruptions.obstacle(state.cluster, state.preempted + victims, movable):
        raise _ObstacleError(f"it would evict other pods, and {obstacle}")
    own = (*state.old, *(old for old, _ in state.replacements), *state.leaving)
    if any(victim in own for victim in victims):
        raise _ObstacleError("it would evict its own workload's running pods")
    cleared = state._replace(
        cluster=state.cluster.with_pods(removed=candidate.victims),
        displaced=state.displaced + tuple(map(placing.unbound, victims)),
        preempted=state.preempted + victims,
        landing=state.landing | 1 << candidate.node,
    )
    return partial(cleared.placed, pod, candidate.node)


def _check_attachment(state: State, judgement: Judgement) -> None:
    """The scheduler does not mind a ReadWriteOnce volume, but a pod that lands elsewhere than it never starts."""
    cluster, pod = state.cluster, judgement.pod
    going = (*state.leaving, *(state.old if state.may_retire_an_old_pod else ()))
    for use in claim_uses(cluster, pod):
        exclusive = use.claim and _SHAREABLE.isdisjoint(use.claim.spec.access_modes)
        for other in cluster.residents.naming_claim(use.name) if exclusive else ():
            stays = other.namespace == pod.namespace and not other.terminating and other not in going
            if stays and judgement.feasible & ~cluster.nodes.named(other.spec.node_name):
                holder = f"another pod keeps attached to {other.spec.node_name}"
                raise _ObstacleError(f"the new pod could wait elsewhere for claim {use.name}, which {holder}")
