"""Chooses the moves for pods that the API server refuses."""

from collections.abc import Iterator

from unpend.fixes.moves import making_room, node_selectors, quotas
from unpend.fixes.moves.move import DeferredMoves, defer
from unpend.model.objects.policies import PriorityClass
from unpend.simulation.admission.errors import MissingClassError, NamespaceSelectorError, PodSecurityError
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.explore import SimulationResult


def defer_admission_moves(target: FixTarget, result: SimulationResult) -> Iterator[DeferredMoves]:
    error = result.state.admission_error
    if isinstance(error, MissingClassError) and error.kind is PriorityClass:
        yield defer(making_room.CORRECTED_CLASS_BOUND, making_room.suggest_corrected_priority_class(target, error.name))
    elif isinstance(error, NamespaceSelectorError):
        yield defer(node_selectors.CONFLICT_BOUND, node_selectors.suggest_following_namespace(error))
    elif isinstance(error, PodSecurityError):
        from unpend.fixes.moves import pod_security

        yield from pod_security.defer_pod_security_moves(target, error)
    yield from quotas.defer_quota_moves(target, result)
