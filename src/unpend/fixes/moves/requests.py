"""The move that lowers a request: its risk, its words and its patch. `request_sizes.py` works out the amounts."""

import re
from collections.abc import Iterator
from functools import partial

from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.fixes.moves.move import ANY_MOVE_BOUND, Impact, LowerBound, Move, StuckPod
from unpend.fixes.moves.request_sizes import (
    CUT_RULES,
    Requests,
    choose_cap,
    compute_request_that_fits,
    fit_containers_into_pod,
    read_editable_requests,
)
from unpend.model.fixes import Risk
from unpend.model.objects.autoscalers import VPA_UPDATES_ANNOTATION
from unpend.model.objects.pods import Container, Pod, PodMetrics
from unpend.model.objects.workloads import HorizontalPodAutoscaler
from unpend.model.patches import FieldPath, PatchOperation, make_set_operations
from unpend.model.quantities import to_scheduler_units
from unpend.model.templates import WHOLE_POD, find_container_paths
from unpend.scheduling import blockers
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.text.english import format_amount, format_list, format_quantity, format_resource

# The cost of a cut grows with its depth, by up to _CUT_COST_RANGE for a cut to nothing.
SMALLEST_CUT_COST = 2
_CUT_COST_RANGE = 2

# A small cut keeps at least this share of the request, and a deep cut keeps less than the second.
_KEPT_BY_SMALL_CUT = 0.75
_KEPT_BY_DEEP_CUT = 0.5
_VPA_UPDATE = r"Pod resources updated by ([a-z0-9.-]{1,253}): (.*)"


def estimate_bound(stuck: StuckPod, group: BlockedNodes, blocker: blockers.InsufficientResource) -> LowerBound:
    """Rates the smallest cut that there can be: to all that the group's closest node has free."""
    if not blocker.free_resources:
        return ANY_MOVE_BOUND
    kept = max(blocker.free_resources.amount_on(blocker.resource, group.closest_node), 0) / blocker.needed
    # The usage of running pods may show that even a deep cut is harmless.
    has_running_pods = len(stuck.target.pods) > len(stuck.target.unscheduled_pods)
    risk = "low" if has_running_pods else _assess_unmeasured_cut(blocker.resource, kept)
    return LowerBound(risk, SMALLEST_CUT_COST + _CUT_COST_RANGE - _CUT_COST_RANGE * kept, Impact.FREE)


def suggest_request_that_fits(
    stuck: StuckPod, group: BlockedNodes, blocker: blockers.InsufficientResource
) -> Iterator[Move]:
    """Lowers the request until all the pods that still need a node fit on the group's nodes."""
    resource = blocker.resource
    if resource not in CUT_RULES or not blocker.free_resources:
        return
    allowed = compute_request_that_fits(stuck, group, resource, blocker.free_resources)
    allowed = min(allowed, stuck.target.max_requests.get(resource, allowed))
    yield from suggest_lower_request(stuck.target, stuck.pod, resource, allowed)


def suggest_lower_request(target: FixTarget, pod: Pod, resource: str, allowed: int) -> Iterator[Move]:
    """Cuts the largest requests until the pod asks for no more than is `allowed`, with some margin.

    An earlier move may have cut `pod` already. This one replaces it, so it is measured against the original requests.
    """
    rule = CUT_RULES.get(resource)
    if rule is None or find_vertical_autoscaler(target, resource):
        return
    original_pod = target.observed_pod or pod
    original = read_editable_requests(target, original_pod, resource)
    current = read_editable_requests(target, pod, resource)
    largest = max(original.values(), default=0)
    cap = choose_cap(target, pod, resource, allowed, largest)
    if cap is None or cap < rule.smallest_request:
        return
    cuts = {name: cap for name in original | current if max(original.get(name, 0), current.get(name, 0)) > cap}
    if not cuts:
        return
    if WHOLE_POD in cuts:
        cuts |= fit_containers_into_pod(pod, resource, current, cap)

    peaks = {name: find_peak_usage(target, name, resource) for name in cuts}
    risk = _assess_risk(resource, cuts, original, peaks)
    move = Move(
        key=("request", resource),
        title=_build_title(resource, cap, cuts, original),
        risk=risk,
        cost=SMALLEST_CUT_COST + _CUT_COST_RANGE * (1 - cap / max(largest, 1)),
        impact=_assess_impact(original_pod, resource, risk, peaks),
        side_effects=tuple(_describe_side_effects(original_pod, resource, peaks)),
        build_patch=partial(_set_requests, resource, cuts),
    )
    if target.cluster.all(HorizontalPodAutoscaler):
        from unpend.fixes.moves.workload_autoscalers import with_rescaling

        move = with_rescaling(move, target, original_pod, resource, cuts)
    yield move


