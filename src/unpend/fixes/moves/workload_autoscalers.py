"""What a workload's autoscalers would make of a fix.

A HorizontalPodAutoscaler measures use as a share of the request, so a lower request makes it add replicas. It also
undoes any other replica count. KEDA works through one. A VerticalPodAutoscaler overwrites the requests themselves.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.fixes.moves.move import Impact, Move
from unpend.model.fixes import max_risk
from unpend.model.meta import ApiObject, ApiStruct, OwnerReference
from unpend.model.objects.autoscalers import MetricSpec, MetricValue, ResourceMetric
from unpend.model.objects.pods import Pod, PodMetrics
from unpend.model.objects.workloads import HorizontalPodAutoscaler, PodController
from unpend.model.quantities import to_scheduler_units
from unpend.model.templates import (
    WHOLE_POD,
)
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.text.english import format_amount, format_resource

# The controller leaves the count alone while the utilization is within this factor of its target.
_TOLERANCE = 1.1
# The API server gives this target to an autoscaler that names no metric.
_DEFAULT_CPU_UTILIZATION = 80


class _Rescaling(NamedTuple):
    """How a HorizontalPodAutoscaler answers a lower request."""

    autoscaler: HorizontalPodAutoscaler
    # The percentage of the request that it aims for.
    target_utilization: int
    # What a pod uses on average, in the scheduler's units, and the replicas that follow. None if nothing measures it.
    average_usage: int | None = None
    replicas: int | None = None
    exceeds_request: bool = False


class _ContainerPolicy(ApiStruct, frozen=True):
    container_name: str = "*"
    mode: str = "Auto"
    controlled_resources: tuple[str, ...] = ("cpu", "memory")


class _ResourcePolicy(ApiStruct, frozen=True):
    container_policies: tuple[_ContainerPolicy, ...] = ()


class _UpdatePolicy(ApiStruct, frozen=True):
    update_mode: str = "Auto"


class _CustomAutoscalerSpec(ApiStruct, frozen=True):
    """The spec fields of a VerticalPodAutoscaler and of KEDA's ScaledObject together."""

    target_ref: OwnerReference | None = None
    update_policy: _UpdatePolicy = _UpdatePolicy()
    resource_policy: _ResourcePolicy = _ResourcePolicy()
    scale_target_ref: OwnerReference | None = None


def has_autoscaled_replicas(cluster: Cluster, workload: ApiObject) -> bool:
    """Whether something would undo a change of the workload's replicas."""
    return bool(_find_horizontal_autoscaler(cluster, workload) or _find_custom(cluster, "ScaledObject", workload))


def find_vertical_autoscaler_object(target: FixTarget, resource: str) -> str | None:
    """The name of a VerticalPodAutoscaler that was read, and that sets this request in the workload's new pods."""
    found, pod = _find_custom(target.cluster, "VerticalPodAutoscaler", target.subject), target.observed_pod
    if found is None or pod is None:
        return None
    name, spec = found
    if spec.update_policy.update_mode == "Off":
        return None
    policies = {policy.container_name: policy for policy in spec.resource_policy.container_policies}
    for container in pod.spec.containers:
        policy = policies.get(container.name) or policies.get("*") or _ContainerPolicy()
        if policy.mode != "Off" and resource in policy.controlled_resources:
            return name
    return None


def _find_custom(cluster: Cluster, kind: str, workload: ApiObject) -> tuple[str, _CustomAutoscalerSpec] | None:
    """The name and the spec of the workload's autoscaler of this kind."""
    return cluster.cached(_index_custom, kind).get((workload.namespace, workload.kind, workload.name))


def _index_custom(cluster: Cluster, kind: str) -> dict[tuple[str, str, str], tuple[str, _CustomAutoscalerSpec]]:
    index = {}
    for resource in cluster.inventory.custom_resources:
        if resource.kind != kind:
            continue
        with suppress(msgspec.DecodeError, UnicodeError):
            spec = msgspec.json.decode(resource.spec, type=_CustomAutoscalerSpec)
            if scaled := spec.target_ref or spec.scale_target_ref:
                index[resource.namespace, scaled.kind or "Deployment", scaled.name] = resource.name, spec
    return index


def _find_horizontal_autoscaler(cluster: Cluster, workload: ApiObject) -> HorizontalPodAutoscaler | None:
    return cluster.cached(_index_autoscalers).get((workload.namespace, workload.kind, workload.name))


def _index_autoscalers(cluster: Cluster) -> dict[tuple[str, str, str], HorizontalPodAutoscaler]:
    return {
        (hpa.namespace, hpa.spec.scale_target_ref.kind, hpa.spec.scale_target_ref.name): hpa
        for hpa in cluster.all(HorizontalPodAutoscaler)
    }


