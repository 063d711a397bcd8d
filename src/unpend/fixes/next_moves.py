"""Chooses the moves that could take a simulation further from the place where it got stuck."""

from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import Any

from unpend.diagnosis.blocked_nodes import BlockedNodes, group_blocked_nodes
from unpend.fixes.moves import (
    host_ports,
    making_room,
    node_selectors,
    nodes,
    own_pods,
    requests,
    rollouts,
    spread_and_affinity,
    storage,
    tolerations,
)
from unpend.fixes.moves.move import ANY_MOVE_BOUND, DeferredMoves, Impact, LowerBound, Move, StuckPod, defer
from unpend.fixes.moves.new_capacity import pools
from unpend.model.fixes import max_risk
from unpend.model.objects.nodes import CORDON_TAINT
from unpend.scheduling import blockers
from unpend.scheduling.blockers import Blocker
from unpend.simulation.admission.errors import RolloutPausedError
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.explore import SimulationResult
from unpend.view import ClusterView

# The last argument is a blocker of the kind under which the function is listed.
_SuggestMoves = Callable[[StuckPod, BlockedNodes, Any], Iterator[Move]]

# The moves that remove each kind of blocker. Any other kind can only go with the pods that cause it.
_MOVES_BY_BLOCKER: dict[type[Blocker], list[_SuggestMoves]] = {
    blockers.Cordoned: [nodes.suggest_uncordon],
    blockers.UntoleratedTaint: [tolerations.suggest_toleration],
    blockers.NodeAffinityMismatch: [
        node_selectors.suggest_corrected_selector,
        node_selectors.suggest_looser_selector,
        nodes.suggest_node_label,
    ],
    blockers.InsufficientResource: [requests.suggest_request_that_fits],
    blockers.HostPortInUse: [host_ports.suggest_host_port_changes],
    blockers.MaxSkewExceeded: [spread_and_affinity.suggest_looser_spread, spread_and_affinity.suggest_preferred_spread],
    blockers.SpreadLabelMissing: [spread_and_affinity.suggest_preferred_spread],
    blockers.PodAntiAffinityConflict: [spread_and_affinity.suggest_looser_anti_affinity],
    blockers.ExistingPodAntiAffinityConflict: [own_pods.suggest_restart],
    blockers.PodAffinityMismatch: [spread_and_affinity.suggest_preferred_pod_affinity],
    blockers.ClaimMissing: [storage.suggest_similar_claim],
    blockers.OtherNodeSelected: [storage.suggest_claim_release],
    blockers.ClaimUnbound: [
        storage.suggest_released_volume,
        storage.suggest_default_class,
        storage.suggest_other_class,
    ],
    blockers.NoStaticVolume: [storage.suggest_released_volume, storage.suggest_other_class],
    blockers.OutsideAllowedTopology: [storage.suggest_other_class],
    blockers.NoStorageCapacity: [storage.suggest_other_class],
}

# Groups of nodes come closest first, and the far ones need too many moves to be worth a simulation.
_MAX_NODE_GROUPS = 8
_MAX_COMBINATIONS_FOR_A_GROUP = 12

_MAX_UNAVAILABLE_BOUND = LowerBound("low", 1)
_RECREATE_BOUND = LowerBound("medium", 1)
_RESUME_BOUND = LowerBound("medium", 1, Impact.FREE)


def list_next_moves(
    view: ClusterView, target: FixTarget, result: SimulationResult, *, may_add_nodes: bool
) -> Iterator[DeferredMoves]:
    """Lists what could be added to the moves whose simulation failed with this result."""
    yield from _defer_rollout_moves(target, result)
    if result.state.admission_error:
        from unpend.fixes.admission_moves import defer_admission_moves

        yield from defer_admission_moves(target, result)
    failed_schedule = result.failed_schedule
    # Nothing is suggested for another workload's pod that a move has displaced.
    if failed_schedule and failed_schedule.pod in result.state.pending:
        yield from _defer_scheduling_moves(StuckPod(view, target, result.state, failed_schedule, may_add_nodes))


def _defer_rollout_moves(target: FixTarget, result: SimulationResult) -> Iterator[DeferredMoves]:
    """Moves for a rollout that does not go on."""
    state = result.state
    yield defer(_MAX_UNAVAILABLE_BOUND, rollouts.suggest_higher_max_unavailable(target, state))
    if state.volume_waits:
        yield defer(_RECREATE_BOUND, rollouts.suggest_recreate(target, state))
    if isinstance(state.admission_error, RolloutPausedError):
        yield defer(_RESUME_BOUND, rollouts.suggest_resume(target))


