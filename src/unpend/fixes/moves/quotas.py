"""Moves for pods that a quota keeps from being created."""

from collections.abc import Iterator

from unpend.fixes.moves import requests
from unpend.fixes.moves.move import Move
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.policies import ResourceQuota
from unpend.model.patches import make_set_operation
from unpend.model.quantities import to_scheduler_units
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import QuotaExceededError
from unpend.simulation.fix_target import FixTarget
from unpend.simulation.state import RolloutState
from unpend.text.english import format_amount, format_list


def suggest_quota_moves(unit: FixTarget, state: RolloutState, refusal: QuotaExceededError) -> Iterator[Move]:
    quota = refusal.quota
    if original := unit.cluster.get(ResourceQuota, quota.name, quota.namespace):
        yield _raised(original, quota, state)
    for name in refusal.resources:
        resource = quotas.parse_quota_resource(name)
        if resource and not name.startswith("limits.") and len(refusal.resources) == 1:
            left = to_scheduler_units(resource, quota.spec.hard.get(name, 0)) - quotas.compute_quota_used(
                quota, name, state.created, state.deleted
            )
            yield from requests.suggest_lower_request(
                unit, state.not_created[0], resource, left // len(state.not_created)
            )


def _raised(original: ResourceQuota, quota: ResourceQuota, state: RolloutState) -> Move:
    """To what all the wanted pods need, or in a rollout as many as there may be at once."""
    at_once = (
        max(state.limits.max_pods - state.available_count - len(state.pending) - len(state.old_available), 1)
        if state.limits and state.old_available
        else None
    )
    wanted = {}
    for name, most in sorted(quota.spec.hard.items()):
        resource = quotas.parse_quota_resource(name) or ""
        needed = quotas.compute_quota_used(quota, name, state.created + state.not_created[:at_once], state.deleted)
        if resource and max(needed, to_scheduler_units(resource, most)) > to_scheduler_units(
            resource, original.spec.hard[name]
        ):
            wanted[name] = format_amount(
                resource, max(needed, to_scheduler_units(resource, most), _least(resource)), round_up=True
            )
    document = to_document(original)
    patch = [make_set_operation(document, ("spec", "hard", name), value) for name, value in wanted.items()]
    figures = format_list(f"{name} from {original.spec.hard[name].text} to {value}" for name, value in wanted.items())
    effects = (
        f"Namespace {quota.namespace} may then take more of the cluster. The quota is used up again at once.",
        "The controller retries with a growing delay, so the pods can take up to 17 minutes to appear.",
    )
    change = Change("patch", reference_to(original), patch)
    return Move(
        ("quota", quota.name), f"raise quota {quota.name}: {figures}", "medium", 2, effects, changes_before=[change]
    )


def _least(resource: str) -> int:
    """Smaller amounts of bytes are not written as quantities."""
    return 1 << 20 if resource in ("memory", "ephemeral-storage") else 0
