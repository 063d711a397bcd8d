"""Moves for requests and limits that a quota demands, or that a LimitRange refuses.

Amounts are in the scheduler's units, and 0 stands for one that is not set.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from unpend.fixes.moves import requests
from unpend.fixes.moves.move import Impact, Move
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Risk, max_risk, reference_to
from unpend.model.objects.pods import Container, Pod, PodSpec
from unpend.model.objects.policies import LimitRange, LimitRangeItem, ResourceQuota
from unpend.model.patches import FieldPath, PatchOperation, make_set_operation, make_set_operations
from unpend.model.quantities import to_scheduler_units
from unpend.model.templates import (
    find_container_paths,
    read_template_pod,
)
from unpend.simulation.admission import limit_ranges, quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.admission.limit_ranges import LimitRangeError
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.controllers.replica_counts import count_wanted_pods
from unpend.text.english import format_list, format_quantity, format_resource

_MEBIBYTE = 1 << 20
# For a container that says nothing, and whose usage is not known.
_FIRST_REQUESTS = {"cpu": 100, "memory": 128 * _MEBIBYTE, "ephemeral-storage": 1024 * _MEBIBYTE}
# A new limit is the first of these multiples of the request for which the quota has room.
_LIMIT_FACTORS = (2, 1)
_SET_RESOURCES_COST = 1.5
_WIDEN_COST = 4
_LIMIT_EFFECTS = {
    "cpu": "A container is slowed down when it reaches its CPU limit.",
    "memory": "A container is killed if it uses more than its memory limit.",
    "ephemeral-storage": "The pod is evicted if a container writes more than its limit on ephemeral storage.",
}


class _Amounts(NamedTuple):
    """A container's request and limit for one resource."""

    request: int
    limit: int


class _Bounds(NamedTuple):
    """All that the namespace asks of each container, for one resource."""

    minimum: int
    maximum: float
    ratio: float
    needs_request: bool
    needs_limit: bool


class _Edit(NamedTuple):
    """One value that is written into the template. `before` is what admission makes of the template now."""

    container: str
    field: str
    resource: str
    before: int
    after: int


def suggest_allowed_resources(target: FixTarget) -> Iterator[Move]:
    """Sets what is demanded and missing, and brings what is out of bounds to the nearest value that is allowed."""
    spec = read_template_pod(target.subject).spec
    edits = [edit for resource in _FIRST_REQUESTS for edit in _list_edits(target, spec, resource)]
    if not edits:
        return
    yield Move(
        key="allowed resources",
        title=_build_title(edits, container_count=len(spec.containers + spec.init_containers)),
        risk=max_risk(*(_judge_risk(target, edit) for edit in edits)),
        cost=_SET_RESOURCES_COST,
        side_effects=tuple(_describe_side_effects(edits)),
        build_patch=partial(_build_patch, edits),
        impact=Impact.WEAKENS_GUARANTEE if any(_is_below_usage(target, edit) for edit in edits) else Impact.FREE,
    )


def _judge_risk(target: FixTarget, edit: _Edit) -> Risk:
    if edit.after >= edit.before:
        return "medium" if (edit.field, edit.resource) == ("limits", "memory") else "low"
    is_deep_cut = edit.field == "requests" and (edit.resource == "memory" or 2 * edit.after < edit.before)
    return "high" if is_deep_cut and _is_below_usage(target, edit) else "medium"


