"""Works out how far a request has to be lowered. Amounts are in the scheduler's units: millicores and bytes.

It first finds how much the whole pod may ask for, and then a *cap*: the amount to which each larger request of its
containers is cut. So the largest containers give way first, and small sidecars are left alone.
"""

import math
from collections import defaultdict
from heapq import heapify, heapreplace
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.free_resources import FreeResources
from unpend.cluster.node_sets import positions_in
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.fixes.moves.move import StuckPod
from unpend.model.objects.pods import Container, Pod, ResourceRequirements
from unpend.model.objects.workloads import Deployment
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.model.requests import compute_request
from unpend.model.templates import (
    WHOLE_POD,
    find_container_paths,
)
from unpend.simulation.admission import limit_ranges
from unpend.simulation.controllers.fix_target import FixTarget

# The share of the free amount that a cut aims for, so that the pod still fits if its node changes a little.
_SHARE_WITH_MARGIN = 0.9

_MEBIBYTE = 1 << 20

# Requests for one resource, by the container's name.
Requests = dict[str, int]


class _CutRule(NamedTuple):
    """How the request for one resource may be lowered."""

    rounding_unit: int
    # The least that is worth proposing.
    smallest_request: int
    side_effect: str


# Only these resources can be had in smaller amounts. A pod that asks for a GPU needs it.
CUT_RULES = {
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
    rule = CUT_RULES.get(resource)
    return rule is not None and free * _SHARE_WITH_MARGIN >= 2 * rule.smallest_request


def compute_request_that_fits(stuck: StuckPod, group: BlockedNodes, resource: str, free: FreeResources) -> int:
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


def read_editable_requests(target: FixTarget, pod: Pod, resource: str) -> Requests:
    """Returns the pod's requests that its template can set. An injected sidecar's are not among them."""
    template_names = find_container_paths(target.template)
    quantities = {
        container.name: container.resources.requests.get(resource, 0)
        for container in pod.spec.containers + pod.spec.init_containers
        if container.name in template_names
    }
    if pod.spec.resources:
        quantities[WHOLE_POD] = pod.spec.resources.requests.get(resource, 0)
    return {name: to_scheduler_units(resource, quantity) for name, quantity in quantities.items() if quantity}


def choose_cap(target: FixTarget, pod: Pod, resource: str, allowed: int, largest_request: int) -> int | None:
    """Chooses a round cap that leaves a margin. Returns None if no cap makes the pod small enough."""
    requests = read_editable_requests(target, pod, resource)
    highest_cap = _find_highest_cap(pod, resource, requests, allowed)
    if highest_cap is None:
        return None
    unit = CUT_RULES[resource].rounding_unit
    cap_with_margin = _find_highest_cap(pod, resource, requests, int(allowed * _SHARE_WITH_MARGIN))
    cap = _round_down(cap_with_margin or highest_cap, unit)
    # The margin is not worth a cut to less than half, nor a request that a LimitRange refuses.
    half = _divide_rounding_up(largest_request, 2 * unit) * unit
    if cap < half <= highest_cap:
        cap = half
    minimum = limit_ranges.find_limit_range_minimum(target.cluster, pod.namespace, resource)
    return max(cap, min(minimum, highest_cap))


def _find_highest_cap(pod: Pod, resource: str, requests: Requests, allowed: int) -> int | None:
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


def _with_capped_requests(pod: Pod, resource: str, requests: Requests, cap: int) -> Pod:
    """Returns a copy that is good only for adding up this resource, as a capped container loses its other requests."""
    capped = ResourceRequirements({resource: parse_quantity(f"{cap}m" if resource == "cpu" else cap)})

    def with_cap(container: Container) -> Container:
        return replace(container, resources=capped) if requests.get(container.name, 0) > cap else container

    spec = replace(
        pod.spec,
        containers=tuple(map(with_cap, pod.spec.containers)),
        init_containers=tuple(map(with_cap, pod.spec.init_containers)),
        resources=capped if requests.get(WHOLE_POD, 0) > cap else pod.spec.resources,
    )
    return Pod(pod.metadata, spec=spec)


def fit_containers_into_pod(pod: Pod, resource: str, requests: Requests, pod_request: int) -> Requests:
    """Returns the cuts with which the containers together ask for no more than the pod-level request, as they must."""
    container_requests = {name: request for name, request in requests.items() if name != WHOLE_POD}
    only_containers = Pod(pod.metadata, spec=replace(pod.spec, resources=None, overhead=None))
    cap = _find_highest_cap(only_containers, resource, container_requests, pod_request) or 0
    unit = CUT_RULES[resource].rounding_unit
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
