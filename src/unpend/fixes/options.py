"""What could be tried next, from the place where a trial ended."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, product
from typing import NamedTuple

from unpend.admission.plays import Ending
from unpend.admission.refusals import OverQuotaError
from unpend.diagnosis.grouping import Group, groups
from unpend.diagnosis.setting import Setting
from unpend.fixes.moves import making_room, neighbours, nodes, placement, quotas, requests, rollouts, storage
from unpend.fixes.moves.move import Impasse, Move
from unpend.fixes.units import Unit
from unpend.model.changes import Risk
from unpend.model.nodes import CORDON
from unpend.scheduling import blockers as b

_MOST_GROUPS = 8
_MOST_COMBINATIONS = 12
# What taking other pods out of the way costs at the least.
_CLEARING: tuple[Risk, float] = ("medium", 4)


class Option(NamedTuple):
    """Sets of moves that are worked out only if nothing better is found. None is better than `risk` and `cost`."""

    risk: Risk
    cost: float
    moves: Callable[[], Iterable[tuple[Move, ...]]]


def options(setting: Setting, unit: Unit, ending: Ending) -> Iterator[Option]:
    state, stuck = ending.state, ending.stuck
    yield _each("low", 1, rollouts.strategies, unit, state)
    if isinstance(state.refusal, OverQuotaError) and not stuck:
        yield _each("low", 2, quotas.for_quota, unit, state, state.refusal)
    if stuck is None or stuck.pod not in state.pending:
        return
    impasse = Impasse(setting, unit, state, stuck)
    if stuck.blockers:
        yield _each("low", 1, storage.for_claim, impasse, stuck.blockers[0])
        return
    for group in groups(stuck)[:_MOST_GROUPS]:
        yield from _for_group(impasse, group)


def _each(risk: Risk, cost: float, source: Callable[..., Iterable[Move]], *arguments: object) -> Option:
    return Option(risk, cost, lambda: ((move,) for move in source(*arguments)))


def _for_group(impasse: Impasse, group: Group) -> Iterator[Option]:
    """A node takes the pod only when all its blockers are gone, so each gets a move."""
    # A cordon's taint goes with the cordon. Replicas that avoid each other stop doing so together.
    blockers = [
        one
        for one in group.blockers
        if not (isinstance(one, b.Tainted) and one.taint == CORDON and _has(group, b.Cordoned))
        if not (isinstance(one, b.AvoidedBy) and _has(group, b.Avoids))
    ]
    fixed = [one for one in blockers if not one.CURABLE]
    yield Option(*_at_least(impasse, group, blockers), partial(_combinations, impasse, group, blockers))
    if len(fixed) == len(blockers):
        return
    if any(
        isinstance(one, b.Insufficient)
        and not impasse.cluster.allocatable.short_of(one.resource, one.needed) ^ impasse.cluster.nodes.all
        for one in blockers
    ):
        return
    if fixed:
        # The next trial then ends at the other pods alone.
        yield Option(_CLEARING[0], _CLEARING[1] + len(fixed), partial(_combinations, impasse, group, fixed))
        return
    yield _each(*_CLEARING, making_room.evictions, impasse, group)
    yield _each("medium", 5, making_room.priorities, impasse, group)
    yield _each("high", 5, making_room.scale_downs, impasse, group)


def _has(group: Group, kind: type[b.Blocker]) -> bool:
    return any(isinstance(one, kind) for one in group.blockers)


def _at_least(impasse: Impasse, group: Group, blockers: list[b.Blocker]) -> tuple[Risk, float]:
    """A bound that is quick to find, so that the far groups of a large cluster are seldom looked at."""
    shortfalls = [one for one in blockers if isinstance(one, b.Insufficient) and one.room]
    kept = min((one.room.free(one.resource, group.nearest) / one.needed for one in shortfalls if one.room), default=1)
    measured = any(pod.spec.node_name for pod in impasse.unit.pods)
    risk: Risk = "low" if kept >= 0.75 or measured else "medium" if kept >= 0.5 else "high"
    return risk, sum(2 if one in shortfalls else 0.5 for one in blockers) + 2 * (1 - kept)


def _combinations(impasse: Impasse, group: Group, blockers: list[b.Blocker]) -> Iterator[tuple[Move, ...]]:
    choices = []
    for blocker in blockers:
        if not (moves := list(_moves(impasse, group, blocker))):
            return iter(())
        choices.append(moves)
    return islice(product(*choices), _MOST_COMBINATIONS)


def _moves(impasse: Impasse, group: Group, blocker: b.Blocker) -> Iterator[Move]:
    match blocker:
        case b.Cordoned():
            yield from nodes.uncordon(impasse, group)
        case b.Tainted():
            yield from placement.toleration(impasse, group, blocker)
        case b.Unselected():
            yield from placement.selector(impasse, group, blocker)
            yield from nodes.label(impasse, group, blocker)
        case b.Insufficient():
            yield from requests.for_room(impasse, group, blocker)
        case b.TooSkewed():
            yield from neighbours.spread(impasse, blocker)
        case b.SpreadLabelMissing(key):
            yield neighbours.soft_spread(key)
        case b.Avoids():
            yield from neighbours.anti_affinity(blocker)
        case b.NoCompanion():
            yield from neighbours.affinity(blocker)
        case _:
            yield from storage.for_claim(impasse, blocker)
