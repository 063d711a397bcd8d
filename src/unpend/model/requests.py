"""How much of a resource a pod takes."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from unpend.model.meta import find_condition
from unpend.model.objects.pods import Container, ContainerStatus, Pod, PodStatus, ResourceRequirements
from unpend.model.quantities import to_scheduler_units

_ALWAYS_COUNTED = ("cpu", "memory", "ephemeral-storage")


def compute_request(pod: Pod, resource: str, *, placed: bool = True) -> int:
    """In the scheduler's units. Only a pod that is `placed` can be in the middle of a resize."""
    if resource == "pods":
        return 1
    spec, total = pod.spec, 0
    # This runs for every pod of the cluster, so the common case makes no further calls.
    for container in spec.containers:
        total += container.resources.requests.get(resource, 0)
    for status in pod.status.container_statuses if placed else ():
        if status.resources is not None:
            total += _resize_change(pod, spec.containers, status, resource)
    if spec.init_containers:
        total = _with_init_containers(pod, total, resource, placed=placed)
    if spec.resources and resource in spec.resources.requests and _may_be_pod_level(resource):
        total = spec.resources.requests[resource]
        if placed:
            total = _during_resize(pod, total, pod.status, resource)
    if spec.overhead:
        total += spec.overhead.get(resource, 0)
    return to_scheduler_units(resource, total)


def _with_init_containers(pod: Pod, running: int, resource: str, *, placed: bool) -> int:
    """Sidecars run beside the containers, and beside the init containers that come after them."""
    statuses = {status.name: status for status in pod.status.init_container_statuses} if placed else {}
    sidecars = peak = 0
    for container in pod.spec.init_containers:
        asked = container.resources.requests.get(resource, 0)
        if container.is_sidecar:
            status = statuses.get(container.name)
            sidecars += _during_resize(pod, asked, status, resource) if status else asked
        else:
            peak = max(peak, sidecars + asked)
    return max(running + sidecars, peak)


@lru_cache(maxsize=256)
def compute_requests(pod: Pod) -> Mapping[str, int]:
    """What a waiting pod needs, in the order that the scheduler checks it. Zero requests are left out."""
    spec = pod.spec
    named = {name for c in spec.containers + spec.init_containers for name in c.resources.requests}
    named.update(spec.resources.requests if spec.resources else (), spec.overhead or ())
    scalars = sorted(name for name in named if "/" in name or name.startswith(("hugepages-", "attachable-volumes-")))
    amounts = {name: compute_request(pod, name, placed=False) for name in ("pods", *_ALWAYS_COUNTED, *scalars)}
    return {name: amount for name, amount in amounts.items() if amount > 0}


def is_extended_resource(resource: str) -> bool:
    """Whether a device plugin or an operator, and not Kubernetes itself, offers the resource."""
    return "/" in resource and "kubernetes.io/" not in resource


def _may_be_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _resize_change(pod: Pod, containers: tuple[Container, ...], status: ContainerStatus, resource: str) -> int:
    for container in containers:
        if container.name == status.name:
            asked = container.resources.requests.get(resource, 0)
            return _during_resize(pod, asked, status, resource) - asked
    return 0


def _during_resize(pod: Pod, asked: int, status: ContainerStatus | PodStatus, resource: str) -> int:
    if status.resources is None:
        return asked
    granted = max(status.resources.requests.get(resource, 0), (status.allocated_resources or {}).get(resource, 0))
    if granted >= asked:
        return granted
    pending = find_condition(pod.status.conditions, "PodResizePending")
    return granted if pending and pending.reason == "Infeasible" else asked


def compute_limit(pod: Pod, resource: str) -> int:
    """The pod's limit, which adds up as its request does. Overhead counts only if there is a limit."""

    def as_requests(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(replace(one, resources=ResourceRequirements(one.resources.limits or {})) for one in containers)

    spec = pod.spec
    spec = replace(
        spec,
        containers=as_requests(spec.containers),
        init_containers=as_requests(spec.init_containers),
        resources=spec.resources and ResourceRequirements(spec.resources.limits or {}),
    )
    bare = compute_request(Pod(pod.metadata, spec=replace(spec, overhead=None)), resource, placed=False)
    return bare and compute_request(Pod(pod.metadata, spec=spec), resource, placed=False)


def is_best_effort(pod: Pod) -> bool:
    return not any(compute_request(pod, name, placed=False) or compute_limit(pod, name) for name in ("cpu", "memory"))
