"""The move that lowers a request."""

import math
from collections.abc import Iterator
from functools import partial
from heapq import heapify, heapreplace

from msgspec.structs import replace

from unpend.cluster.free_resources import FreeResources
from unpend.cluster.node_sets import NodeSet, positions_in
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.fixes.moves.move import Move, StuckPod
from unpend.model.fixes import Risk
from unpend.model.objects.pods import Container, Pod, PodMetrics, ResourceRequirements
from unpend.model.objects.workloads import Deployment
from unpend.model.patches import FieldPath, PatchOperation, apply_patch, make_set_operation, value_at
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.model.requests import compute_request
from unpend.scheduling import blockers as b
from unpend.simulation.admission import limit_ranges
from unpend.simulation.fix_target import FixTarget, RawObject
from unpend.text.english import format_amount, format_list, format_resource

# Only these can be had in smaller amounts. Each has its unit of rounding, and the least that is worth proposing.
_STEPS = {"cpu": (1, 1), "memory": (1 << 20, 16 << 20), "ephemeral-storage": (1 << 20, 16 << 20)}
_MARGIN = 0.9
_WHOLE_POD = ""
_DANGERS = {
    "cpu": "It is promised less CPU when the node is busy.",
    "memory": "If it uses more than it asks for, it is among the first to be evicted when the node runs short.",
    "ephemeral-storage": "If it writes more than it asks for, it is among the first to be evicted when the disk fills.",
}


def suggest_request_that_fits(
    impasse: StuckPod, group: BlockedNodes, blocker: b.InsufficientResource
) -> Iterator[Move]:
    if blocker.resource in _STEPS and blocker.free_resources:
        # The new pods that this trial has placed would shrink too, so their room is shared out again.
        placed: dict[int, list[Pod]] = {}
        for pod, node in impasse.state.placements:
            if pod in impasse.state.created and group.nodes >> node & 1:
                placed.setdefault(node, []).append(pod)
        copies = impasse.unplaced_count + sum(map(len, placed.values()))
        most = _largest_share(blocker.free_resources.with_pods(leaving=placed), blocker.resource, group, copies)
        if not is_enough_to_request(blocker.resource, most) and isinstance(impasse.target.subject, Deployment):
            # Its own running pods may hold the room, and they shrink too once the rollout lets them go first.
            for pod in impasse.target.pods:
                node = impasse.cluster.nodes.position.get(pod.spec.node_name, -1)
                if node >= 0 and group.nodes >> node & 1 and pod not in impasse.state.deleted:
                    placed.setdefault(node, []).append(pod)
            most = _largest_share(
                blocker.free_resources.with_pods(leaving=placed),
                blocker.resource,
                group,
                max(impasse.target.subject.spec.replicas, 2),
            )
        most = min(most, impasse.target.max_requests.get(blocker.resource, most))
        yield from suggest_lower_request(impasse.target, impasse.pod, blocker.resource, most)


def is_enough_to_request(resource: str, room: int) -> bool:
    return resource in _STEPS and room * _MARGIN >= 2 * _STEPS[resource][1]


