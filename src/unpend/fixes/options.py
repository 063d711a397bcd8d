"""What could be tried next, from the place where a trial ended."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, product
from typing import NamedTuple

from unpend.admission.plays import Ending
from unpend.admission.refusals import MissingClassError, OverQuotaError
from unpend.diagnosis.grouping import Group, groups
from unpend.diagnosis.setting import Setting
from unpend.fixes.moves import (
    making_room,
    neighbours,
    nodes,
    placement,
    pools,
    ports,
    quotas,
    requests,
    rollouts,
    storage,
)
from unpend.fixes.moves.move import Impasse, Move
from unpend.fixes.units import Unit
from unpend.model.changes import RISKS, Risk
from unpend.model.nodes import CORDON
from unpend.model.selectors import Requirement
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
    if ending.obstacle:
        yield _each("medium", 1, rollouts.resumption, unit)
    if isinstance(state.refusal, MissingClassError) and state.refusal.kind.__name__ == "PriorityClass":
        yield _each("medium", 1, making_room.intended_priority, unit, state.refusal.name)
    if isinstance(state.refusal, OverQuotaError) and not stuck:
        yield _each("low", 2, quotas.for_quota, unit, state, state.refusal)
    if stuck is None or stuck.pod not in state.pending:
        return
    impasse = Impasse(setting, unit, state, stuck)
    if stuck.blockers:
        yield _each("low", 1, storage.for_claim, impasse, stuck.blockers[0])
        return
    if setting.fleet and setting.fleet.real:
        yield _each("low", 0.4, pools.by_autoscalers, impasse)
        yield _each("medium", 4.2, pools.by_hand, impasse)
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
    too_small = (
        impasse.cluster.allocatable.short_of(one.resource, one.needed)
        for one in blockers
        if isinstance(one, b.Insufficient)
    )
    if any(not group.nodes & ~small for small in too_small):
        return
    if any(_is_too_crowded(one, group.nearest) for one in blockers):
        return
    if fixed:
        # The next trial then ends at the other pods alone.
        yield Option(_CLEARING[0], _CLEARING[1] + len(fixed), partial(_combinations, impasse, group, fixed))
        return
    yield _each(*_CLEARING, making_room.evictions, impasse, group)
    yield _each("medium", 5, making_room.priorities, impasse, group)
    yield _each("high", 5, making_room.scale_downs, impasse, group)


def _is_too_crowded(blocker: b.Blocker, node: int) -> bool:
    """Whether the pods in the way are too many to move."""
    crowd = (
        blocker.avoided
        if isinstance(blocker, b.Avoids)
        else blocker.avoiding
        if isinstance(blocker, b.AvoidedBy)
        else None
    )
    return crowd is not None and crowd.counts[crowd.topology.domain_of[node]] > making_room.MOST_PODS


def _has(group: Group, kind: type[b.Blocker]) -> bool:
    return any(isinstance(one, kind) for one in group.blockers)


def _at_least(impasse: Impasse, group: Group, blockers: list[b.Blocker]) -> tuple[Risk, float]:
    """A bound that is quick to find, so that the far groups of a large cluster are seldom looked at."""
    bounds = [_bound(impasse, group, blocker) for blocker in blockers]
    return max((risk for risk, _ in bounds), key=RISKS.index, default="low"), sum(cost for _, cost in bounds)


def _bound(impasse: Impasse, group: Group, blocker: b.Blocker) -> tuple[Risk, float]:
    if isinstance(blocker, b.Insufficient) and blocker.room:
        kept = max(blocker.room.free(blocker.resource, group.nearest), 0) / blocker.needed
        measured = len(impasse.unit.pods) > len(impasse.unit.waiting)
        risky = kept < 0.5 or blocker.resource == "memory"
        return "low" if measured or (kept >= 0.75 and not risky) else "high" if risky else "medium", 4 - 2 * kept
    if isinstance(blocker, b.Unselected) and isinstance(blocker.wanted, Requirement):
        return ("medium", 5) if impasse.cluster.nodes.meeting(blocker.wanted) else ("low", 1)
    return "low", 0.5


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
        case b.PortTaken():
            yield from ports.host_port(impasse, blocker)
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
