"""The pod that the API server stores for a template: defaults, then the default admission plugins."""

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.objects.nodes import Taint, Toleration
from unpend.model.objects.pods import (
    Affinity,
    Container,
    Pod,
    PodAffinity,
    PodAffinityTerm,
    PodSpec,
    ResourceRequirements,
)
from unpend.model.objects.policies import PriorityClass, RuntimeClass
from unpend.model.quantities import parse_quantity
from unpend.model.requests import compute_request
from unpend.model.selectors import Requirement
from unpend.simulation.admission import limit_ranges
from unpend.simulation.admission.errors import AdmissionError, MissingClassError

_BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
DEFAULT_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{key}", "Exists", "", "NoExecute", 300) for key in ("not-ready", "unreachable")
)


def admit_pod(cluster: Cluster, draft: Pod, *, like: Pod | None = None) -> Pod:
    """Raises RefusedError. Quotas and webhooks are not applied.

    `like` is an existing pod of the workload. It stands in for a class that it names and that was not read.
    """
    spec = _pod_level_defaults(Pod(draft.metadata, spec=_container_defaults(draft.spec)))
    spec = limit_ranges.with_limit_range_defaults(cluster, draft.namespace, spec)
    spec = _with_runtime(cluster, _with_priority(cluster, spec, like), like)
    spec = replace(
        spec, tolerations=_with_graces(spec.tolerations), affinity=_merged(spec.affinity, draft.metadata.labels)
    )
    pod = Pod(draft.metadata, spec=spec)
    _validate(pod)
    limit_ranges.check_limit_ranges(cluster, pod)
    return pod


def _container_defaults(spec: PodSpec) -> PodSpec:
    def complete(container: Container) -> Container:
        resources, ports = container.resources, container.ports
        if resources.limits:
            resources = replace(resources, requests=resources.limits | resources.requests)
        if spec.host_network:
            ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in ports)
        return replace(container, resources=resources, ports=ports)

    containers, init = tuple(map(complete, spec.containers)), tuple(map(complete, spec.init_containers))
    return replace(spec, containers=containers, init_containers=init)


def _pod_level_defaults(pod: Pod) -> PodSpec:
    """With pod-level limits, a missing request is the containers' total, or else the limit."""
    resources = pod.spec.resources
    if not resources or not resources.limits:
        return pod.spec
    totals = {name: _containers_total(pod, name) for name in ("cpu", "memory")}
    summed = {name: parse_quantity(f"{total}m" if name == "cpu" else total) for name, total in totals.items() if total}
    return replace(
        pod.spec, resources=ResourceRequirements(resources.limits | summed | resources.requests, resources.limits)
    )


def _containers_total(pod: Pod, resource: str) -> int:
    return compute_request(
        Pod(pod.metadata, spec=replace(pod.spec, resources=None, overhead=None)), resource, placed=False
    )


def _with_priority(cluster: Cluster, spec: PodSpec, like: Pod | None) -> PodSpec:
    name = spec.priority_class_name
    defaults = (one for one in cluster.all(PriorityClass) if one.global_default)
    found = cluster.get(PriorityClass, name) if name else min(defaults, key=lambda one: one.value, default=None)
    if found:
        return replace(
            spec, priority=found.value, priority_class_name=found.name, preemption_policy=found.preemption_policy
        )
    if like and name in ("", like.spec.priority_class_name) and cluster.why_unread_or_omitted(PriorityClass):
        return replace(spec, priority=like.spec.priority, preemption_policy=like.spec.preemption_policy)
    if name and name not in _BUILT_IN_PRIORITIES:
        raise MissingClassError(PriorityClass, name)
    return replace(spec, priority=_BUILT_IN_PRIORITIES.get(name, 0))


def _with_runtime(cluster: Cluster, spec: PodSpec, like: Pod | None) -> PodSpec:
    name = spec.runtime_class_name
    if not name:
        return spec
    runtime = cluster.get(RuntimeClass, name)
    if runtime is None:
        if like and like.spec.runtime_class_name == name and cluster.why_unread_or_omitted(RuntimeClass):
            return replace(spec, overhead=like.spec.overhead)
        raise MissingClassError(RuntimeClass, name)
    selector = runtime.scheduling.node_selector
    if any(spec.node_selector.get(key, value) != value for key, value in selector.items()):
        raise AdmissionError(f"its nodeSelector conflicts with that of RuntimeClass {name}")
    return replace(
        spec,
        overhead=runtime.overhead.pod_fixed or None,
        node_selector=spec.node_selector | selector,
        tolerations=tuple(dict.fromkeys(spec.tolerations + runtime.scheduling.tolerations)),
    )


def _with_graces(tolerations: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
    def answered(taint: Taint) -> bool:
        return any(one.key in ("", taint.key) and one.effect in ("", taint.effect) for one in tolerations)

    missing = [grace.key for grace in DEFAULT_TOLERATIONS if not answered(Taint(grace.key, "", grace.effect))]
    return tolerations + tuple(grace for grace in DEFAULT_TOLERATIONS if grace.key in missing)


def _merged(affinity: Affinity, labels: dict[str, str]) -> Affinity:
    """The API server writes the pod's own values for matchLabelKeys and mismatchLabelKeys into each selector."""

    def term_with_keys(term: PodAffinityTerm) -> PodAffinityTerm:
        keys = [*((key, "In") for key in term.match_label_keys), *((key, "NotIn") for key in term.mismatch_label_keys)]
        added = tuple(Requirement(key, operator, (labels[key],)) for key, operator in keys if key in labels)
        if not added or not (selector := term.label_selector):
            return term
        return replace(term, label_selector=replace(selector, match_expressions=selector.match_expressions + added))

    def with_keys(rules: PodAffinity) -> PodAffinity:
        return replace(rules, required=tuple(map(term_with_keys, rules.required)))

    return replace(
        affinity, pod_affinity=with_keys(affinity.pod_affinity), pod_anti_affinity=with_keys(affinity.pod_anti_affinity)
    )


def _validate(pod: Pod) -> None:
    for container in pod.spec.containers + pod.spec.init_containers:
        asked = (*container.resources.requests.items(), *(container.resources.limits or {}).items())
        if negative := next((name for name, amount in asked if amount < 0), None):
            raise AdmissionError(f"container {container.name} has a negative amount of {negative}")
        for name, limit in (container.resources.limits or {}).items():
            if container.resources.requests.get(name, 0) > limit:
                raise AdmissionError(f"container {container.name} asks for more {name} than its limit of {limit.text}")
    for name in pod.spec.resources.requests if pod.spec.resources else ():
        if _containers_total(pod, name) > compute_request(
            Pod(pod.metadata, spec=replace(pod.spec, overhead=None)), name, placed=False
        ):
            raise AdmissionError(f"its containers ask for more {name} than the pod as a whole")
