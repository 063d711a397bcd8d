"""Finds the object that a change is for, whether its kind is built in or custom."""

from typing import TYPE_CHECKING

from unpend.cluster.cluster import Cluster
from unpend.model.fixes import Reference
from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import ApiObject

if TYPE_CHECKING:
    from unpend.model.objects.custom_resources import CustomResource


def find_object(cluster: Cluster, target: Reference) -> ApiObject | None:
    """None if the object does not exist, or was not read. The API group tells Knative's Service from the core one."""
    kind = ALL_KINDS.get(target.kind)
    if kind and kind.group == target.group:
        return cluster.get(kind.type, target.name, target.namespace or "")
    return cluster.cached(_index_custom_resources).get((target.group, target.kind, target.namespace or "", target.name))


def _index_custom_resources(cluster: Cluster) -> "dict[tuple[str, str, str, str], CustomResource]":
    return {resource.key: resource for resource in cluster.inventory.custom_resources}
