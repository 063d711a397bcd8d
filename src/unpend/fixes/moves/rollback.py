"""Offers the search the moves of `revisions.py`, which is imported only for a workload that has several revisions."""

from unpend.fixes.moves.move import DeferredMoves, Impact, LowerBound, defer
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.revisions import has_several_revisions
from unpend.simulation.explore import SimulationResult

_BOUND = LowerBound("low", 0.5, Impact.CORRECTION)


def defer_rollback(target: FixTarget, baseline: SimulationResult) -> DeferredMoves:
    """Offers the deletion of pods that an old template left behind, and the return to the revision that ran.

    `baseline` shows what stops the pods if nothing is changed.
    """
    if not has_several_revisions(target.cluster, target.subject):
        return defer(_BOUND, ())
    from unpend.fixes.moves.revisions import suggest_for_waiting_pods

    return defer(_BOUND, suggest_for_waiting_pods(target, baseline))
