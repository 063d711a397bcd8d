"""What could be tried next, from the place where a trial ended."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, product
from typing import NamedTuple

from unpend.diagnosis.blocked_nodes import BlockedNodes, group_blocked_nodes
from unpend.fixes.moves import (
    host_ports,
    making_room,
    node_selection,
    nodes,
    pools,
    quotas,
    requests,
    rollouts,
    spread_and_affinity,
    storage,
)
from unpend.fixes.moves.move import Move, StuckPod
from unpend.model.fixes import RISKS, Risk
from unpend.model.objects.nodes import CORDON_TAINT
from unpend.model.selectors import Requirement
from unpend.scheduling import blockers as b
from unpend.simulation.admission.errors import MissingClassError, QuotaExceededError
from unpend.simulation.explore import SimulationResult
from unpend.simulation.fix_target import FixTarget
from unpend.view import ClusterView

_MOST_GROUPS = 8
_MOST_COMBINATIONS = 12
# What taking other pods out of the way costs at the least.
_CLEARING: tuple[Risk, float] = ("medium", 4)


class DeferredMoves(NamedTuple):
    """Sets of moves that are worked out only if nothing better is found. None is better than `risk` and `cost`."""

    min_risk: Risk
    min_cost: float
    list_move_sets: Callable[[], Iterable[tuple[Move, ...]]]


def list_next_moves(
    view: ClusterView, unit: FixTarget, ending: SimulationResult, *, may_add_nodes: bool
) -> Iterator[DeferredMoves]:
    state, stuck = ending.state, ending.failed_schedule
    yield _each("low", 1, rollouts.suggest_higher_max_unavailable, unit, state)
    if ending.failure_reason:
        yield _each("medium", 1, rollouts.suggest_resume, unit)
    if isinstance(state.admission_error, MissingClassError) and state.admission_error.kind.__name__ == "PriorityClass":
        yield _each("medium", 1, making_room.suggest_priority_class_correction, unit, state.admission_error.name)
    if isinstance(state.admission_error, QuotaExceededError) and not stuck:
        yield _each("low", 2, quotas.suggest_quota_moves, unit, state, state.admission_error)
    if stuck is None or stuck.pod not in state.pending:
        return
    impasse = StuckPod(view, unit, state, stuck, may_add_nodes)
    if stuck.prefilter_blockers:
        yield _each("low", 1, storage.suggest_claim_moves, impasse, stuck.prefilter_blockers[0])
        return
    if view.pools and view.pools.real_pools:
        yield _each("low", 0.4, pools.suggest_autoscaled_pool_changes, impasse)
        yield _each("medium", 4.2, pools.suggest_manual_pool_changes, impasse)
    for group in group_blocked_nodes(stuck)[:_MOST_GROUPS]:
        yield from _for_group(impasse, group)


def _each(risk: Risk, cost: float, source: Callable[..., Iterable[Move]], *arguments: object) -> DeferredMoves:
    return DeferredMoves(risk, cost, lambda: ((move,) for move in source(*arguments)))


def _for_group(impasse: StuckPod, group: BlockedNodes) -> Iterator[DeferredMoves]:
    """A node takes the pod only when all its blockers are gone, so each gets a move."""
    # A cordon's taint goes with the cordon. Replicas that avoid each other stop doing so together.
    blockers = [
        one
        for one in group.blockers
        if not (isinstance(one, b.UntoleratedTaint) and one.taint == CORDON_TAINT and _has(group, b.Cordoned))
        if not (isinstance(one, b.ExistingPodAntiAffinityConflict) and _has(group, b.PodAntiAffinityConflict))
    ]
    fixed = [one for one in blockers if not one.RESOLVABLE]
    yield DeferredMoves(*_at_least(impasse, group, blockers), partial(_combinations, impasse, group, blockers))
    if len(fixed) == len(blockers):
        return
    too_small = (
        impasse.cluster.allocatable.nodes_short_of(one.resource, one.needed)
        for one in blockers
        if isinstance(one, b.InsufficientResource)
    )
    if any(not group.nodes & ~small for small in too_small):
        return
    if any(_is_too_crowded(one, group.closest_node) for one in blockers):
        return
    if fixed:
        # The next trial then ends at the other pods alone.
        yield DeferredMoves(_CLEARING[0], _CLEARING[1] + len(fixed), partial(_combinations, impasse, group, fixed))
        return
    yield _each(*_CLEARING, making_room.suggest_evictions, impasse, group)
    yield _each("medium", 5, making_room.suggest_higher_priority, impasse, group)
    yield _each("high", 5, making_room.suggest_scale_downs, impasse, group)


def _is_too_crowded(blocker: b.Blocker, node: int) -> bool:
    """Whether the pods in the way are too many to move."""
    crowd = (
        blocker.conflicting_pods
        if isinstance(blocker, b.PodAntiAffinityConflict)
        else blocker.conflicting_pods
        if isinstance(blocker, b.ExistingPodAntiAffinityConflict)
        else None
    )
    return crowd is not None and crowd.counts[crowd.topology.domain_of[node]] > making_room.MAX_PODS_TO_MOVE


def _has(group: BlockedNodes, kind: type[b.Blocker]) -> bool:
    return any(isinstance(one, kind) for one in group.blockers)


def _at_least(impasse: StuckPod, group: BlockedNodes, blockers: list[b.Blocker]) -> tuple[Risk, float]:
    """A bound that is quick to find, so that the far groups of a large cluster are seldom looked at."""
    bounds = [_bound(impasse, group, blocker) for blocker in blockers]
    return max((risk for risk, _ in bounds), key=RISKS.index, default="low"), sum(cost for _, cost in bounds)


def _bound(impasse: StuckPod, group: BlockedNodes, blocker: b.Blocker) -> tuple[Risk, float]:
    if isinstance(blocker, b.InsufficientResource) and blocker.free_resources:
        kept = max(blocker.free_resources.amount_on(blocker.resource, group.closest_node), 0) / blocker.needed
        measured = len(impasse.target.pods) > len(impasse.target.unscheduled_pods)
        risky = kept < 0.5 or blocker.resource == "memory"
        return "low" if measured or (kept >= 0.75 and not risky) else "high" if risky else "medium", 4 - 2 * kept
    if isinstance(blocker, b.NodeAffinityMismatch) and isinstance(blocker.wanted, Requirement):
        return ("medium", 5) if impasse.cluster.nodes.match_requirement(blocker.wanted) else ("low", 1)
    return "low", 0.5


def _combinations(impasse: StuckPod, group: BlockedNodes, blockers: list[b.Blocker]) -> Iterator[tuple[Move, ...]]:
    choices = []
    for blocker in blockers:
        if not (moves := list(_moves(impasse, group, blocker))):
            return iter(())
        choices.append(moves)
    return islice(product(*choices), _MOST_COMBINATIONS)


def _moves(impasse: StuckPod, group: BlockedNodes, blocker: b.Blocker) -> Iterator[Move]:
    match blocker:
        case b.Cordoned():
            yield from nodes.suggest_uncordon(impasse, group)
        case b.UntoleratedTaint():
            yield from node_selection.suggest_toleration(impasse, group, blocker)
        case b.NodeAffinityMismatch():
            yield from node_selection.suggest_selector_changes(impasse, group, blocker)
            yield from nodes.suggest_node_label(impasse, group, blocker)
        case b.InsufficientResource():
            yield from requests.suggest_request_that_fits(impasse, group, blocker)
        case b.HostPortInUse():
            yield from host_ports.suggest_host_port_changes(impasse, blocker)
        case b.MaxSkewExceeded():
            yield from spread_and_affinity.suggest_looser_spread(impasse, blocker)
        case b.SpreadLabelMissing(key):
            yield spread_and_affinity.suggest_preferred_spread(key)
        case b.PodAntiAffinityConflict():
            yield from spread_and_affinity.suggest_looser_anti_affinity(blocker)
        case b.PodAffinityMismatch():
            yield from spread_and_affinity.suggest_preferred_pod_affinity(blocker)
        case _:
            yield from storage.suggest_claim_moves(impasse, blocker)
