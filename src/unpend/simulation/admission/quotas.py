"""Whether a namespace's quotas have room for one more pod."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import ResourceQuota, ResourceQuotaStatus, ScopeRequirement
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.model.requests import compute_limit, compute_request, is_best_effort
from unpend.model.selectors import Requirement
from unpend.simulation.admission.errors import QuotaError, QuotaExceededError

_BARE_NAMES = ("cpu", "memory", "ephemeral-storage")


def list_quotas(cluster: Cluster, namespace: str) -> list[ResourceQuota]:
    return cluster.cached(_quotas_in, namespace)


def _quotas_in(cluster: Cluster, namespace: str) -> list[ResourceQuota]:
    return [quota for quota in cluster.all(ResourceQuota) if quota.namespace == namespace]


def parse_quota_resource(name: str) -> str | None:
    """The pod resource that an entry of a quota counts, or None if it counts something else."""
    if name in ("pods", "count/pods"):
        return "pods"
    kind, _, resource = name.partition(".")
    if kind in ("requests", "limits") and resource != "storage":
        return resource
    return name if name in _BARE_NAMES or name.startswith("hugepages-") else None


def sum_quota_usage(quota: ResourceQuota, name: str, pods: Iterable[Pod]) -> int:
    """In the scheduler's units."""
    resource = parse_quota_resource(name)
    counted = [pod for pod in pods if is_in_quota_scope(quota, pod)] if resource else []
    if name.startswith("limits."):
        return sum(compute_limit(pod, resource or "") for pod in counted)
    return sum(compute_request(pod, resource or "", placed=False) for pod in counted)


def compute_quota_used(quota: ResourceQuota, name: str, created: Iterable[Pod], deleted: Iterable[Pod]) -> int:
    recorded = to_scheduler_units(parse_quota_resource(name) or "", quota.status.used.get(name, 0))
    return recorded + sum_quota_usage(quota, name, created) - sum_quota_usage(quota, name, deleted)


def with_recounted_usage(cluster: Cluster, quota: ResourceQuota) -> ResourceQuota:
    """With the status that its controller would write."""
    pods = [pod for pod in cluster.pods if pod.namespace == quota.namespace and not pod.is_finished]
    resources = {name: resource for name in quota.spec.hard if (resource := parse_quota_resource(name))}
    counted = {
        name: parse_quantity(f"{sum_quota_usage(quota, name, pods)}{'m' * (resource == 'cpu')}")
        for name, resource in resources.items()
    }
    return replace(quota, status=ResourceQuotaStatus(quota.spec.hard, quota.status.used | counted))


def check_quotas(cluster: Cluster, pod: Pod, created: Sequence[Pod] = (), deleted: Sequence[Pod] = ()) -> None:
    """Raises RefusedError. `created` and `deleted` are the pods that the quotas' status does not show yet."""
    for quota in list_quotas(cluster, pod.namespace):
        hard = quota.spec.hard or quota.status.hard
        if not is_in_quota_scope(quota, pod):
            continue
        if unset := [name for name in hard if _must_be_set(name) and not _is_set(pod, name)]:
            raise QuotaError(f"quota {quota.name} requires every container to set {', '.join(sorted(unset))}")
        over = [
            name
            for name, most in sorted(hard.items())
            if (needed := sum_quota_usage(quota, name, [pod]))
            and compute_quota_used(quota, name, created, deleted) + needed
            > to_scheduler_units(parse_quota_resource(name) or "", most)
        ]
        if over:
            raise QuotaExceededError(quota, over)


def _must_be_set(name: str) -> bool:
    return parse_quota_resource(name) in ("cpu", "memory")


def _is_set(pod: Pod, name: str) -> bool:
    spec, resource = pod.spec, parse_quota_resource(name)
    return spec.resources is not None or all(
        resource in ((one.resources.limits or {}) if name.startswith("limits.") else one.resources.requests)
        for one in spec.containers + spec.init_containers
    )


def is_in_quota_scope(quota: ResourceQuota, pod: Pod) -> bool:
    scopes = (*map(ScopeRequirement, quota.spec.scopes), *quota.spec.scope_selector.match_expressions)
    return pod.namespace == quota.namespace and all(_in_scope(scope, pod) for scope in scopes)


def _in_scope(scope: ScopeRequirement, pod: Pod) -> bool:
    spec = pod.spec
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return is_best_effort(pod) == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            return Requirement("", scope.operator, scope.values).accepts(spec.priority_class_name or None)
        case "CrossNamespacePodAffinity":
            terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
            return any(term.namespaces or term.namespace_selector for term in terms)
    return False
