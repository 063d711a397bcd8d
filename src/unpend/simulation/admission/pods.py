"""The pod that the API server stores for a template: defaults, then the admission plugins that change it."""

from msgspec.structs import replace

from unpend.catalog.admission.plugins import PLACEMENT_ANNOTATIONS
from unpend.cluster.cluster import Cluster
from unpend.model.objects.nodes import Toleration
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
from unpend.model.requests import compute_request, list_extended_resources
from unpend.model.selectors import Requirement
from unpend.simulation.admission import limit_ranges
from unpend.simulation.admission.errors import AdmissionError, MissingClassError

_BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
DEFAULT_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{key}", "Exists", "", "NoExecute", 300) for key in ("not-ready", "unreachable")
)


def admit_pod(cluster: Cluster, draft: Pod, *, like: Pod | None = None) -> Pod:
    """Returns the pod as it would be stored, or raises AdmissionError.

    Quotas, Pod Security and webhooks are not applied.

    `like` is an existing pod of the workload. It stands in for a class that it names and that was not read.
    """
    spec = _with_container_defaults(draft.spec)
    spec = _with_pod_level_defaults(Pod(draft.metadata, spec=spec))
    spec = limit_ranges.with_limit_range_defaults(cluster, draft.namespace, spec)
    spec = _with_priority_class(cluster, spec, like)
    spec = _with_runtime_class(cluster, spec, like)
    spec = replace(
        spec,
        tolerations=_with_default_tolerations(spec.tolerations),
        affinity=_with_label_keys_resolved(spec.affinity, draft.metadata.labels),
    )
    spec = _with_optional_plugins(cluster, draft.namespace, spec)
    pod = Pod(draft.metadata, spec=spec)
    _validate_resources(cluster, pod)
    limit_ranges.check_limit_ranges(cluster, pod)
    return pod


def find_namespace_selector(cluster: Cluster, namespace: str) -> dict[str, str]:
    """What the namespace adds to the nodeSelector of each new pod."""
    if not _has_placement_annotation(cluster, namespace):
        return {}
    from unpend.simulation.admission import namespace_rules

    return {key: value for key, (value, _) in namespace_rules.find_node_selector(cluster, namespace).items()}


def with_doubtful_selector(cluster: Cluster, pod: Pod) -> Pod:
    """Adds the namespace's selector that `admit_pod` leaves out for doubt. May raise AdmissionError."""
    if not _has_placement_annotation(cluster, pod.namespace):
        return pod
    from unpend.simulation.admission import namespace_rules

    spec = namespace_rules.with_node_selector(cluster, pod.namespace, pod.spec, in_doubt=True)
    return pod if spec == pod.spec else replace(pod, spec=spec)


def _has_placement_annotation(cluster: Cluster, name: str) -> bool:
    return not PLACEMENT_ANNOTATIONS.isdisjoint(cluster.namespace_annotations(name))


def _with_optional_plugins(cluster: Cluster, namespace: str, spec: PodSpec) -> PodSpec:
    """Applies the plugins that are off by default, if the cluster's pods show that they are on."""
    if list_extended_resources(spec):
        from unpend.simulation.admission import plugin_evidence

        spec = plugin_evidence.with_resource_tolerations(cluster, spec)
    if _has_placement_annotation(cluster, namespace):
        from unpend.simulation.admission import namespace_rules

        spec = namespace_rules.with_node_selector(cluster, namespace, spec)
        spec = namespace_rules.with_tolerations(cluster, namespace, spec)
    return spec


def _with_container_defaults(spec: PodSpec) -> PodSpec:
    """A limit stands in for a missing request. On the host's network, a container port is also a host port."""

    def with_defaults(container: Container) -> Container:
        resources = container.resources
        if resources.limits:
            resources = replace(resources, requests=resources.limits | resources.requests)
        ports = container.ports
        if spec.host_network:
            ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in ports)
        return replace(container, resources=resources, ports=ports)

    return replace(
        spec,
        containers=tuple(map(with_defaults, spec.containers)),
        init_containers=tuple(map(with_defaults, spec.init_containers)),
    )


