"""Whether a namespace's ResourceQuotas allow objects other than pods: ReplicaSets, revisions, Jobs and claims.

These are counted when a simulation starts, and the count is written into the quota's status in the simulated cluster.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import ApiObject
from unpend.model.objects.policies import ResourceQuota
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.model.selectors import Requirement
from unpend.simulation.admission import quotas
from unpend.simulation.admission.quotas import ObjectQuotaError

# A quota may count these without the prefix "count/".
_UNPREFIXED_COUNTS = ("persistentvolumeclaims", "replicationcontrollers")


class Usage(NamedTuple):
    """What one object adds to the entries of a quota: bytes of storage, or a count."""

    amounts: Mapping[str, int]
    # Only a claim can be in the scope of a quota that has one. This is empty if it names no such class.
    volume_attributes_class: str | None = None


def measure_object(api_object: ApiObject) -> Usage:
    kind = ALL_KINDS[api_object.kind]
    amounts = {f"count/{kind.resource}.{kind.group}".removesuffix("."): 1}
    if kind.resource in _UNPREFIXED_COUNTS:
        amounts[kind.resource] = 1
    if not isinstance(api_object, PersistentVolumeClaim):
        return Usage(amounts)
    size = to_scheduler_units("storage", api_object.size)
    amounts["requests.storage"] = size
    if api_object.class_name:
        prefix = f"{api_object.class_name}.storageclass.storage.k8s.io"
        amounts |= {f"{prefix}/persistentvolumeclaims": 1, f"{prefix}/requests.storage": size}
    return Usage(amounts, api_object.spec.volume_attributes_class_name)


def find_refusal(cluster: Cluster, namespace: str, created: Sequence[Usage]) -> ObjectQuotaError | None:
    """The first quota that has no room for all the objects together."""
    for quota in quotas.list_quotas(cluster, namespace):
        totals = {
            name: quotas.read_used(quota, name) + amount
            for name, amount in _sum_usage(quota, created).items()
            if amount
        }
        if exceeded := {name: total for name, total in totals.items() if total > quotas.read_hard(quota, name)}:
            return ObjectQuotaError(quota, exceeded)
    return None


def admit_objects(cluster: Cluster, namespace: str, created: Sequence[Usage]) -> Cluster:
    """Counts the objects in the namespace's quotas, or raises ObjectQuotaError."""
    if error := find_refusal(cluster, namespace, created):
        raise error
    return cluster.with_objects(_recount(cluster, namespace, created, 1))


def release_objects(cluster: Cluster, deleted: Iterable[ApiObject]) -> Cluster:
    """Gives the quotas back what these objects used."""
    by_namespace: dict[str, list[Usage]] = {}
    for api_object in deleted:
        by_namespace.setdefault(api_object.namespace, []).append(measure_object(api_object))
    return cluster.with_objects(
        quota for namespace, usages in by_namespace.items() for quota in _recount(cluster, namespace, usages, -1)
    )


def _recount(cluster: Cluster, namespace: str, usages: Sequence[Usage], sign: int) -> Iterator[ResourceQuota]:
    for quota in quotas.list_quotas(cluster, namespace):
        used = {
            name: parse_quantity(max(quotas.read_used(quota, name) + sign * amount, 0))
            for name, amount in _sum_usage(quota, usages).items()
        }
        if used:
            yield replace(quota, status=replace(quota.status, used=quota.status.used | used))


def _sum_usage(quota: ResourceQuota, usages: Sequence[Usage]) -> Counter[str]:
    """Leaves out the entries that the quota does not have."""
    totals: Counter[str] = Counter()
    for usage in usages:
        if _is_in_scope(quota, usage):
            totals.update({name: amount for name, amount in usage.amounts.items() if name in quota.hard})
    return totals


def _is_in_scope(quota: ResourceQuota, usage: Usage) -> bool:
    if usage.volume_attributes_class is None:
        return not quota.scopes
    return all(
        scope.scope_name == "VolumeAttributesClass"
        and Requirement("", scope.operator, scope.values).accepts(usage.volume_attributes_class or None)
        for scope in quota.scopes
    )
