"""Computes how much of a resource a pod takes, as the scheduler does."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from unpend.model.meta import find_condition
from unpend.model.objects.pods import Container, ContainerStatus, Pod, PodSpec, PodStatus, ResourceRequirements
from unpend.model.quantities import parse_quantity, to_scheduler_units

_STANDARD_RESOURCES = ("pods", "cpu", "memory", "ephemeral-storage")
# Amounts that may be in the wrong unit. Nobody means less than a thousandth of these, and no program runs in so little.
SMALLEST_SLIPS = {
    "cpu": parse_quantity(10),
    "memory": parse_quantity("32G"),
    "ephemeral-storage": parse_quantity("200G"),
}
TOO_LITTLE_MEMORY = parse_quantity("100k")


def compute_request(pod: Pod, resource: str, *, placed: bool = True) -> int:
    """Returns the pod's request, with its init containers and overhead, in the scheduler's units.

    A pod that is `placed` on a node may be in the middle of a resize, so its status counts as well as its spec.
    """
    if resource == "pods":
        return 1
    spec = pod.spec
    total = 0
    # This runs for every pod of the cluster, so the common case makes no further calls.
    for container in spec.containers:
        total += container.resources.requests.get(resource, 0)
    if placed:
        for status in pod.status.container_statuses:
            if status.resources is not None:
                total += _compute_resize_difference(pod, status, resource)
    if spec.init_containers:
        total = _add_init_containers(pod, total, resource, placed=placed)
    if spec.resources and resource in spec.resources.requests and _can_be_pod_level(resource):
        total = spec.resources.requests[resource]
        if placed:
            total = _compute_held_amount(pod, total, pod.status, resource)
    if spec.overhead:
        total += spec.overhead.get(resource, 0)
    return to_scheduler_units(resource, total)


@lru_cache(maxsize=256)
def compute_requests(pod: Pod) -> Mapping[str, int]:
    """Returns all that a waiting pod needs, in the order that the scheduler checks it. Zero requests are left out."""
    spec = pod.spec
    names = {name for container in spec.containers + spec.init_containers for name in container.resources.requests}
    if spec.resources:
        names.update(spec.resources.requests)
    if spec.overhead:
        names.update(spec.overhead)
    resources = (*_STANDARD_RESOURCES, *sorted(filter(_is_scalar_resource, names)))
    amounts = {resource: compute_request(pod, resource, placed=False) for resource in resources}
    return {resource: amount for resource, amount in amounts.items() if amount > 0}


def compute_limit(pod: Pod, resource: str) -> int:
    """Returns the pod's limit, which adds up as its request does. Overhead counts only if there is a limit."""

    def with_limits_as_requests(container: Container) -> Container:
        return replace(container, resources=_move_limits_to_requests(container.resources))

    spec = replace(
        pod.spec,
        containers=tuple(map(with_limits_as_requests, pod.spec.containers)),
        init_containers=tuple(map(with_limits_as_requests, pod.spec.init_containers)),
        resources=_move_limits_to_requests(pod.spec.resources) if pod.spec.resources else None,
    )
    without_overhead = Pod(pod.metadata, spec=replace(spec, overhead=None))
    if compute_request(without_overhead, resource, placed=False) == 0:
        return 0
    return compute_request(Pod(pod.metadata, spec=spec), resource, placed=False)


def is_best_effort(pod: Pod) -> bool:
    """Whether the pod is in the QoS class BestEffort: it has no request or limit for CPU or memory."""
    return not any(compute_request(pod, name, placed=False) or compute_limit(pod, name) for name in ("cpu", "memory"))


def is_extended_resource(resource: str) -> bool:
    """Whether a device plugin or an operator, and not Kubernetes itself, offers the resource."""
    return "/" in resource and "kubernetes.io/" not in resource


def list_extended_resources(spec: PodSpec) -> list[str]:
    """Those that any container asks for, in order of name."""
    containers = spec.containers + spec.init_containers
    return sorted({name for item in containers for name in item.resources.requests if is_extended_resource(name)})


def _is_scalar_resource(resource: str) -> bool:
    """Whether the scheduler counts a resource besides the standard ones."""
    return "/" in resource or resource.startswith(("hugepages-", "attachable-volumes-"))


def _can_be_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _move_limits_to_requests(resources: ResourceRequirements) -> ResourceRequirements:
    return ResourceRequirements(requests=resources.limits or {})


def _add_init_containers(pod: Pod, containers_total: int, resource: str, *, placed: bool) -> int:
    """Returns the most that the pod takes at any time.

    Sidecars run beside the containers, and beside the init containers that come after them.
    """
    statuses = {status.name: status for status in pod.status.init_container_statuses} if placed else {}
    sidecars_total = 0
    init_peak = 0
    for container in pod.spec.init_containers:
        requested = container.resources.requests.get(resource, 0)
        if not container.is_sidecar:
            init_peak = max(init_peak, sidecars_total + requested)
        elif status := statuses.get(container.name):
            sidecars_total += _compute_held_amount(pod, requested, status, resource)
        else:
            sidecars_total += requested
    return max(containers_total + sidecars_total, init_peak)


def _compute_resize_difference(pod: Pod, status: ContainerStatus, resource: str) -> int:
    """How much more a container holds than its spec requests. It is negative if it holds less."""
    for container in pod.spec.containers:
        if container.name == status.name:
            requested = container.resources.requests.get(resource, 0)
            return _compute_held_amount(pod, requested, status, resource) - requested
    return 0


def _compute_held_amount(pod: Pod, requested: int, status: ContainerStatus | PodStatus, resource: str) -> int:
    """The larger of what is requested and what was granted. If the resize is infeasible, only the latter counts."""
    if status.resources is None:
        return requested
    allocated = status.allocated_resources or {}
    granted = max(status.resources.requests.get(resource, 0), allocated.get(resource, 0))
    if granted >= requested:
        return granted
    pending = find_condition(pod.status.conditions, "PodResizePending")
    if pending and pending.reason == "Infeasible":
        return granted
    return requested
