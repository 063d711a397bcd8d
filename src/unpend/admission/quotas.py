"""Whether a namespace's quotas have room for one more pod."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from unpend.admission.refusals import OverQuotaError, RefusedError
from unpend.model.cluster import Cluster
from unpend.model.pods import Pod
from unpend.model.policies import QuotaStatus, ResourceQuota, ScopeRequirement
from unpend.model.quantities import parse, units
from unpend.model.requests import is_best_effort, limit, request
from unpend.model.selectors import Requirement

_BARE_NAMES = ("cpu", "memory", "ephemeral-storage")


def quotas_in(cluster: Cluster, namespace: str) -> list[ResourceQuota]:
    return cluster.derived(_quotas_in, namespace)


def _quotas_in(cluster: Cluster, namespace: str) -> list[ResourceQuota]:
    return [quota for quota in cluster.all(ResourceQuota) if quota.namespace == namespace]


def resource_of(name: str) -> str | None:
    """The pod resource that an entry of a quota counts, or None if it counts something else."""
    if name in ("pods", "count/pods"):
        return "pods"
    kind, _, resource = name.partition(".")
    if kind in ("requests", "limits") and resource != "storage":
        return resource
    return name if name in _BARE_NAMES or name.startswith("hugepages-") else None


def usage(quota: ResourceQuota, name: str, pods: Iterable[Pod]) -> int:
    """In the scheduler's units."""
    resource = resource_of(name)
    counted = [pod for pod in pods if covers(quota, pod)] if resource else []
    if name.startswith("limits."):
        return sum(limit(pod, resource or "") for pod in counted)
    return sum(request(pod, resource or "", placed=False) for pod in counted)


def used(quota: ResourceQuota, name: str, created: Iterable[Pod], deleted: Iterable[Pod]) -> int:
    recorded = units(resource_of(name) or "", quota.status.used.get(name, 0))
    return recorded + usage(quota, name, created) - usage(quota, name, deleted)


def recounted(cluster: Cluster, quota: ResourceQuota) -> ResourceQuota:
    """With the status that its controller would write."""
    pods = [pod for pod in cluster.pods if pod.namespace == quota.namespace and not pod.finished]
    resources = {name: resource for name in quota.spec.hard if (resource := resource_of(name))}
    counted = {
        name: parse(f"{usage(quota, name, pods)}{'m' * (resource == 'cpu')}") for name, resource in resources.items()
    }
    return replace(quota, status=QuotaStatus(quota.spec.hard, quota.status.used | counted))


def check(cluster: Cluster, pod: Pod, created: Sequence[Pod] = (), deleted: Sequence[Pod] = ()) -> None:
    """Raises RefusedError. `created` and `deleted` are the pods that the quotas' status does not show yet."""
    for quota in quotas_in(cluster, pod.namespace):
        hard = quota.spec.hard or quota.status.hard
        if not covers(quota, pod):
            continue
        if unset := [name for name in hard if _must_be_set(name) and not _is_set(pod, name)]:
            raise RefusedError(f"quota {quota.name} requires every container to set {', '.join(sorted(unset))}")
        over = [
            name
            for name, most in sorted(hard.items())
            if (needed := usage(quota, name, [pod]))
            and used(quota, name, created, deleted) + needed > units(resource_of(name) or "", most)
        ]
        if over:
            raise OverQuotaError(quota, over)


def _must_be_set(name: str) -> bool:
    return resource_of(name) in ("cpu", "memory")


def _is_set(pod: Pod, name: str) -> bool:
    spec, resource = pod.spec, resource_of(name)
    return spec.resources is not None or all(
        resource in ((one.resources.limits or {}) if name.startswith("limits.") else one.resources.requests)
        for one in spec.containers + spec.init_containers
    )


def covers(quota: ResourceQuota, pod: Pod) -> bool:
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