def with_rescaling(move: Move, target: FixTarget, pod: Pod, resource: str, cuts: dict[str, int]) -> Move:
    """The cut, with what the workload's HorizontalPodAutoscaler makes of it."""
    rescaling = _predict_rescaling(target, pod, resource, cuts)
    if rescaling is None:
        return move
    autoscaler = rescaling.autoscaler
    text = (
        f"HorizontalPodAutoscaler {autoscaler.name} aims for a utilization of {rescaling.target_utilization}% of the "
        f"{format_resource(resource)} request"
    )
    if rescaling.replicas is None or rescaling.average_usage is None:
        text += f", so it may add replicas, up to {autoscaler.spec.max_replicas}. Those were not simulated."
        move = move._replace(risk=max_risk(move.risk, "medium"), impact=Impact.WEAKENS_GUARANTEE)
        return move._replace(side_effects=(*move.side_effects, text))

    text += f". Its pods use {format_amount(resource, rescaling.average_usage, round_up=True)} on average, so it "
    if isinstance(target.subject, PodController) and rescaling.replicas > target.subject.spec.replicas:
        text += f"goes from {target.subject.spec.replicas} to {rescaling.replicas} replicas, which fit too."
        move = move._replace(risk=max_risk(move.risk, "medium"), autoscaled_replicas=rescaling.replicas)
    elif rescaling.replicas >= autoscaler.spec.max_replicas:
        text += f"stays at its maximum of {autoscaler.spec.max_replicas} replicas."
    else:
        text += "adds no replica now, but will do so sooner as the load grows."
    if rescaling.exceeds_request:
        move = move._replace(risk="high", impact=Impact.WEAKENS_GUARANTEE)
    return move._replace(side_effects=(*move.side_effects, text))


def _predict_rescaling(target: FixTarget, pod: Pod, resource: str, cuts: dict[str, int]) -> _Rescaling | None:
    """Predicts the replicas once these containers have these requests. None if no autoscaler would notice."""
    workload = target.subject
    autoscaler = _find_horizontal_autoscaler(target.cluster, workload)
    if autoscaler is None or not isinstance(workload, PodController):
        return None
    running = [pod for pod in target.pods if pod.spec.node_name]
    rescalings = []
    for metric in _list_target_metrics(autoscaler):
        utilization = metric.target.average_utilization
        request = _sum_requests(pod, metric, cuts)
        if metric.name != resource or not utilization or not 0 < request < _sum_requests(pod, metric, {}):
            continue
        usage = _measure_average_usage(target.cluster, autoscaler, metric, running)
        if usage is None:
            return _Rescaling(autoscaler, utilization)
        needed = usage * len(running) * 100 / (request * utilization)
        replicas = workload.spec.replicas
        if needed > replicas * _TOLERANCE:
            replicas = max(min(math.ceil(needed), autoscaler.spec.max_replicas), replicas)
        rescalings.append(_Rescaling(autoscaler, utilization, usage, replicas, exceeds_request=usage >= request))
    return max(rescalings, key=lambda rescaling: rescaling.replicas or 0, default=None)


def _list_target_metrics(autoscaler: HorizontalPodAutoscaler) -> Iterator[ResourceMetric]:
    if autoscaler.spec.metrics:
        yield from _list_resource_metrics(autoscaler.spec.metrics)
        return
    utilization = autoscaler.spec.target_cpu_utilization_percentage or _DEFAULT_CPU_UTILIZATION
    yield ResourceMetric("cpu", target=MetricValue(utilization))


def _list_resource_metrics(metrics: tuple[MetricSpec, ...]) -> Iterator[ResourceMetric]:
    return filter(None, (metric.resource or metric.container_resource for metric in metrics))


def _sum_requests(pod: Pod, metric: ResourceMetric, cuts: dict[str, int]) -> int:
    """What the metric's containers request after the cuts. Init containers count only if they are sidecars."""
    resource = metric.name
    if not metric.container and pod.spec.resources and resource in pod.spec.resources.requests:
        return cuts.get(WHOLE_POD, to_scheduler_units(resource, pod.spec.resources.requests[resource]))
    sidecars = (container for container in pod.spec.init_containers if container.is_sidecar)
    return sum(
        cuts.get(container.name, to_scheduler_units(resource, container.resources.requests.get(resource, 0)))
        for container in (*pod.spec.containers, *sidecars)
        if metric.container in ("", container.name)
    )


def _measure_average_usage(
    cluster: Cluster, autoscaler: HorizontalPodAutoscaler, metric: ResourceMetric, running: list[Pod]
) -> int | None:
    """From the pods' own metrics, or else from what the autoscaler last saw."""
    if not running:
        return None
    resource = metric.name
    totals = [
        sum(used.usage.get(resource, 0) for used in metrics.containers if metric.container in ("", used.name))
        for metrics in filter(None, (cluster.get(PodMetrics, pod.name, pod.namespace) for pod in running))
    ]
    if totals:
        return to_scheduler_units(resource, sum(totals) // len(totals))

    current = MetricValue(autoscaler.status.current_cpu_utilization if resource == "cpu" else None)
    for seen in _list_resource_metrics(autoscaler.status.current_metrics or ()):
        if (seen.name, seen.container) == (resource, metric.container):
            current = seen.current
    if current.average_value is not None:
        return to_scheduler_units(resource, current.average_value)
    if current.average_utilization is None:
        return None
    requested = sum(_sum_requests(pod, metric, {}) for pod in running)
    return requested * current.average_utilization // (100 * len(running))