def _defer_scheduling_moves(stuck: StuckPod) -> Iterator[DeferredMoves]:
    """Moves for a pod that exists and gets no node."""
    if stuck.schedule_result.prefilter_blockers:
        # Such a blocker holds on every node, so no other move helps until it is gone.
        blocker = stuck.schedule_result.prefilter_blockers[0]
        all_nodes = BlockedNodes(stuck.cluster.nodes.all, [blocker], closest_node=0)
        yield defer(storage.CLAIM_BOUND, _suggest_for_blocker(stuck, all_nodes, blocker))
        return
    groups = group_blocked_nodes(stuck.schedule_result)[:_MAX_NODE_GROUPS]
    if stuck.view.pools.real_pools:
        # Moves on pools without an autoscaler are all of medium risk. Deferred apart, they are often not needed.
        yield defer(pools.AUTOSCALED_POOL_BOUND, pools.suggest_pool_changes(stuck, autoscaled=True))
        yield defer(pools.MANUAL_POOL_BOUND, pools.suggest_pool_changes(stuck, autoscaled=False))
    elif stuck.pod.claim_names and stuck.may_add_nodes:
        from unpend.fixes.moves.new_capacity.extra_nodes import suggest_nodes_in_zone

        yield defer(pools.MANUAL_POOL_BOUND, suggest_nodes_in_zone(stuck, groups))
    for group in groups:
        to_remove = [blocker for blocker in group.blockers if not _goes_with_another_blocker(group, blocker)]
        if not to_remove:
            # Only a rule that cannot be checked stands in the way there.
            continue
        yield DeferredMoves(_estimate_bound(stuck, group, to_remove), _combine_moves(stuck, group, to_remove))
        if _can_moving_pods_help(stuck, group, to_remove):
            yield from _defer_making_room(stuck, group, to_remove)


def _goes_with_another_blocker(group: BlockedNodes, blocker: Blocker) -> bool:
    """Whether the move for another of the group's blockers removes this one too."""
    if isinstance(blocker, blockers.UntoleratedTaint):
        return blocker.taint == CORDON_TAINT and group.has_blocker((blockers.Cordoned,))
    if isinstance(blocker, blockers.ExistingPodAntiAffinityConflict):
        # Replicas that avoid each other stop doing so together.
        return group.has_blocker((blockers.PodAntiAffinityConflict,))
    return False


def _suggest_for_blocker(stuck: StuckPod, group: BlockedNodes, blocker: Blocker) -> Iterator[Move]:
    for suggest_moves in _MOVES_BY_BLOCKER.get(type(blocker), ()):
        yield from suggest_moves(stuck, group, blocker)


def _combine_moves(stuck: StuckPod, group: BlockedNodes, to_remove: list[Blocker]) -> Iterator[tuple[Move, ...]]:
    """Yields sets with a move for each blocker, since a node takes the pod only when all its blockers are gone."""
    alternatives = []
    for blocker in to_remove:
        moves = list(_suggest_for_blocker(stuck, group, blocker))
        if not moves:
            return
        alternatives.append(moves)
    yield from islice(product(*alternatives), _MAX_COMBINATIONS_FOR_A_GROUP)


def _estimate_bound(stuck: StuckPod, group: BlockedNodes, to_remove: list[Blocker]) -> LowerBound:
    """Finds a bound quickly, so that the far groups of a large cluster are seldom looked at."""
    bounds = [_estimate_bound_for_blocker(stuck, group, blocker) for blocker in to_remove]
    risk = max_risk(*(bound.risk for bound in bounds))
    impact = max((bound.impact for bound in bounds), default=Impact.CORRECTION)
    return LowerBound(risk, sum(bound.cost for bound in bounds), impact)


def _estimate_bound_for_blocker(stuck: StuckPod, group: BlockedNodes, blocker: Blocker) -> LowerBound:
    """The general bound is right for every kind. Tighter ones for the commonest kinds only save time."""
    if isinstance(blocker, blockers.InsufficientResource):
        return requests.estimate_bound(stuck, group, blocker)
    if isinstance(blocker, blockers.NodeAffinityMismatch):
        return node_selectors.estimate_bound(stuck, blocker)
    if isinstance(blocker, (blockers.PodAntiAffinityConflict, blockers.PodAffinityMismatch)):
        return spread_and_affinity.AFFINITY_BOUND
    return ANY_MOVE_BOUND


def _can_moving_pods_help(stuck: StuckPod, group: BlockedNodes, to_remove: list[Blocker]) -> bool:
    """Whether other pods cause one of the blockers, and none of the blockers would outlast moving a few of them."""
    if not any(blocker.RESOLVABLE for blocker in to_remove):
        return False
    return not any(making_room.is_beyond_making_room(stuck, group, blocker) for blocker in to_remove)


def _defer_making_room(stuck: StuckPod, group: BlockedNodes, to_remove: list[Blocker]) -> Iterator[DeferredMoves]:
    unresolvable = [blocker for blocker in to_remove if not blocker.RESOLVABLE]
    if unresolvable:
        # These go first, and the next simulation then gets stuck at the other pods alone. The bound counts the eviction
        # that has to follow, and 1 for each move before it.
        eviction = making_room.EVICTION_BOUND
        bound = eviction._replace(cost=eviction.cost + len(unresolvable))
        yield DeferredMoves(bound, _combine_moves(stuck, group, unresolvable))
        return
    yield defer(making_room.EVICTION_BOUND, making_room.suggest_evictions(stuck, group))
    yield defer(making_room.HIGHER_PRIORITY_BOUND, making_room.suggest_higher_priority(stuck, group))
    yield defer(making_room.SCALE_DOWN_BOUND, making_room.suggest_scale_downs(stuck, group))
