"""Which arguments of each cloud's Terraform resources make a change of a pool, and what applying it does."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from unpend.catalog.pool_definitions import PoolChange

EKS_MODULE_NODE_GROUPS = "eks_managed_node_groups"
EKS_NODE_GROUP = "aws_eks_node_group"
GKE_NODE_POOL = "google_container_node_pool"
GKE_CLUSTER = "google_container_cluster"
AKS_NODE_POOL = "azurerm_kubernetes_cluster_node_pool"
AKS_CLUSTER = "azurerm_kubernetes_cluster"
_ROTATION = "temporary_name_for_rotation"
_REGIONAL_ZONES = 3


class PoolArgumentPaths(NamedTuple):
    """Arguments are dotted paths through nested blocks."""

    machine_type: str
    labels: str
    taints: str
    # The first is used if the pool has none of them.
    names: tuple[str, ...] = ("name",)


POOL_ARGUMENT_PATHS = {
    EKS_MODULE_NODE_GROUPS: PoolArgumentPaths("instance_types", "labels", "taints"),
    EKS_NODE_GROUP: PoolArgumentPaths(
        "instance_types", "labels", "taint", ("node_group_name", "node_group_name_prefix")
    ),
    **dict.fromkeys(
        (GKE_NODE_POOL, GKE_CLUSTER),
        PoolArgumentPaths(
            "node_config.machine_type", "node_config.labels", "node_config.taint", ("name", "name_prefix")
        ),
    ),
    **dict.fromkeys((AKS_NODE_POOL, AKS_CLUSTER), PoolArgumentPaths("vm_size", "node_labels", "node_taints")),
}


def build_pool_arguments(change: PoolChange, kind: str, written: Collection[str]) -> dict[str, object]:
    """All but labels and taints. `written` are the arguments that the pool has now."""
    found: dict[str, object] = {}
    if machine_type := change.machine_type:
        found[POOL_ARGUMENT_PATHS[kind].machine_type] = (
            [machine_type] if kind in {EKS_NODE_GROUP, EKS_MODULE_NODE_GROUPS} else machine_type
        )
        if kind in {AKS_NODE_POOL, AKS_CLUSTER} and _ROTATION not in written and not change.copy_as:
            found[_ROTATION] = f"{change.pool.name[:8]}temp"
    count, most = change.count, change.max
    if most is None and count is not None and count > (change.pool.max or 0):
        most = count
    sizes = _sizes(change, kind, written, most)
    return found | {name: value for name, value in sizes.items() if value is not None}


def _sizes(change: PoolChange, kind: str, written: Collection[str], most: int | None) -> dict[str, int | None]:
    count, scales = change.count, bool(change.pool.autoscaler)
    if kind in {EKS_NODE_GROUP, EKS_MODULE_NODE_GROUPS}:
        block = "scaling_config." if kind == EKS_NODE_GROUP else ""
        least = count if count is not None and count < (change.pool.min or 0) else None
        return {f"{block}desired_size": count, f"{block}min_size": least, f"{block}max_size": most}
    if kind in {AKS_NODE_POOL, AKS_CLUSTER}:
        return {"min_count": count, "max_count": most} if scales else {"node_count": count}
    if "autoscaling.total_max_node_count" in written:
        return {"autoscaling.total_min_node_count": count, "autoscaling.total_max_node_count": most}
    each, most_each = (None if one is None else -(-one // _zones(change)) for one in (count, most))
    if scales:
        return {"autoscaling.min_node_count": each, "autoscaling.max_node_count": most_each}
    # The provider refuses the two together.
    return {"initial_node_count" if "initial_node_count" in written else "node_count": each}


def _zones(change: PoolChange) -> int:
    return len(change.pool.zones) or _REGIONAL_ZONES


def describe_terraform_side_effects(change: PoolChange, kind: str, arguments: Collection[str]) -> Iterator[str]:
    """`arguments` are the ones that are set."""
    name = change.pool.name
    per_zone = [one for one in arguments if one.endswith("node_count") and "total_" not in one]
    if kind in {GKE_NODE_POOL, GKE_CLUSTER} and per_zone and _zones(change) > 1:
        yield f"GKE's counts are for each of the pool's {_zones(change)} zones, so they are rounded up."
    if change.copy_as:
        return
    if kind == GKE_CLUSTER:
        yield "This pool is part of the cluster's resource, so Terraform may replace the whole cluster: read the plan."
    if "initial_node_count" in arguments:
        yield f"A change of initial_node_count replaces pool {name} and all its nodes."
    if change.machine_type and kind in {AKS_NODE_POOL, AKS_CLUSTER}:
        replaced = "the whole cluster" if kind == AKS_CLUSTER else "the pool"
        yield (
            f"Terraform replaces every node of pool {name}, by way of a temporary pool, which needs quota. "
            f"Older azurerm providers lack {_ROTATION}, and recreate {replaced}."
        )
    elif change.machine_type:
        yield f"Terraform replaces every node of pool {name}, and their pods are evicted."
    if (change.added_labels or change.dropped_taints) and not change.machine_type:
        if kind in {EKS_NODE_GROUP, EKS_MODULE_NODE_GROUPS}:
            yield "EKS changes the labels and taints of the existing nodes in place."
        else:
            yield f"Older providers replace pool {name} for a change of its labels or taints: read the plan."
