"""Moves for what a ResourceQuota keeps from being created: raise the quota, ask for less, or delete what is unused."""

from collections.abc import Iterator

from unpend.fixes.moves import requests
from unpend.fixes.moves.move import DeferredMoves, Impact, LowerBound, Move, defer
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import ResourceQuota
from unpend.model.patches import make_set_operation
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import QuotaExceededError
from unpend.simulation.admission.limit_ranges import LimitRangeError
from unpend.simulation.admission.quotas import REPLICA_SET_COUNT, REVISION_COUNT, ObjectQuotaError
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.revisions import read_revision
from unpend.simulation.explore import SimulationResult
from unpend.simulation.state import RolloutState
from unpend.text.english import format_list, format_quantity

RETRY_DELAY = "The controller retries with a growing delay, so the pods can take up to 17 minutes to appear."

_RAISE_QUOTA_COST = 2
_DELETE_HISTORY_COST = 3
_QUOTA_BOUND = LowerBound("low", 0, Impact.FREE)

# Smaller amounts of bytes are not written as quantities.
_SMALLEST_LIMITS = dict.fromkeys(("memory", "ephemeral-storage", "storage"), 1 << 20)
_HISTORY_NOUNS = {REPLICA_SET_COUNT: "ReplicaSet", REVISION_COUNT: "ControllerRevision"}


def defer_quota_moves(target: FixTarget, result: SimulationResult) -> Iterator[DeferredMoves]:
    """Also the way to the moves for a LimitRange."""
    error = result.state.admission_error
    if error is None or result.failed_schedule:
        return
    if isinstance(error, QuotaExceededError):
        yield defer(_QUOTA_BOUND, _suggest_quota_moves(target, result.state, error))
        return
    from unpend.fixes.moves import resource_bounds

    yield defer(_QUOTA_BOUND, resource_bounds.suggest_allowed_resources(target))
    if isinstance(error, LimitRangeError):
        yield defer(_QUOTA_BOUND, resource_bounds.suggest_wider_limit_range(target, error))


def _suggest_quota_moves(target: FixTarget, state: RolloutState, error: QuotaExceededError) -> Iterator[Move]:
    """The quota in `error` is the simulated one, which an earlier move may have raised already."""
    quota = error.quota
    if isinstance(error, ObjectQuotaError):
        totals = error.totals
        yield from _suggest_deleting_history(target, error)
    else:
        new_pods = state.created + _list_pods_to_create_at_once(state)
        names = filter(quotas.parse_quota_resource, quota.hard)
        totals = {name: quotas.compute_quota_used(quota, name, new_pods, state.deleted) for name in names}
        # An entry that is over its limit refuses only the pods that add to it.
        totals = {name: total for name, total in totals.items() if quotas.sum_quota_usage(quota, name, new_pods)}
        if len(error.resources) == 1 and state.not_created:
            yield from _suggest_request_within_quota(target, state, quota, error.resources[0])
    if original := target.cluster.get(ResourceQuota, quota.name, quota.namespace):
        yield from _suggest_higher_quota(original, quota, totals)


def _suggest_request_within_quota(
    target: FixTarget, state: RolloutState, quota: ResourceQuota, limit_name: str
) -> Iterator[Move]:
    resource = quotas.parse_quota_resource(limit_name)
    if not resource or limit_name.startswith("limits."):
        return
    used = quotas.compute_quota_used(quota, limit_name, state.created, state.deleted)
    unused = quotas.read_hard(quota, limit_name) - used
    yield from requests.suggest_lower_request(target, state.not_created[0], resource, unused // len(state.not_created))


def _suggest_deleting_history(target: FixTarget, error: ObjectQuotaError) -> Iterator[Move]:
    """Deletes the Deployment's oldest ReplicaSets that want no pods and have none."""
    if error.resources != [REPLICA_SET_COUNT]:
        return
    count = error.totals[REPLICA_SET_COUNT] - quotas.read_hard(error.quota, REPLICA_SET_COUNT)
    unused = [old for old in target.replica_sets[1:] if not (old.spec.replicas or target.cluster.pods_of(old))]
    if len(unused) < count:
        return
    oldest = unused[::-1][:count]
    revisions = format_list((str(read_revision(old)) for old in oldest), last="or")
    which = f"the unused ReplicaSet {oldest[0].name}" if count == 1 else f"{count} unused ReplicaSets"
    yield Move(
        key="delete history",
        title=f"delete {which}",
        risk="medium",
        cost=_DELETE_HISTORY_COST,
        side_effects=(
            f"That makes room in quota {error.quota.name}, but you can no longer roll back to revision {revisions}.",
        ),
        changes_before=[Change("delete", reference_to(old)) for old in oldest],
    )


def _suggest_higher_quota(original: ResourceQuota, simulated: ResourceQuota, totals: dict[str, int]) -> Iterator[Move]:
    """Raises each entry to its total, and keeps what an earlier move raised."""
    new_limits = {}
    for name in sorted(original.spec.hard):
        needed = max(totals.get(name, 0), quotas.read_hard(simulated, name))
        if needed > quotas.read_hard(original, name):
            unit = quotas.find_unit(name)
            new_limits[name] = format_quantity(unit, max(needed, _SMALLEST_LIMITS.get(unit, 0)), round_up=True)
    if not new_limits:
        return
    document = to_document(original)
    patch = [make_set_operation(document, ("spec", "hard", name), value) for name, value in new_limits.items()]
    raises = format_list(f"{name} from {original.hard[name].text} to {value}" for name, value in new_limits.items())
    only_counts = all(quotas.find_unit(name) in ("", "pods") for name in new_limits)
    yield Move(
        key=("quota", original.name),
        title=f"raise quota {original.name}: {raises}",
        risk="medium",
        cost=_RAISE_QUOTA_COST,
        side_effects=tuple(_describe_higher_quota(original, new_limits, only_counts=only_counts)),
        changes_before=[Change("patch", reference_to(original), patch)],
        impact=Impact.FREE if only_counts else Impact.COSTS_MONEY,
    )


def _describe_higher_quota(quota: ResourceQuota, new_limits: dict[str, str], *, only_counts: bool) -> Iterator[str]:
    if not only_counts:
        yield f"Namespace {quota.namespace} may then take more of the cluster."
    if new_limits.keys() - _HISTORY_NOUNS.keys():
        yield "That is the least that works, so the quota leaves no room to spare."
    for name in sorted(new_limits.keys() & _HISTORY_NOUNS.keys()):
        yield (
            f"Each new template needs one more {_HISTORY_NOUNS[name]}, so the next rollout may be refused again. "
            "A lower revisionHistoryLimit keeps fewer old ones."
        )


def _list_pods_to_create_at_once(state: RolloutState) -> tuple[Pod, ...]:
    """Lists all the missing pods or, in a rollout, as many as its surge allows."""
    if not state.limits or not state.old_available:
        return state.not_created
    existing = state.available_count + len(state.pending) + len(state.old_available)
    return state.not_created[: max(state.limits.max_pods - existing, 1)]