def find_vertical_autoscaler(target: FixTarget, resource: str) -> str | None:
    """The name of a VerticalPodAutoscaler that sets this request, from its mark on a pod or from its own spec."""
    pod = target.observed_pod
    update = re.match(_VPA_UPDATE, pod.metadata.annotations.get(VPA_UPDATES_ANNOTATION, "")) if pod else None
    if update and f"{resource} request" in update[2]:
        return update[1]
    if not target.cluster.inventory.custom_resources:
        return None
    from unpend.fixes.moves.workload_autoscalers import find_vertical_autoscaler_object

    return find_vertical_autoscaler_object(target, resource)


def find_peak_usage(target: FixTarget, container_name: str, resource: str) -> int | None:
    """Returns the most that this container uses in any of the workload's pods, if there are metrics for it."""
    totals = []
    for pod in target.pods:
        metrics = target.cluster.get(PodMetrics, pod.name, pod.namespace)
        if metrics is None:
            continue
        amounts = [
            container.usage[resource]
            for container in metrics.containers
            if container_name in (container.name, WHOLE_POD) and resource in container.usage
        ]
        if amounts:
            totals.append(to_scheduler_units(resource, sum(amounts)))
    return max(totals, default=None)


def _assess_risk(resource: str, cuts: Requests, original: Requests, peaks: dict[str, int | None]) -> Risk:
    kept = min(new_request / original.get(name, new_request) for name, new_request in cuts.items())
    unmeasured_risk = _assess_unmeasured_cut(resource, kept)
    if all(peak is None for peak in peaks.values()):
        return unmeasured_risk
    covers_usage = all(peak is not None and peak < cuts[name] for name, peak in peaks.items())
    if not covers_usage:
        return "high"
    return "medium" if unmeasured_risk == "high" else "low"


def _assess_impact(pod: Pod, resource: str, risk: Risk, peaks: dict[str, int | None]) -> Impact:
    """A cut is free unless the pods may use more than is left. One that keeps data gets less benefit of the doubt."""
    is_measured = None not in peaks.values()
    if risk == "high" or _loses_qos(pod, resource) or (risk == "medium" and pod.claim_names and not is_measured):
        return Impact.WEAKENS_GUARANTEE
    return Impact.FREE


def _assess_unmeasured_cut(resource: str, kept: float) -> Risk:
    """Rates a cut that keeps this share of a request, when nothing is known about the pods' usage."""
    if resource == "memory" or kept < _KEPT_BY_DEEP_CUT:
        return "high"
    return "low" if kept >= _KEPT_BY_SMALL_CUT else "medium"


def _build_title(resource: str, cap: int, cuts: Requests, original: Requests) -> str:
    title = f"lower the {format_resource(resource)} request"
    if len(original) != 1:
        title += f" of {format_list(name or 'the pod' for name in cuts)}"
    if len(cuts) == 1:
        largest = max(original.values(), default=0)
        if resource == "cpu" and cap % 1000:
            # The new request is written in millicores, and the two are easier to compare in one unit.
            title += f" from {largest}m"
        else:
            title += f" from {format_amount(resource, largest, round_up=True)}"
    return f"{title} to {format_amount(resource, cap)}"


def _describe_side_effects(pod: Pod, resource: str, peaks: dict[str, int | None]) -> Iterator[str]:
    yield CUT_RULES[resource].side_effect
    measured = [peak for peak in peaks.values() if peak is not None]
    if measured:
        usage = format_amount(resource, max(measured), round_up=True)
        yield f"metrics-server shows its running pods using at most {usage} now."
    if _loses_qos(pod, resource):
        yield "Its QoS class goes from Guaranteed to Burstable."


def _loses_qos(pod: Pod, resource: str) -> bool:
    """Whether a cut of this resource takes the pod out of the QoS class Guaranteed."""
    return resource != "ephemeral-storage" and all(map(_is_guaranteed, pod.spec.containers))


def _is_guaranteed(container: Container) -> bool:
    requests = container.resources.requests
    limits = container.resources.limits or {}
    return all(resource in requests and requests[resource] == limits.get(resource) for resource in ("cpu", "memory"))


def _set_requests(resource: str, cuts: Requests, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    paths = {WHOLE_POD: spec_path} | find_container_paths(document, spec_path)
    if not cuts.keys() <= paths.keys():
        return []
    field = ("resources", "requests", resource)
    return make_set_operations(
        document, {(*paths[name], *field): format_quantity(resource, request) for name, request in cuts.items()}
    )
