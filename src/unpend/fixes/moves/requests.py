"""The move that lowers a request.

It first finds how much the whole pod may ask for, and then a *cap*: the amount to which each larger request of its
containers is cut. So the largest containers give way first, and small sidecars are left alone. Amounts are in the
scheduler's units, which are millicores and bytes.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from heapq import heapify, heapreplace
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.free_resources import FreeResources
from unpend.cluster.node_sets import positions_in
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.fixes.moves.move import ANY_MOVE_BOUND, Impact, LowerBound, Move, StuckPod
from unpend.model.fixes import Risk
from unpend.model.objects.autoscalers import VPA_UPDATES_ANNOTATION
from unpend.model.objects.pods import CONTAINER_LISTS, Container, Pod, PodMetrics, ResourceRequirements
from unpend.model.objects.workloads import Deployment, HorizontalPodAutoscaler
from unpend.model.patches import FieldPath, PatchOperation, apply_patch, make_set_operation, value_at
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.model.requests import compute_request
from unpend.scheduling import blockers
from unpend.simulation.admission import limit_ranges
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.text.english import format_amount, format_list, format_quantity, format_resource

# The cost of a cut grows with its depth, by up to _CUT_COST_RANGE for a cut to nothing.
SMALLEST_CUT_COST = 2
_CUT_COST_RANGE = 2

# A small cut keeps at least this share of the request, and a deep cut keeps less than the second.
_KEPT_BY_SMALL_CUT = 0.75
_KEPT_BY_DEEP_CUT = 0.5
# The share of the free amount that a cut aims for, so that the pod still fits if its node changes a little.
_SHARE_WITH_MARGIN = 0.9

_MEBIBYTE = 1 << 20
# Stands for the pod-level `spec.resources` among the names of containers.
_WHOLE_POD = ""
_VPA_UPDATE = r"Pod resources updated by ([a-z0-9.-]{1,253}): (.*)"

# Requests for one resource, by the container's name.
_Requests = dict[str, int]


class _CutRule(NamedTuple):
    """How the request for one resource may be lowered."""

    rounding_unit: int
    # The least that is worth proposing.
    smallest_request: int
    side_effect: str


# Only these resources can be had in smaller amounts. A pod that asks for a GPU needs it.
_CUT_RULES = {
    "cpu": _CutRule(1, 1, "It is promised less CPU when the node is busy."),
    "memory": _CutRule(
        _MEBIBYTE,
        16 * _MEBIBYTE,
        "If it uses more than it asks for, it is among the first to be evicted when the node runs short.",
    ),
    "ephemeral-storage": _CutRule(
        _MEBIBYTE,
        16 * _MEBIBYTE,
        "If it writes more than it asks for, it is among the first to be evicted when the disk fills.",
    ),
}


def is_enough_to_request(resource: str, free: int) -> bool:
    """Whether so much of a resource is enough for a lowered request, with the margin and as much again."""
    rule = _CUT_RULES.get(resource)
    return rule is not None and free * _SHARE_WITH_MARGIN >= 2 * rule.smallest_request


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
    if resource not in _CUT_RULES or not blocker.free_resources:
        return
    allowed = _compute_request_that_fits(stuck, group, resource, blocker.free_resources)
    allowed = min(allowed, stuck.target.max_requests.get(resource, allowed))
    yield from suggest_lower_request(stuck.target, stuck.pod, resource, allowed)


def _compute_request_that_fits(stuck: StuckPod, group: BlockedNodes, resource: str, free: FreeResources) -> int:
    # The new pods that the simulation has placed would shrink too, so what they hold is shared out again.
    shrinking: defaultdict[int, list[Pod]] = defaultdict(list)
    for pod, node in stuck.state.placements:
        if pod in stuck.state.created and group.nodes >> node & 1:
            shrinking[node].append(pod)
    pod_count = stuck.unplaced_count + sum(map(len, shrinking.values()))
    share = _compute_largest_share(free.with_pods(leaving=dict(shrinking)), resource, group, pod_count)
    workload = stuck.target.subject
    if is_enough_to_request(resource, share) or not isinstance(workload, Deployment):
        return share

    # Its own running pods may hold the resource, and they shrink too once the rollout lets them go first.
    for pod in stuck.target.pods:
        own_node = stuck.cluster.nodes.position.get(pod.spec.node_name)
        if own_node is not None and group.nodes >> own_node & 1 and pod not in stuck.state.deleted:
            shrinking[own_node].append(pod)
    pod_count = max(workload.spec.replicas, 2)
    return _compute_largest_share(free.with_pods(leaving=dict(shrinking)), resource, group, pod_count)


def _compute_largest_share(free: FreeResources, resource: str, group: BlockedNodes, pod_count: int) -> int:
    """Returns the most that each of so many pods could ask for, and all fit on the group's nodes."""
    if pod_count <= 1:
        return free.amount_on(resource, group.closest_node)
    # Each pod in turn goes to the node that offers it the most, and the last one's share is the answer. An offer is
    # the share (negated, for the heap), the node's free amount, and the number of pods that would divide it.
    amounts = (free.amount_on(resource, node) for node in positions_in(group.nodes))
    offers = [(-amount, amount, 1) for amount in amounts if amount > 0]
    if not offers:
        return 0
    heapify(offers)
    for _ in range(pod_count - 1):
        _, amount, sharers = offers[0]
        heapreplace(offers, (-(amount // (sharers + 1)), amount, sharers + 1))
    return -offers[0][0]


def suggest_lower_request(target: FixTarget, pod: Pod, resource: str, allowed: int) -> Iterator[Move]:
    """Cuts the largest requests until the pod asks for no more than is `allowed`, with some margin.

    An earlier move may have cut `pod` already. This one replaces it, so it is measured against the original requests.
    """
    rule = _CUT_RULES.get(resource)
    if rule is None or find_vertical_autoscaler(target, resource):
        return
    original_pod = target.observed_pod or pod
    original = _read_editable_requests(target, original_pod, resource)
    current = _read_editable_requests(target, pod, resource)
    largest = max(original.values(), default=0)
    cap = _choose_cap(target, pod, resource, allowed, largest)
    if cap is None or cap < rule.smallest_request:
        return
    cuts = {name: cap for name in original | current if max(original.get(name, 0), current.get(name, 0)) > cap}
    if not cuts:
        return
    if _WHOLE_POD in cuts:
        cuts |= _fit_containers_into_pod(pod, resource, current, cap)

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


def _read_editable_requests(target: FixTarget, pod: Pod, resource: str) -> _Requests:
    """Returns the pod's requests that its template can set. An injected sidecar's are not among them."""
    template_names = find_container_paths(target.template, ("spec",))
    quantities = {
        container.name: container.resources.requests.get(resource, 0)
        for container in pod.spec.containers + pod.spec.init_containers
        if container.name in template_names
    }
    if pod.spec.resources:
        quantities[_WHOLE_POD] = pod.spec.resources.requests.get(resource, 0)
    return {name: to_scheduler_units(resource, quantity) for name, quantity in quantities.items() if quantity}


def _choose_cap(target: FixTarget, pod: Pod, resource: str, allowed: int, largest_request: int) -> int | None:
    """Chooses a round cap that leaves a margin. Returns None if no cap makes the pod small enough."""
    requests = _read_editable_requests(target, pod, resource)
    highest_cap = _find_highest_cap(pod, resource, requests, allowed)
    if highest_cap is None:
        return None
    unit = _CUT_RULES[resource].rounding_unit
    cap_with_margin = _find_highest_cap(pod, resource, requests, int(allowed * _SHARE_WITH_MARGIN))
    cap = _round_down(cap_with_margin or highest_cap, unit)
    # The margin is not worth a cut to less than half, nor a request that a LimitRange refuses.
    half = _divide_rounding_up(largest_request, 2 * unit) * unit
    if cap < half <= highest_cap:
        cap = half
    minimum = limit_ranges.find_limit_range_minimum(target.cluster, pod.namespace, resource)
    return max(cap, min(minimum, highest_cap))


def _find_highest_cap(pod: Pod, resource: str, requests: _Requests, allowed: int) -> int | None:
    """Finds the highest cap on these requests with which the pod asks for no more than is allowed."""
    cap = max(requests.values(), default=0)
    while cap > 0:
        excess = compute_request(_with_capped_requests(pod, resource, requests, cap), resource, placed=False) - allowed
        if excess <= 0:
            return cap
        # The capped containers share the excess, but only down to the next request, which then shares it too.
        capped_count = sum(request >= cap for request in requests.values())
        next_request = max((request for request in requests.values() if request < cap), default=0)
        cap = max(cap - math.ceil(excess / capped_count), next_request)
    return None


def _with_capped_requests(pod: Pod, resource: str, requests: _Requests, cap: int) -> Pod:
    """Returns a copy that is good only for adding up this resource, as a capped container loses its other requests."""
    capped = ResourceRequirements({resource: parse_quantity(f"{cap}m" if resource == "cpu" else cap)})

    def with_cap(container: Container) -> Container:
        return replace(container, resources=capped) if requests.get(container.name, 0) > cap else container

    spec = replace(
        pod.spec,
        containers=tuple(map(with_cap, pod.spec.containers)),
        init_containers=tuple(map(with_cap, pod.spec.init_containers)),
        resources=capped if requests.get(_WHOLE_POD, 0) > cap else pod.spec.resources,
    )
    return Pod(pod.metadata, spec=spec)


def _fit_containers_into_pod(pod: Pod, resource: str, requests: _Requests, pod_request: int) -> _Requests:
    """Returns the cuts with which the containers together ask for no more than the pod-level request, as they must."""
    container_requests = {name: request for name, request in requests.items() if name != _WHOLE_POD}
    only_containers = Pod(pod.metadata, spec=replace(pod.spec, resources=None, overhead=None))
    cap = _find_highest_cap(only_containers, resource, container_requests, pod_request) or 0
    unit = _CUT_RULES[resource].rounding_unit
    rounded_cap = max(cap // unit, 1) * unit
    return {name: rounded_cap for name, request in container_requests.items() if request > cap}


def _round_down(amount: int, unit: int) -> int:
    """Rounds to a number of units that a person would write: 54 gives 50, and 12,105 gives 12,000."""
    units = amount // unit
    digits = str(units)
    # Two digits are kept. From 30 on, the second is 0 or 5.
    step: int = 10 ** max(len(digits) - 2, 0)
    if len(digits) > 1 and int(digits[0]) >= 3:
        step *= 5
    return units // step * step * unit


def _divide_rounding_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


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
            if container_name in (container.name, _WHOLE_POD) and resource in container.usage
        ]
        if amounts:
            totals.append(to_scheduler_units(resource, sum(amounts)))
    return max(totals, default=None)


def _assess_risk(resource: str, cuts: _Requests, original: _Requests, peaks: dict[str, int | None]) -> Risk:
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


def _build_title(resource: str, cap: int, cuts: _Requests, original: _Requests) -> str:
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
    yield _CUT_RULES[resource].side_effect
    measured = [peak for peak in peaks.values() if peak is not None]
    if measured:
        usage = format_amount(resource, max(measured), round_up=True)
        yield f"metrics-server shows its running pods using at most {usage} now."
    if _loses_qos(pod, resource):
        yield "Its QoS class goes from Guaranteed to Burstable."


def _loses_qos(pod: Pod, resource: str) -> bool:
    """Whether a cut of this resource takes the pod out of the QoS class Guaranteed."""
    return resource != "ephemeral-storage" and all(map(is_guaranteed, pod.spec.containers))


def is_guaranteed(container: Container) -> bool:
    requests = container.resources.requests
    limits = container.resources.limits or {}
    return all(resource in requests and requests[resource] == limits.get(resource) for resource in ("cpu", "memory"))


def _set_requests(resource: str, cuts: _Requests, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    paths = {_WHOLE_POD: spec_path} | find_container_paths(document, spec_path)
    if not cuts.keys() <= paths.keys():
        return []
    patch: list[PatchOperation] = []
    for name, new_request in cuts.items():
        path = (*paths[name], "resources", "requests", resource)
        patch.append(make_set_operation(apply_patch(document, patch), path, format_quantity(resource, new_request)))
    return patch


def find_container_paths(document: RawObject, spec_path: FieldPath) -> dict[str, FieldPath]:
    """Returns the path of each container and init container, by its name."""
    paths: dict[str, FieldPath] = {}
    for field in CONTAINER_LISTS:
        for index, container in enumerate(value_at(document, (*spec_path, field)) or ()):
            paths[container.get("name")] = (*spec_path, field, index)
    return paths
