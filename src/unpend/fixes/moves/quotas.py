"""Moves for pods that a ResourceQuota keeps from being created: raise the quota, or ask for less."""

from collections.abc import Iterator

from unpend.fixes.moves import requests
from unpend.fixes.moves.move import DeferredMoves, LowerBound, Move, defer
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import ResourceQuota
from unpend.model.patches import make_set_operation
from unpend.model.quantities import to_scheduler_units
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import QuotaExceededError
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.explore import SimulationResult
from unpend.simulation.state import RolloutState
from unpend.text.english import format_list, format_quantity

_RAISE_QUOTA_COST = 2
QUOTA_BOUND = LowerBound("low", min(_RAISE_QUOTA_COST, requests.SMALLEST_CUT_COST))

# Smaller amounts of bytes are not written as quantities.
_SMALLEST_LIMITS = {"memory": 1 << 20, "ephemeral-storage": 1 << 20}


def defer_quota_moves(target: FixTarget, result: SimulationResult) -> Iterator[DeferredMoves]:
    error = result.state.admission_error
    if isinstance(error, QuotaExceededError) and not result.failed_schedule:
        yield defer(QUOTA_BOUND, suggest_quota_moves(target, result.state, error))


def suggest_quota_moves(target: FixTarget, state: RolloutState, error: QuotaExceededError) -> Iterator[Move]:
    """The quota in `error` is the simulated one, which an earlier move may have raised already."""
    original = target.cluster.get(ResourceQuota, error.quota.name, error.quota.namespace)
    if original:
        yield _build_raise_move(original, error.quota, state)
    if len(error.resources) == 1:
        yield from _suggest_request_within_quota(target, state, error.quota, error.resources[0])


def _suggest_request_within_quota(
    target: FixTarget, state: RolloutState, quota: ResourceQuota, limit_name: str
) -> Iterator[Move]:
    resource = quotas.parse_quota_resource(limit_name)
    if not resource or limit_name.startswith("limits."):
        return
    hard_limit = to_scheduler_units(resource, quota.spec.hard.get(limit_name, 0))
    unused = hard_limit - quotas.compute_quota_used(quota, limit_name, state.created, state.deleted)
    yield from requests.suggest_lower_request(target, state.not_created[0], resource, unused // len(state.not_created))


def _build_raise_move(original: ResourceQuota, simulated: ResourceQuota, state: RolloutState) -> Move:
    new_limits = _compute_new_limits(original, simulated, state)
    document = to_document(original)
    patch = [make_set_operation(document, ("spec", "hard", name), value) for name, value in new_limits.items()]
    raises = format_list(
        f"{name} from {original.spec.hard[name].text} to {value}" for name, value in new_limits.items()
    )
    return Move(
        key=("quota", simulated.name),
        title=f"raise quota {simulated.name}: {raises}",
        risk="medium",
        cost=_RAISE_QUOTA_COST,
        side_effects=(
            f"Namespace {simulated.namespace} may then take more of the cluster. The quota is used up again at once.",
            "The controller retries with a growing delay, so the pods can take up to 17 minutes to appear.",
        ),
        changes_before=[Change("patch", reference_to(original), patch)],
    )


def _compute_new_limits(original: ResourceQuota, simulated: ResourceQuota, state: RolloutState) -> dict[str, str]:
    """Returns the hard limits that must be higher than the original's, with those that an earlier move raised."""
    new_pods = state.created + _list_pods_to_create_at_once(state)
    new_limits = {}
    for name, simulated_limit in sorted(simulated.spec.hard.items()):
        resource = quotas.parse_quota_resource(name)
        if not resource:
            continue
        used = quotas.compute_quota_used(simulated, name, new_pods, state.deleted)
        needed = max(used, to_scheduler_units(resource, simulated_limit))
        if needed > to_scheduler_units(resource, original.spec.hard[name]):
            new_limits[name] = format_quantity(resource, max(needed, _SMALLEST_LIMITS.get(resource, 0)), round_up=True)
    return new_limits


def _list_pods_to_create_at_once(state: RolloutState) -> tuple[Pod, ...]:
    """Lists all the missing pods or, in a rollout, as many as its surge allows."""
    if not state.limits or not state.old_available:
        return state.not_created
    existing = state.available_count + len(state.pending) + len(state.old_available)
    return state.not_created[: max(state.limits.max_pods - existing, 1)]