def _largest_share(room: FreeResources, resource: str, group: BlockedNodes, copies: int) -> int:
    """The most that each of so many pods could ask for, and all fit on the group's nodes."""
    nodes: NodeSet = group.nodes
    if copies <= 1:
        return room.amount_on(resource, group.closest_node)
    shares = [(-free, free, 1) for node in positions_in(nodes) if (free := room.amount_on(resource, node)) > 0]
    heapify(shares)
    for _ in range(copies - 1 if shares else 0):
        _, free, taken = shares[0]
        heapreplace(shares, (-(free // (taken + 1)), free, taken + 1))
    return -shares[0][0] if shares else 0


def suggest_lower_request(unit: FixTarget, pod: Pod, resource: str, most: int) -> Iterator[Move]:
    """Cuts the largest requests until the pod asks for at most that much, with some margin."""
    if resource not in _STEPS:
        return
    written = _written(unit, pod, resource)
    exact = _ceiling(pod, resource, written, most)
    if exact is None:
        return
    original = _written(unit, unit.observed_pod or pod, resource)
    largest = max(original.values(), default=0)
    roomy = _rounded(_ceiling(pod, resource, written, int(most * _MARGIN)) or exact, _STEPS[resource][0])
    step = _STEPS[resource][0]
    half = -(-largest // (2 * step)) * step
    # Margin is not worth a cut to less than half.
    level = half if roomy < half <= exact else roomy
    level = max(level, min(limit_ranges.find_limit_range_minimum(unit.cluster, pod.namespace, resource), exact))
    cuts = {
        name: level
        for name, asked in (original | {k: v for k, v in written.items() if v > level}).items()
        if asked > level
    }
    if level < _STEPS[resource][1] or not cuts:
        return
    if _WHOLE_POD in cuts:
        cuts |= _under_whole(pod, resource, written, level)
    risk, evidence = _risk(unit, resource, cuts, original)
    whose = "" if len(original) == 1 else f" of {format_list(name or 'the pod' for name in cuts)}"
    before = f"{largest}m" if resource == "cpu" and level % 1000 else format_amount(resource, largest, round_up=True)
    was = f" from {before}" if len(cuts) == 1 else ""
    title = f"lower the {format_resource(resource)} request{whose}{was} to {format_amount(resource, level)}"
    effects = (_DANGERS[resource], *evidence, *_loses_guarantee(unit.observed_pod or pod, resource))
    cost = 2 + 2 * (1 - level / max(largest, 1))
    yield Move(("request", resource), title, risk, cost, effects, partial(_set_requests, resource, cuts))


def _written(unit: FixTarget, pod: Pod, resource: str) -> dict[str, int]:
    """The requests that the template can set, by container. An injected sidecar's are not among them."""
    own = {
        one.get("name")
        for field in ("containers", "initContainers")
        for one in value_at(unit.template, ("spec", field)) or ()
    }
    found = {
        c.name: c.resources.requests.get(resource, 0)
        for c in pod.spec.containers + pod.spec.init_containers
        if c.name in own
    }
    if pod.spec.resources:
        found[_WHOLE_POD] = pod.spec.resources.requests.get(resource, 0)
    return {name: to_scheduler_units(resource, asked) for name, asked in found.items() if asked}


def _ceiling(pod: Pod, resource: str, written: dict[str, int], most: int) -> int | None:
    """The highest cap on each written request with which the pod asks for no more than `most`."""
    level = max(written.values(), default=0)
    while (
        level > 0
        and (excess := compute_request(_capped(pod, resource, written, level), resource, placed=False) - most) > 0
    ):
        at_level = sum(asked >= level for asked in written.values())
        below = max((asked for asked in written.values() if asked < level), default=0)
        level = max(level - math.ceil(excess / at_level), below)
    return level if level > 0 else None


def _capped(pod: Pod, resource: str, written: dict[str, int], level: int) -> Pod:
    cap = ResourceRequirements({resource: parse_quantity(f"{level}m" if resource == "cpu" else level)})

    def capped(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(replace(one, resources=cap) if written.get(one.name, 0) > level else one for one in containers)

    whole = cap if written.get(_WHOLE_POD, 0) > level else pod.spec.resources
    spec = replace(
        pod.spec,
        containers=capped(pod.spec.containers),
        init_containers=capped(pod.spec.init_containers),
        resources=whole,
    )
    return Pod(pod.metadata, spec=spec)


def _under_whole(pod: Pod, resource: str, written: dict[str, int], whole: int) -> dict[str, int]:
    """The containers together may not ask for more than the pod does."""
    own = {name: asked for name, asked in written.items() if name != _WHOLE_POD}
    level = (
        _ceiling(Pod(pod.metadata, spec=replace(pod.spec, resources=None, overhead=None)), resource, own, whole) or 0
    )
    step = _STEPS[resource][0]
    return {name: max(level // step, 1) * step for name, asked in own.items() if asked > level}


def _rounded(value: int, unit: int) -> int:
    """Down to a figure that a person would write: 54 gives 50, and 12,105 gives 12,000."""
    number = value // unit
    digits = len(str(number))
    step = 10 ** max(digits - 2, 0) * (5 if digits > 1 and int(str(number)[0]) >= 3 else 1)
    return int(number // step * step * unit)


def _risk(
    unit: FixTarget, resource: str, cuts: dict[str, int], original: dict[str, int]
) -> tuple[Risk, tuple[str, ...]]:
    kept = min(level / original.get(name, level) for name, level in cuts.items())
    peaks = {name: _peak(unit, name, resource) for name in cuts}
    seen = [peak for peak in peaks.values() if peak is not None]
    usage = (
        (
            f"metrics-server shows its running pods using at most {format_amount(resource, max(seen), round_up=True)} now.",
        )
        if seen
        else ()
    )
    if all(peak is not None and peak < cuts[name] for name, peak in peaks.items()):
        return "medium" if resource == "memory" or kept < 0.5 else "low", usage
    if resource == "memory" or kept < 0.5 or seen:
        return "high", usage
    return "low" if kept >= 0.75 else "medium", ()


def _peak(unit: FixTarget, container: str, resource: str) -> int | None:
    """The most that this container uses in any of the workload's running pods."""
    readings = filter(None, (unit.cluster.get(PodMetrics, pod.name, pod.namespace) for pod in unit.pods))
    used = (
        [
            one.usage[resource]
            for one in reading.containers
            if container in (one.name, _WHOLE_POD) and resource in one.usage
        ]
        for reading in readings
    )
    return max((to_scheduler_units(resource, sum(amounts)) for amounts in used if amounts), default=None)


def _loses_guarantee(pod: Pod, resource: str) -> tuple[str, ...]:
    resources = [container.resources for container in pod.spec.containers]
    guaranteed = all(
        name in one.requests and one.requests[name] == (one.limits or {}).get(name)
        for one in resources
        for name in ("cpu", "memory")
    )
    return (
        ("Its QoS class goes from Guaranteed to Burstable.",) if guaranteed and resource != "ephemeral-storage" else ()
    )


def _set_requests(resource: str, cuts: dict[str, int], document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    places: dict[str, FieldPath] = {_WHOLE_POD: spec}
    for field in ("containers", "initContainers"):
        places |= {
            one.get("name"): (*spec, field, at) for at, one in enumerate(value_at(document, (*spec, field)) or ())
        }
    patch: list[PatchOperation] = []
    for name, level in cuts.items() if cuts.keys() <= places.keys() else ():
        patch.append(
            make_set_operation(
                apply_patch(document, patch),
                (*places[name], "resources", "requests", resource),
                format_amount(resource, level),
            )
        )
    return patch
