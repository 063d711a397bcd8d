"""Whether a namespace's ResourceQuotas allow one more pod. All amounts are in the scheduler's units."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import ResourceQuota, ResourceQuotaStatus, ScopeRequirement
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.model.requests import compute_limit, compute_request, is_best_effort
from unpend.model.selectors import Requirement
from unpend.simulation.admission.errors import QuotaError, QuotaExceededError
from unpend.text.english import format_list, format_quantity

REPLICA_SET_COUNT = "count/replicasets.apps"
REVISION_COUNT = "count/controllerrevisions.apps"
# A quota may name the requests for these without the prefix "requests.".
_UNPREFIXED_RESOURCES = ("cpu", "memory", "ephemeral-storage")


class ObjectQuotaError(QuotaExceededError):
    """Objects other than pods would take a quota over its limit."""

    def __init__(self, quota: ResourceQuota, totals: dict[str, int]) -> None:
        super().__init__(quota, sorted(totals))
        # What each exceeded entry would come to with all the objects.
        self.totals = totals

    def __str__(self) -> str:
        needed = (format_quantity(find_unit(name), self.totals[name], round_up=True) for name in self.resources)
        return f"{super().__str__()}, which would have to be {format_list(needed)}"


def list_quotas(cluster: Cluster, namespace: str) -> list[ResourceQuota]:
    return cluster.cached(_list_quotas, namespace)


def _list_quotas(cluster: Cluster, namespace: str) -> list[ResourceQuota]:
    return [quota for quota in cluster.all(ResourceQuota) if quota.namespace == namespace]


def parse_quota_resource(name: str) -> str | None:
    """The pod resource that an entry of a quota counts, or None if it counts something else."""
    if name in ("pods", "count/pods"):
        return "pods"
    prefix, _, resource = name.partition(".")
    if prefix == "limits":
        # Kubernetes accepts any other name here, such as a GPU's, and counts nothing for it.
        return resource if resource in _UNPREFIXED_RESOURCES else None
    if prefix == "requests" and resource != "storage":
        return resource
    return name if name in _UNPREFIXED_RESOURCES or name.startswith("hugepages-") else None


def find_unit(name: str) -> str:
    """The resource in whose units an entry is written. Empty for a count of objects other than pods."""
    return "storage" if name.endswith("requests.storage") else parse_quota_resource(name) or ""


def read_hard(quota: ResourceQuota, name: str) -> int:
    return to_scheduler_units(find_unit(name), quota.hard[name])


def read_used(quota: ResourceQuota, name: str) -> int:
    return to_scheduler_units(find_unit(name), quota.status.used.get(name, 0))


def sum_quota_usage(quota: ResourceQuota, name: str, pods: Iterable[Pod]) -> int:
    """What those of the pods that are in the quota's scope use of its entry `name`."""
    resource = parse_quota_resource(name)
    if not resource:
        return 0
    counted = [pod for pod in pods if is_in_quota_scope(quota, pod)]
    if name.startswith("limits."):
        return sum(compute_limit(pod, resource) for pod in counted)
    return sum(compute_request(pod, resource, placed=False) for pod in counted)


def compute_quota_used(quota: ResourceQuota, name: str, created: Iterable[Pod], deleted: Iterable[Pod]) -> int:
    """The usage in the quota's status, corrected for the pods that were created and deleted since."""
    return read_used(quota, name) + sum_quota_usage(quota, name, created) - sum_quota_usage(quota, name, deleted)


def with_recounted_usage(cluster: Cluster, quota: ResourceQuota) -> ResourceQuota:
    """Gives the quota the status that its controller would write."""
    pods = [pod for pod in cluster.pods if pod.namespace == quota.namespace and not pod.is_finished]
    used = dict(quota.status.used)
    for name in quota.spec.hard:
        if resource := parse_quota_resource(name):
            suffix = "m" if resource == "cpu" else ""
            used[name] = parse_quantity(f"{sum_quota_usage(quota, name, pods)}{suffix}")
    return replace(quota, status=ResourceQuotaStatus(quota.spec.hard, used))


def check_quotas(cluster: Cluster, pod: Pod, created: Sequence[Pod] = (), deleted: Sequence[Pod] = ()) -> None:
    """Raises QuotaError if the pod is refused. `created` and `deleted` are the pods that no status shows yet."""
    for quota in list_quotas(cluster, pod.namespace):
        if not is_in_quota_scope(quota, pod):
            continue
        if unset := list_unset(quota, pod):
            raise QuotaError(f"quota {quota.name} requires every container to set {', '.join(unset)}")
        exceeded = []
        for name in sorted(quota.hard):
            needed = sum_quota_usage(quota, name, [pod])
            if needed and compute_quota_used(quota, name, created, deleted) + needed > read_hard(quota, name):
                exceeded.append(name)
        if exceeded:
            raise QuotaExceededError(quota, exceeded)


def list_unset(quota: ResourceQuota, pod: Pod) -> list[str]:
    """The quota's entries for which some container lacks the value that it must have."""
    return [name for name in sorted(quota.hard) if must_be_set(name) and not _is_set(pod, name)]


def must_be_set(name: str) -> bool:
    """Whether a quota with this entry demands the value of every container."""
    return parse_quota_resource(name) in ("cpu", "memory")


def _is_set(pod: Pod, name: str) -> bool:
    if pod.spec.resources is not None:
        return True
    resource = parse_quota_resource(name)
    containers = pod.spec.containers + pod.spec.init_containers
    if name.startswith("limits."):
        return all(resource in (container.resources.limits or {}) for container in containers)
    return all(resource in container.resources.requests for container in containers)


def is_in_quota_scope(quota: ResourceQuota, pod: Pod) -> bool:
    return pod.namespace == quota.namespace and all(_is_in_scope(scope, pod) for scope in quota.scopes)


def _is_in_scope(scope: ScopeRequirement, pod: Pod) -> bool:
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
