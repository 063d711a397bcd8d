"""A namespace's LimitRanges: the defaults that they fill in, and the bounds that they set."""

from collections.abc import Iterator

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Container, Pod, PodSpec, ResourceRequirements
from unpend.model.objects.policies import LimitRange, LimitRangeItem
from unpend.model.quantities import Quantity, to_scheduler_units
from unpend.model.requests import compute_limit, compute_request
from unpend.simulation.admission.errors import AdmissionError


def _limits(cluster: Cluster, namespace: str) -> list[tuple[str, LimitRangeItem]]:
    ranges = (one for one in cluster.all(LimitRange) if one.namespace == namespace)
    return [(one.name, entry) for one in ranges for entry in one.spec.limits]


def with_limit_range_defaults(cluster: Cluster, namespace: str, spec: PodSpec) -> PodSpec:
    limits: dict[str, Quantity] = {}
    requests: dict[str, Quantity] = {}
    for _, entry in cluster.cached(_limits, namespace):
        if entry.type == "Container":
            limits = entry.max | entry.default | limits
            requests = entry.min | entry.max | entry.default | entry.default_request | requests
    if not requests:
        return spec

    def complete(container: Container) -> Container:
        own = container.resources
        return replace(container, resources=ResourceRequirements(requests | own.requests, limits | (own.limits or {})))

    containers, init = tuple(map(complete, spec.containers)), tuple(map(complete, spec.init_containers))
    return replace(spec, containers=containers, init_containers=init)


def find_limit_range_minimum(cluster: Cluster, namespace: str, resource: str) -> int:
    entries = cluster.cached(_limits, namespace)
    return max((to_scheduler_units(resource, entry.min.get(resource, 0)) for _, entry in entries), default=0)


def check_limit_ranges(cluster: Cluster, pod: Pod) -> None:
    for name, entry in cluster.cached(_limits, pod.namespace):
        for resource in sorted({*entry.min, *entry.max, *entry.max_limit_request_ratio}):
            for asked, most in _figures(pod, entry.type, resource):
                if broken := _broken(entry, resource, asked, most):
                    raise AdmissionError(f"LimitRange {name} allows {broken} for each {entry.type.lower()}")


def _figures(pod: Pod, scope: str, resource: str) -> Iterator[tuple[int, int]]:
    """The request and the limit of each thing in that scope; 0 where there is none."""
    bare = Pod(pod.metadata, spec=replace(pod.spec, overhead=None))
    if scope == "Pod":
        yield compute_request(bare, resource, placed=False), compute_limit(bare, resource)
    for container in pod.spec.containers + pod.spec.init_containers if scope == "Container" else ():
        own = container.resources
        yield (
            to_scheduler_units(resource, own.requests.get(resource, 0)),
            to_scheduler_units(resource, (own.limits or {}).get(resource, 0)),
        )


def _broken(entry: LimitRangeItem, resource: str, asked: int, most: int) -> str | None:
    low, high, ratio = (bounds.get(resource) for bounds in (entry.min, entry.max, entry.max_limit_request_ratio))
    if low is not None and asked < to_scheduler_units(resource, low):
        return f"no less than {low.text} {resource}"
    if high is not None and (not most or max(asked, most) > to_scheduler_units(resource, high)):
        return f"a {resource} limit of at most {high.text}"
    if ratio is not None and (not asked or not most or most * 1000 > asked * ratio):
        return f"a {resource} limit of at most {ratio.text} times the request"
    return None
