"""Compares a recorded refusal with the quotas and LimitRanges as they stand now, since an event may be an hour old.

A template that would be admitted proves nothing by itself: what was refused may be a sidecar that a webhook adds. So
a refusal is over only if the very rule that it quotes has changed.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.messages.parsed import MessageReason
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Container, Pod, PodSpec
from unpend.model.objects.policies import LimitRange, ResourceQuota
from unpend.model.objects.workloads import PodController
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.simulation import steps
from unpend.simulation.admission import limit_ranges, object_quotas, quotas
from unpend.simulation.admission.errors import AdmissionError, QuotaError, QuotaExceededError
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.revisions import find_hash_of_template
from unpend.simulation.controllers.start_states import build_start_state
from unpend.simulation.controllers.workload_update import WorkloadUpdate
from unpend.simulation.reconciliation import reconcile
from unpend.text.english import format_list, format_quantity

_BOUND = r"(?P<bound>\d+(?:\.\d+)?[a-zA-Z]{0,2})"
_RESOURCE = r"(?P<resource>[\w./-]{1,100})"
# How a refusal quotes each field of a LimitRange's item.
_QUOTED_BOUNDS = {
    "min": re.compile(rf"minimum {_RESOURCE} usage per (?P<type>\w{{1,32}}) is {_BOUND}"),
    "max": re.compile(rf"maximum {_RESOURCE} usage per (?P<type>\w{{1,32}}) is {_BOUND}"),
    "max_limit_request_ratio": re.compile(
        rf"\b{_RESOURCE} max limit to request ratio per (?P<type>\w{{1,32}}) is {_BOUND}"
    ),
    "default": re.compile(rf"less than or equal to {_RESOURCE} limit of {_BOUND}"),
}
_REQUEST_ABOVE_LIMIT = re.compile(rf'"(?P<request>[\w.]{{1,32}})": must be {_QUOTED_BOUNDS["default"].pattern}')


class PresentState(NamedTuple):
    """What has become of a recorded refusal."""

    # A clause on what refuses now or, if `is_over`, on what has changed.
    clause: str
    is_over: bool = False
    # What refuses now, if that is not the recorded rule as it was.
    error: AdmissionError | None = None
    # Whether the next try would create some of the pods, though not all.
    has_some_room: bool = False


def reassess_refusal(cluster: Cluster, workload: ApiObject, reason: MessageReason, code: str) -> PresentState | None:
    """None if the refusal stands as it was recorded, or if that cannot be told. `code` is its cause code."""
    namespace = workload.namespace
    if cluster.why_unread_or_omitted(ResourceQuota if reason.code == "quota" else LimitRange, namespace):
        return None
    if reason.code != "quota":
        change = _describe_changed_limit_range(cluster, namespace, reason.detail)
        if change is None:
            return _explain_default_limit(cluster, namespace, reason.detail)
    elif (quota := cluster.get(ResourceQuota, reason.facts["quota"], namespace)) is None:
        change = f"quota {reason.facts['quota']} has been deleted"
    elif code == "quota-exceeded":
        requested = _read_requested(reason)
        if exceeded := _select_exceeded(quota, requested):
            return PresentState(_describe_shortfall(quota, exceeded))
        change = _describe_room(quota, requested)
    else:
        change = _describe_met_demand(cluster, quota)
    if change is None:
        return None
    return simulate_next_try(cluster, workload) or PresentState(change, is_over=True)


def find_revision_refusal_by_quota(cluster: Cluster, workload: PodController) -> quotas.ObjectQuotaError | None:
    """The refusal that a ControllerRevision for the present template meets, unless there is one already."""
    error = object_quotas.find_refusal(cluster, workload.namespace, [object_quotas.Usage({quotas.REVISION_COUNT: 1})])
    if error is None or find_hash_of_template(cluster, workload, FixTarget(cluster, workload).template):
        return None
    return error


def describe_refusal(error: AdmissionError, pod: Pod | None) -> str:
    """The error as a clause, with a quota's figures. `pod` is the one that was refused."""
    if isinstance(error, QuotaExceededError):
        return _describe_shortfall(error.quota, _measure_need(error, pod))
    return str(error)


def _measure_need(error: QuotaExceededError, pod: Pod | None) -> dict[str, int]:
    if isinstance(error, quotas.ObjectQuotaError):
        return {name: total - quotas.read_used(error.quota, name) for name, total in error.totals.items()}
    return {name: quotas.sum_quota_usage(error.quota, name, [pod] if pod else []) for name in error.resources}