def _with_pod_level_defaults(pod: Pod) -> PodSpec:
    """With pod-level limits, a missing request is the containers' total, or else the limit."""
    resources = pod.spec.resources
    if not resources or not resources.limits:
        return pod.spec
    totals = {}
    if cpu := _sum_container_requests(pod, "cpu"):
        totals["cpu"] = parse_quantity(f"{cpu}m")
    if memory := _sum_container_requests(pod, "memory"):
        totals["memory"] = parse_quantity(memory)
    requests = resources.limits | totals | resources.requests
    return replace(pod.spec, resources=ResourceRequirements(requests, resources.limits))


def _sum_container_requests(pod: Pod, resource: str) -> int:
    containers_only = Pod(pod.metadata, spec=replace(pod.spec, resources=None, overhead=None))
    return compute_request(containers_only, resource, placed=False)


def _with_priority_class(cluster: Cluster, spec: PodSpec, like: Pod | None) -> PodSpec:
    name = spec.priority_class_name
    priority_class = cluster.get(PriorityClass, name) if name else _find_default_priority_class(cluster)
    if priority_class:
        return replace(
            spec,
            priority=priority_class.value,
            priority_class_name=priority_class.name,
            preemption_policy=priority_class.preemption_policy,
        )
    if like and name in ("", like.spec.priority_class_name) and cluster.why_unread_or_omitted(PriorityClass):
        return replace(spec, priority=like.spec.priority, preemption_policy=like.spec.preemption_policy)
    if name and name not in _BUILT_IN_PRIORITIES:
        raise MissingClassError(PriorityClass, name)
    return replace(spec, priority=_BUILT_IN_PRIORITIES.get(name, 0))


def _find_default_priority_class(cluster: Cluster) -> PriorityClass | None:
    """Of several defaults, the lowest counts."""
    defaults = (priority_class for priority_class in cluster.all(PriorityClass) if priority_class.global_default)
    return min(defaults, key=lambda priority_class: priority_class.value, default=None)


def _with_runtime_class(cluster: Cluster, spec: PodSpec, like: Pod | None) -> PodSpec:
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


def _with_default_tolerations(tolerations: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
    def is_overridden(default: Toleration) -> bool:
        return any(
            written.key in ("", default.key) and written.effect in ("", default.effect) for written in tolerations
        )

    return tolerations + tuple(default for default in DEFAULT_TOLERATIONS if not is_overridden(default))


def _with_label_keys_resolved(affinity: Affinity, labels: dict[str, str]) -> Affinity:
    """The API server writes the pod's own values for matchLabelKeys and mismatchLabelKeys into each selector."""

    def resolve_term(term: PodAffinityTerm) -> PodAffinityTerm:
        keys = [(key, "In") for key in term.match_label_keys] + [(key, "NotIn") for key in term.mismatch_label_keys]
        added = tuple(Requirement(key, operator, (labels[key],)) for key, operator in keys if key in labels)
        selector = term.label_selector
        if not added or not selector:
            return term
        return replace(term, label_selector=replace(selector, match_expressions=selector.match_expressions + added))

    def resolve(rules: PodAffinity) -> PodAffinity:
        return replace(rules, required=tuple(map(resolve_term, rules.required)))

    return replace(
        affinity, pod_affinity=resolve(affinity.pod_affinity), pod_anti_affinity=resolve(affinity.pod_anti_affinity)
    )


def _validate_resources(cluster: Cluster, pod: Pod) -> None:
    for container in pod.spec.containers + pod.spec.init_containers:
        requests = container.resources.requests
        limits = container.resources.limits or {}
        for name, amount in (*requests.items(), *limits.items()):
            if amount < 0:
                raise AdmissionError(f"container {container.name} has a negative amount of {name}")
        for name, limit in limits.items():
            if requests.get(name, 0) > limit:
                described = limit_ranges.describe_limit(cluster, pod.namespace, name, limit.text)
                raise AdmissionError(f"container {container.name} asks for more {name} than its limit of {described}")
    if pod.spec.resources:
        without_overhead = Pod(pod.metadata, spec=replace(pod.spec, overhead=None))
        for name in pod.spec.resources.requests:
            if _sum_container_requests(pod, name) > compute_request(without_overhead, name, placed=False):
                raise AdmissionError(f"its containers ask for more {name} than the pod as a whole")
