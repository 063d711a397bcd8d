"""A namespace's LimitRanges: the defaults that they fill in, and the bounds that they set."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Container, Pod, PodSpec, ResourceRequirements
from unpend.model.objects.policies import LimitRange, LimitRangeItem
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.quantities import Quantity, to_scheduler_units
from unpend.model.requests import compute_limit, compute_request
from unpend.simulation.admission.errors import AdmissionError


class BrokenBound(NamedTuple):
    """One bound of a LimitRange that something is outside of."""

    # The field of the LimitRange's item: min, max or maxLimitRequestRatio.
    field: str
    resource: str
    # The bound that would do, in the scheduler's units, or as a whole ratio. 0 if the value must be set in any case.
    needed: int
    allowed: str


class LimitRangeError(AdmissionError):
    """A LimitRange refuses a pod or a claim."""

    def __init__(self, name: str, item: LimitRangeItem, bound: BrokenBound) -> None:
        subject = "claim" if item.type == "PersistentVolumeClaim" else item.type.lower()
        super().__init__(f"LimitRange {name} allows {bound.allowed} for each {subject}")
        self.name = name
        self.item_type = item.type
        self.bound = bound


def with_limit_range_defaults(cluster: Cluster, namespace: str, spec: PodSpec) -> PodSpec:
    """Fills in the requests and limits that a container leaves out. Of two LimitRanges, the first one counts."""
    limits: dict[str, Quantity] = {}
    requests: dict[str, Quantity] = {}
    for _, item in cluster.cached(_list_items, namespace):
        if item.type == "Container":
            limits = item.max | item.default | limits
            requests = item.min | item.max | item.default | item.default_request | requests
    if not requests:
        return spec

    def fill_in(container: Container) -> Container:
        written = container.resources
        resources = ResourceRequirements(requests | written.requests, limits | (written.limits or {}))
        return replace(container, resources=resources)

    return replace(
        spec,
        containers=tuple(map(fill_in, spec.containers)),
        init_containers=tuple(map(fill_in, spec.init_containers)),
    )


def with_defaults(cluster: Cluster, pod: Pod) -> Pod:
    spec = with_limit_range_defaults(cluster, pod.namespace, pod.spec)
    return pod if spec is pod.spec else replace(pod, spec=spec)


def find_limit_range_minimum(cluster: Cluster, namespace: str, resource: str) -> int:
    """The least that may be requested in the namespace, in the scheduler's units."""
    items = cluster.cached(_list_items, namespace)
    return max((to_scheduler_units(resource, item.min.get(resource, 0)) for _, item in items), default=0)


def describe_limit(cluster: Cluster, namespace: str, resource: str, limit: str) -> str:
    """Names the LimitRange whose default a container's limit is, since the template then does not show it."""
    for name, item in cluster.cached(_list_items, namespace):
        default = (item.max | item.default).get(resource)
        if item.type == "Container" and default is not None and default.text == limit:
            return f"{limit}, the default of LimitRange {name}"
    return limit


def check_limit_ranges(cluster: Cluster, pod: Pod) -> None:
    """Raises AdmissionError if the pod, or one of its containers, is out of bounds."""
    for name, item in cluster.cached(_list_items, pod.namespace):
        for resource in sorted({*item.min, *item.max, *item.max_limit_request_ratio}):
            for request, limit in _list_requests_and_limits(pod, item.type, resource):
                if bound := _find_broken_bound(item, resource, request, limit):
                    raise LimitRangeError(name, item, bound)


def check_with_defaults(cluster: Cluster, pod: Pod) -> None:
    """Like `check_limit_ranges`, for a copy of a pod that may be older than the LimitRange."""
    if list_items(cluster, pod.namespace):
        check_limit_ranges(cluster, with_defaults(cluster, pod))


def check_claim(cluster: Cluster, claim: PersistentVolumeClaim) -> None:
    """Raises AdmissionError if the claim is too small or too large."""
    size = to_scheduler_units("storage", claim.size)
    for name, item in cluster.cached(_list_items, claim.namespace):
        if item.type == "PersistentVolumeClaim" and (bound := _find_broken_bound(item, "storage", size, size)):
            raise LimitRangeError(name, item, bound)


def list_items(cluster: Cluster, namespace: str) -> list[LimitRangeItem]:
    return [item for _, item in cluster.cached(_list_items, namespace)]


def _list_items(cluster: Cluster, namespace: str) -> list[tuple[str, LimitRangeItem]]:
    """Each item comes with the name of its LimitRange."""
    limit_ranges = (limit_range for limit_range in cluster.all(LimitRange) if limit_range.namespace == namespace)
    return [(limit_range.name, item) for limit_range in limit_ranges for item in limit_range.spec.limits]


def _list_requests_and_limits(pod: Pod, scope: str, resource: str) -> Iterator[tuple[int, int]]:
    """Yields a pair for the pod, or one for each container. What is not set is 0."""
    if scope == "Pod":
        without_overhead = Pod(pod.metadata, spec=replace(pod.spec, overhead=None))
        yield compute_request(without_overhead, resource, placed=False), compute_limit(without_overhead, resource)
    elif scope == "Container":
        for container in pod.spec.containers + pod.spec.init_containers:
            request = container.resources.requests.get(resource, 0)
            limit = (container.resources.limits or {}).get(resource, 0)
            yield to_scheduler_units(resource, request), to_scheduler_units(resource, limit)


def _find_broken_bound(item: LimitRangeItem, resource: str, request: int, limit: int) -> BrokenBound | None:
    minimum = item.min.get(resource)
    if minimum is not None and request < to_scheduler_units(resource, minimum):
        return BrokenBound("min", resource, request, f"no less than {minimum.text} {resource}")
    maximum = item.max.get(resource)
    if maximum is not None and (not limit or max(request, limit) > to_scheduler_units(resource, maximum)):
        return BrokenBound("max", resource, limit, f"a {resource} limit of at most {maximum.text}")
    # Like every quantity, the ratio is held in thousandths.
    ratio = item.max_limit_request_ratio.get(resource)
    if ratio is not None and (not request or not limit or limit * 1000 > request * ratio):
        allowed = f"a {resource} limit of at most {ratio.text} times the request"
        return BrokenBound("maxLimitRequestRatio", resource, -(-limit // request) if request else 0, allowed)
    return None