def _read_requested(reason: MessageReason) -> dict[str, int]:
    """What the refused object asked of each entry. Empty if the message is cut off or damaged."""
    pairs = (pair.partition("=") for pair in reason.facts.get("requested", "").rstrip(".,").split(","))
    try:
        return {name: to_scheduler_units(quotas.find_unit(name), parse_quantity(amount)) for name, _, amount in pairs}
    except ValueError:
        return {}


def _select_exceeded(quota: ResourceQuota, requested: Mapping[str, int]) -> dict[str, int]:
    return {
        name: amount
        for name, amount in requested.items()
        if name in quota.hard and quotas.read_used(quota, name) + amount > quotas.read_hard(quota, name)
    }


def _describe_shortfall(quota: ResourceQuota, needed: Mapping[str, int]) -> str:
    return f"quota {quota.name} has no room in {_describe_usage(quota, needed)}"


def _describe_room(quota: ResourceQuota, requested: Mapping[str, int]) -> str | None:
    if limited := {name: amount for name, amount in requested.items() if name in quota.hard}:
        return f"quota {quota.name} has room now in {_describe_usage(quota, limited)}"
    return f"quota {quota.name} no longer limits {format_list(requested)}" if requested else None


def _describe_usage(quota: ResourceQuota, needed: Mapping[str, int]) -> str:
    figures = []
    for name, amount in needed.items():
        unit = quotas.find_unit(name)
        used = format_quantity(unit, quotas.read_used(quota, name), round_up=True)
        wanted = format_quantity(unit, amount, round_up=True)
        figures.append(f"{name} ({used} of {quota.hard[name].text} is used, and it needs {wanted})")
    return format_list(figures)


def _describe_met_demand(cluster: Cluster, quota: ResourceQuota) -> str | None:
    """None unless even a container that sets nothing would pass now."""
    if not any(map(quotas.must_be_set, quota.hard)):
        return f"quota {quota.name} no longer demands requests or limits"
    spec = limit_ranges.with_limit_range_defaults(cluster, quota.namespace, PodSpec(containers=(Container(),)))
    if quotas.list_unset(quota, Pod(quota.metadata, spec=spec)):
        return None
    return f"a LimitRange now fills in what quota {quota.name} demands"


def _describe_changed_limit_range(cluster: Cluster, namespace: str, message: str) -> str | None:
    """None while any bound that the message quotes is still there."""
    items = limit_ranges.list_items(cluster, namespace)
    are_kept = [
        any(
            item.type == match.groupdict().get("type", "Container")
            and (bound := getattr(item, field).get(match["resource"])) is not None
            and bound.text == match["bound"]
            for item in items
        )
        for field, pattern in _QUOTED_BOUNDS.items()
        for match in pattern.finditer(message)
    ]
    if not are_kept or any(are_kept):
        return None
    return f"the LimitRange that refused has been {'changed' if items else 'deleted'}"


def _explain_default_limit(cluster: Cluster, namespace: str, message: str) -> PresentState | None:
    """The server's message does not say that the limit which a request exceeds is a LimitRange's."""
    match = _REQUEST_ABOVE_LIMIT.search(message)
    if match is None:
        return None
    request, resource, bound = match.group("request", "resource", "bound")
    limit = limit_ranges.describe_limit(cluster, namespace, resource, bound)
    if limit == bound:
        return None
    return PresentState(f"a container's {resource} request of {request} is above its limit of {limit}")


def simulate_next_try(cluster: Cluster, workload: ApiObject) -> PresentState | None:
    """None unless a quota or a LimitRange would refuse one of the pods that are due."""
    if not isinstance(workload, PodController) or not workload.template_spec.containers:
        return None
    error: AdmissionError | None
    pod = None
    admitted_count = 0
    try:
        start = build_start_state(WorkloadUpdate(FixTarget(cluster, workload), workload), cluster)
        state = reconcile(steps.prepare_volumes(start, cluster)[0])
        error, admitted_count = state.admission_error, len(state.created)
        pod = next(iter(state.not_created), None)
    except AdmissionError as refusal:
        error = refusal
    if not isinstance(error, (QuotaError, limit_ranges.LimitRangeError)):
        return None
    if admitted_count and isinstance(error, QuotaExceededError):
        usage = _describe_usage(error.quota, _measure_need(error, pod))
        clause = f"quota {error.quota.name} has room for only {admitted_count} in {usage}"
        return PresentState(clause, error=error, has_some_room=True)
    return PresentState(describe_refusal(error, pod), error=error)