def _list_edits(target: FixTarget, spec: PodSpec, resource: str) -> Iterator[_Edit]:
    namespace = target.subject.namespace
    defaulted = limit_ranges.with_limit_range_defaults(target.cluster, namespace, spec)
    pod = Pod(target.subject.metadata, spec=defaulted)
    # Pod-level resources free the containers from a quota's demands.
    applying = [] if spec.resources else quotas.list_quotas(target.cluster, namespace)
    applying = [quota for quota in applying if quotas.is_in_quota_scope(quota, pod)]
    bounds = _collect_bounds(limit_ranges.list_items(target.cluster, namespace), applying, resource)
    pairs = zip(spec.containers + spec.init_containers, defaulted.containers + defaulted.init_containers, strict=True)
    present = {written.name: _read_amounts(written, filled, resource) for written, filled in pairs}
    peaks = {name: requests.find_peak_usage(target, name, resource) or 0 for name in present}
    room = _find_room(target, applying, (f"limits.{resource}",))
    first_request = _choose_first_request(target, applying, resource, list(present.values()))
    started = dict(present)
    for name, amounts in present.items():
        if not amounts.request and (bounds.needs_request or bounds.needs_limit):
            started[name] = amounts._replace(request=max(_round_up(resource, peaks[name]), first_request))
    for factor in _LIMIT_FACTORS:
        chosen = {name: _choose_amounts(started[name], bounds, resource, peaks[name], factor) for name in present}
        if sum(amounts.limit for amounts in chosen.values()) <= room:
            break
    for name, (request, limit) in chosen.items():
        before = present[name]
        # Without a request of its own, a container would get its new limit as its request too.
        if request != before.request or (limit != before.limit and not _has_request(spec, name, resource)):
            yield _Edit(name, "requests", resource, before.request, request)
        if limit != before.limit:
            yield _Edit(name, "limits", resource, before.limit, limit)


def _has_request(spec: PodSpec, name: str, resource: str) -> bool:
    containers = spec.containers + spec.init_containers
    return any(container.name == name and resource in container.resources.requests for container in containers)


def _read_amounts(written: Container, defaulted: Container, resource: str) -> _Amounts:
    """A limit that is written stands in for a missing request, before any LimitRange's default does."""
    requested = defaulted.resources.requests | (written.resources.limits or {}) | written.resources.requests
    limit = (defaulted.resources.limits or {}).get(resource, 0)
    return _Amounts(to_scheduler_units(resource, requested.get(resource, 0)), to_scheduler_units(resource, limit))


def _collect_bounds(items: Sequence[LimitRangeItem], applying: Sequence[ResourceQuota], resource: str) -> _Bounds:
    """A bound on the whole pod only makes the values necessary. The simulation tells whether their sum is allowed."""
    items = [item for item in items if item.type in ("Container", "Pod")]
    own = [item for item in items if item.type == "Container"]
    demanded = {name for quota in applying for name in quota.hard if quotas.must_be_set(name)}
    maxima = (to_scheduler_units(resource, item.max[resource]) for item in own if resource in item.max)
    ratios = (item.max_limit_request_ratio.get(resource, math.inf) / 1000 for item in items)
    has_minimum = any(resource in item.min for item in items)
    has_maximum = any(resource in item.max | item.max_limit_request_ratio for item in items)
    return _Bounds(
        minimum=max((to_scheduler_units(resource, item.min.get(resource, 0)) for item in own), default=0),
        maximum=min(maxima, default=math.inf),
        ratio=min(ratios, default=math.inf),
        needs_request=has_minimum or resource in demanded or f"requests.{resource}" in demanded,
        needs_limit=has_maximum or f"limits.{resource}" in demanded,
    )


