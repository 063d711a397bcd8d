"""Which arguments of each cloud's Terraform resources make a change of a pool, and what applying them does.

A pool's `kind` is the type of its resource, or EKS_MODULE_NODE_GROUPS for an entry of that argument of the eks module.
An argument in a nested block is named by a dotted path, such as "node_config.machine_type".
"""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.pools.instructions import choose_new_maximum
from unpend.sources.pools.managed_clouds import (
    AKS_CLUSTER,
    AKS_NODE_POOL,
    EKS_NODE_GROUP,
    GKE_CLUSTER,
    GKE_DEFAULT_ZONE_COUNT,
    GKE_NODE_POOL,
)

EKS_MODULE_NODE_GROUPS = "eks_managed_node_groups"
EKS_KINDS = (EKS_NODE_GROUP, EKS_MODULE_NODE_GROUPS)
_GKE_KINDS = (GKE_NODE_POOL, GKE_CLUSTER)
_AKS_KINDS = (AKS_NODE_POOL, AKS_CLUSTER)
_AKS_ROTATION_ARGUMENT = "temporary_name_for_rotation"
_GKE_PER_ZONE_ARGUMENTS = frozenset(
    {"node_count", "initial_node_count", "autoscaling.min_node_count", "autoscaling.max_node_count"}
)


class PoolArgumentPaths(NamedTuple):
    """The arguments that hold a pool's type, labels, taints and name."""

    machine_type: str
    labels: str
    taints: str
    # The first is used if the pool sets none of them.
    names: tuple[str, ...] = ("name",)


_GKE_PATHS = PoolArgumentPaths(
    "node_config.machine_type", "node_config.labels", "node_config.taint", ("name", "name_prefix")
)
_AKS_PATHS = PoolArgumentPaths("vm_size", "node_labels", "node_taints")
POOL_ARGUMENT_PATHS = {
    EKS_MODULE_NODE_GROUPS: PoolArgumentPaths("instance_types", "labels", "taints"),
    EKS_NODE_GROUP: PoolArgumentPaths(
        "instance_types", "labels", "taint", ("node_group_name", "node_group_name_prefix")
    ),
    GKE_NODE_POOL: _GKE_PATHS,
    GKE_CLUSTER: _GKE_PATHS,
    AKS_NODE_POOL: _AKS_PATHS,
    AKS_CLUSTER: _AKS_PATHS,
}


def build_pool_arguments(change: PoolChange, kind: str, written_arguments: Collection[str]) -> dict[str, object]:
    """Returns the arguments to set, but for labels and taints. `written_arguments` are those that the pool has."""
    arguments: dict[str, object] = {}
    if change.machine_type:
        type_argument = POOL_ARGUMENT_PATHS[kind].machine_type
        arguments[type_argument] = [change.machine_type] if kind in EKS_KINDS else change.machine_type
        if kind in _AKS_KINDS and _AKS_ROTATION_ARGUMENT not in written_arguments and not change.copy_as:
            arguments[_AKS_ROTATION_ARGUMENT] = f"{change.pool.name[:8]}temp"
    if change.zone and kind in _GKE_KINDS:
        arguments["node_locations"] = [change.zone]
    elif change.zone and kind in _AKS_KINDS:
        arguments["zones"] = [change.zone.rpartition("-")[2]]
    if kind in EKS_KINDS:
        sizes = _build_eks_sizes(change, kind)
    elif kind in _AKS_KINDS:
        sizes = _build_aks_sizes(change)
    else:
        sizes = _build_gke_sizes(change, written_arguments)
    return arguments | {name: size for name, size in sizes.items() if size is not None}


def _build_eks_sizes(change: PoolChange, kind: str) -> dict[str, int | None]:
    prefix = "scaling_config." if kind == EKS_NODE_GROUP else ""
    is_below_minimum = change.count is not None and change.count < (change.pool.min or 0)
    return {
        f"{prefix}desired_size": change.count,
        f"{prefix}min_size": change.count if is_below_minimum else None,
        f"{prefix}max_size": choose_new_maximum(change),
    }


def _build_aks_sizes(change: PoolChange) -> dict[str, int | None]:
    if change.pool.autoscaler:
        return {"min_count": change.count, "max_count": choose_new_maximum(change)}
    return {"node_count": change.count}


def _build_gke_sizes(change: PoolChange, written_arguments: Collection[str]) -> dict[str, int | None]:
    maximum = choose_new_maximum(change)
    if "autoscaling.total_max_node_count" in written_arguments:
        return {"autoscaling.total_min_node_count": change.count, "autoscaling.total_max_node_count": maximum}

    def divide_among_zones(total: int | None) -> int | None:
        return None if total is None else math.ceil(total / _count_gke_zones(change))

    count_per_zone = divide_among_zones(change.count)
    if change.pool.autoscaler:
        return {"autoscaling.min_node_count": count_per_zone, "autoscaling.max_node_count": divide_among_zones(maximum)}
    # The provider refuses node_count and initial_node_count together.
    if "initial_node_count" in written_arguments:
        return {"initial_node_count": count_per_zone}
    return {"node_count": count_per_zone}


def _count_gke_zones(change: PoolChange) -> int:
    if change.zone:
        return 1
    return len(change.pool.zones) or GKE_DEFAULT_ZONE_COUNT


def describe_terraform_side_effects(
    change: PoolChange, kind: str, new_arguments: Collection[str], *, is_count_ignored: bool = False
) -> Iterator[str]:
    """Says what `terraform apply` does besides the change. `new_arguments` are those that the change sets.

    `is_count_ignored` is whether the pool's ignore_changes covers the argument that holds its count.
    """
    name = change.pool.name
    zone_count = _count_gke_zones(change)
    if kind in _GKE_KINDS and zone_count > 1 and _GKE_PER_ZONE_ARGUMENTS.intersection(new_arguments):
        yield f"GKE's counts are for each of the pool's {zone_count} zones, so they are rounded up."
    if change.copy_as:
        return
    if kind == GKE_CLUSTER:
        yield "This pool is part of the cluster's resource, so Terraform may replace the whole cluster: read the plan."
    if "initial_node_count" in new_arguments and not is_count_ignored:
        yield f"A change of initial_node_count replaces pool {name} and all its nodes."
    changes_labels_or_taints = bool(change.added_labels or change.dropped_taints)
    if change.machine_type and kind in _AKS_KINDS:
        recreated = "the whole cluster" if kind == AKS_CLUSTER else "the pool"
        yield (
            f"Terraform replaces every node of pool {name}, by way of a temporary pool, which needs quota. "
            f"Older azurerm providers lack {_AKS_ROTATION_ARGUMENT}, and recreate {recreated}."
        )
    elif change.machine_type:
        yield f"Terraform replaces every node of pool {name}, and their pods are evicted."
    elif changes_labels_or_taints and kind in EKS_KINDS:
        yield "EKS changes the labels and taints of the existing nodes in place."
    elif changes_labels_or_taints:
        yield f"Older providers replace pool {name} for a change of its labels or taints: read the plan."
