"""Moves for pods that a quota keeps from being created."""

from collections.abc import Iterator

from unpend.admission import quotas
from unpend.admission.refusals import OverQuotaError
from unpend.admission.rollouts import State
from unpend.diagnosis.words import amount, listing
from unpend.fixes.moves import requests
from unpend.fixes.moves.move import Move
from unpend.fixes.units import Unit
from unpend.model.changes import Change, reference
from unpend.model.documents import document_of
from unpend.model.patches import setting
from unpend.model.policies import ResourceQuota
from unpend.model.quantities import units


def for_quota(unit: Unit, state: State, refusal: OverQuotaError) -> Iterator[Move]:
    quota = refusal.quota
    if original := unit.cluster.get(ResourceQuota, quota.name, quota.namespace):
        yield _raised(original, quota, state)
    for name in refusal.resources:
        resource = quotas.resource_of(name)
        if resource and not name.startswith("limits.") and len(refusal.resources) == 1:
            left = units(resource, quota.spec.hard.get(name, 0)) - quotas.used(
                quota, name, state.created, state.deleted
            )
            yield from requests.lowered(unit, state.uncreated[0], resource, left // len(state.uncreated))


def _raised(original: ResourceQuota, quota: ResourceQuota, state: State) -> Move:
    """To what all the wanted pods need, or in a rollout as many as there may be at once."""
    at_once = (
        max(state.pace.most - state.available - len(state.pending) - len(state.old), 1)
        if state.pace and state.old
        else None
    )
    wanted = {}
    for name, most in sorted(quota.spec.hard.items()):
        resource = quotas.resource_of(name) or ""
        needed = quotas.used(quota, name, state.created + state.uncreated[:at_once], state.deleted)
        if resource and max(needed, units(resource, most)) > units(resource, original.spec.hard[name]):
            wanted[name] = amount(resource, max(needed, units(resource, most), _least(resource)), round_up=True)
    document = document_of(original)
    patch = [setting(document, ("spec", "hard", name), value) for name, value in wanted.items()]
    figures = listing(f"{name} from {original.spec.hard[name].text} to {value}" for name, value in wanted.items())
    effects = (
        f"Namespace {quota.namespace} may then take more of the cluster. The quota is used up again at once.",
        "The controller retries with a growing delay, so the pods can take up to 17 minutes to appear.",
    )
    change = Change("patch", reference(original), patch)
    return Move(("quota", quota.name), f"raise quota {quota.name}: {figures}", "medium", 2, effects, before=[change])


def _least(resource: str) -> int:
    """Smaller amounts of bytes are not written as quantities."""
    return 1 << 20 if resource in ("memory", "ephemeral-storage") else 0