def _choose_first_request(
    target: FixTarget, applying: Sequence[ResourceQuota], resource: str, present: Sequence[_Amounts]
) -> int:
    """For the containers that have none. It is halved up to twice if the quota has room only for that."""
    room = _find_room(target, applying, (resource, f"requests.{resource}", f"limits.{resource}"))
    usual = _FIRST_REQUESTS[resource]
    for request in (usual, usual // 2, usual // 4):
        if sum(amounts.request or request for amounts in present) <= room:
            return request
    return usual


def _find_room(target: FixTarget, applying: Sequence[ResourceQuota], names: Sequence[str]) -> float:
    """What each pod may have of these entries, with room for one more pod so that a later rollout can start."""
    pod_count = 1 if isinstance(target.subject, Pod) else count_wanted_pods(target.subject) + 1
    unused = (
        quotas.read_hard(quota, name) - quotas.compute_quota_used(quota, name, (), target.pods)
        for quota in applying
        for name in names
        if name in quota.hard
    )
    return min(unused, default=math.inf) / max(pod_count, 1)


def _choose_amounts(present: _Amounts, bounds: _Bounds, resource: str, peak: int, factor: int) -> _Amounts:
    request, limit = present
    request = int(min(max(request, bounds.minimum), bounds.maximum))
    if not limit and bounds.needs_limit:
        limit = int(min(factor * max(request, _round_up(resource, peak)), request * bounds.ratio))
    if not limit:
        return _Amounts(request, 0)
    limit = int(min(max(limit, request), bounds.maximum))
    if limit > request * bounds.ratio:
        # A higher request takes nothing from the program, as a lower limit would.
        request = min(_round_up(resource, limit / bounds.ratio), limit)
    return _Amounts(request, limit)


def _round_up(resource: str, amount: float) -> int:
    unit = 1 if resource == "cpu" else _MEBIBYTE
    return math.ceil(amount / unit) * unit


def _is_below_usage(target: FixTarget, edit: _Edit) -> bool:
    """Without metrics, any cut may be."""
    peak = requests.find_peak_usage(target, edit.container, edit.resource)
    if peak is None:
        return edit.after < edit.before
    return edit.after < peak and (edit.field == "limits" or edit.after < edit.before)


def _build_patch(edits: Sequence[_Edit], document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    paths = find_container_paths(document, spec_path)
    if any(edit.container not in paths for edit in edits):
        return []
    values: dict[FieldPath, object] = {
        (*paths[edit.container], "resources", edit.field, edit.resource): _format_value(edit.resource, edit.after)
        for edit in edits
    }
    return make_set_operations(document, values)


def _format_value(resource: str, amount: int) -> str:
    """Is exact, since a value that is rounded could be out of bounds again."""
    return str(amount) if resource != "cpu" and amount % _MEBIBYTE else format_quantity(resource, amount)


def _build_title(edits: Sequence[_Edit], container_count: int) -> str:
    values: dict[str, list[str]] = {}
    for edit in edits:
        was = f" (now {_format_value(edit.resource, edit.before)})" if edit.before not in (0, edit.after) else ""
        value = f"{edit.field}.{edit.resource}={_format_value(edit.resource, edit.after)}{was}"
        values.setdefault(edit.container, []).append(value)
    if len(values) == 1:
        name = edits[0].container
        title = f"set {format_list(values[name])}"
        return title if container_count == 1 else f"{title} for container {name}"
    fields = dict.fromkeys(f"{edit.field}.{edit.resource}" for edit in edits)
    return f"set {format_list(fields)} for containers {format_list(values)}"


def _describe_side_effects(edits: Sequence[_Edit]) -> Iterator[str]:
    if any(not edit.before for edit in edits):
        yield "The new figures are only a start: compare them with what the program uses."
    for edit in edits:
        if edit.field == "limits" and not 0 < edit.before < edit.after:
            yield _LIMIT_EFFECTS[edit.resource]
        elif edit.field == "requests" and edit.after < edit.before:
            yield f"It is promised less {format_resource(edit.resource)} than its author asked for."
        elif edit.field == "requests" and 0 < edit.before < edit.after:
            yield f"Each pod reserves more {format_resource(edit.resource)} on its node."


def suggest_wider_limit_range(target: FixTarget, error: LimitRangeError) -> Iterator[Move]:
    """Moves the one bound as far as it has to go. That also helps a claim, or a pod whose sum is out of bounds."""
    limit_range = target.cluster.get(LimitRange, error.name, target.subject.namespace)
    field, resource, needed, _ = error.bound
    if limit_range is None or not needed:
        return
    # A bound that only another move of the fix breaks is a reason not to make that move.
    if error.item_type != "PersistentVolumeClaim" and not _is_refused_as_it_is(target):
        return
    # A LimitRange has at most one item of each type.
    position = [item.type for item in limit_range.spec.limits].index(error.item_type)
    value = str(needed) if field == "maxLimitRequestRatio" else _format_value(resource, needed)
    operation = make_set_operation(to_document(limit_range), ("spec", "limits", position, field, resource), value)
    yield Move(
        key=("limit range", error.name, position, field, resource),
        title=f"set {field}.{resource} to {value} in LimitRange {error.name}",
        risk="medium",
        cost=_WIDEN_COST,
        side_effects=(f"That loosens a rule for all of namespace {limit_range.namespace}, so ask whoever set it.",),
        changes_before=[Change("patch", reference_to(limit_range), [operation])],
        impact=Impact.WEAKENS_GUARANTEE,
    )


def _is_refused_as_it_is(target: FixTarget) -> bool:
    try:
        target.build_pod(target.cluster, target.template)
    except AdmissionError as error:
        return isinstance(error, LimitRangeError)
    return False
