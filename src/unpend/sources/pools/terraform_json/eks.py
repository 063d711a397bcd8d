"""EKS managed node groups, which is also what the eks module makes."""

from collections.abc import Iterator

from unpend.catalog.pool_definitions import PoolSpec
from unpend.catalog.reservations import make_reservation_rule
from unpend.model.objects.nodes import OS_LABEL, REGION_LABEL
from unpend.sources.pools.managed_clouds import (
    EKS_CAPACITY_TYPE_LABEL,
    EKS_NODE_GROUP_LABEL,
    choose_smallest_machine_type,
    infer_autoscaler,
)
from unpend.sources.pools.terraform_json.block_values import BlockValues
from unpend.sources.pools.terraform_json.resources import PlanOrState, TerraformResource

CLUSTER_RESOURCE_TYPE = "aws_eks_cluster"
VERSION_KEYS = ("version",)
_DEFAULT_TYPE = "t3.medium"


def list_pools(stack: PlanOrState) -> Iterator[PoolSpec]:
    for group in stack.resources_of_type("aws_eks_node_group"):
        yield _pool(stack, group)
    for group in stack.resources_of_type("aws_autoscaling_group"):
        if "self_managed_node_group" in group.module:
            stack.warnings.append(f"{group.values.address} is a self-managed node group, which is not read")


def _pool(stack: PlanOrState, group: TerraformResource) -> PoolSpec:
    values = group.values.with_own_withheld_list()
    prefix = values.get_text("node_group_name_prefix", quiet=True)
    full_name = values.get_text("node_group_name", quiet=bool(prefix), computed=True)
    name = prefix.rstrip("-") or full_name or group.fallback_pool_name
    types = _instance_types(stack, group, values)
    scaling = values.get_block("scaling_config")
    count, least, most = (scaling.get_number(key) for key in ("desired_size", "min_size", "max_size"))
    labels = values.get_mapping("labels") | {EKS_NODE_GROUP_LABEL: full_name or f"{name}-generated"}
    capacity = values.get_text("capacity_type", computed=True)
    if not values.is_withheld("capacity_type"):
        labels[EKS_CAPACITY_TYPE_LABEL] = capacity or "ON_DEMAND"
    if values.get_text("ami_type", quiet=True).startswith("WINDOWS"):
        labels[OS_LABEL] = "windows"
    if region := values.get_text("region", quiet=True):
        labels[REGION_LABEL] = region
    taints = values.get_taints("taint")
    return PoolSpec(
        name=name,
        origin=stack.origin_of(group),
        platform="eks",
        machine_type=choose_smallest_machine_type(types, stack.catalog, name, stack.warnings) if types else None,
        count=count,
        min=least,
        max=most,
        autoscaler=infer_autoscaler(least, most),
        labels=labels,
        taints=taints,
        user_taints=taints,
        zones=_zones(stack, values),
        location=region,
        reservation_rule=make_reservation_rule("eks", None),
        member_labels={EKS_NODE_GROUP_LABEL: labels[EKS_NODE_GROUP_LABEL]},
        unknown_values=tuple(values.withheld),
    )


def _instance_types(stack: PlanOrState, group: TerraformResource, values: BlockValues) -> list[str]:
    for block in values.get_blocks("launch_template", quiet=True):
        if values.get_texts("instance_types", quiet=True):
            break
        template = stack.find_referenced_resource(group, block, ("id", "name"), "aws_launch_template")
        if not template:
            values.withheld.append("instance_types (its launch template is not in this file)")
            return []
        settings = template.values.with_own_withheld_list()
        if own := settings.get_text("instance_type"):
            return [own]
        values.withheld.extend(f"launch template's {entry}" for entry in settings.withheld)
        if settings.withheld:
            return []
    types = values.get_texts("instance_types", computed=True)
    is_withheld = any(entry.startswith("instance_types") for entry in values.withheld)
    return types if types or is_withheld else [_DEFAULT_TYPE]


def _zones(stack: PlanOrState, values: BlockValues) -> tuple[str, ...]:
    """Empty unless all are known."""
    subnets = (resource.values for resource in stack.resources if resource.type == "aws_subnet")
    zone_of = {
        subnet.get_text("id", quiet=True): subnet.get_text("availability_zone", quiet=True) for subnet in subnets
    }
    zones = {zone_of.get(subnet, "") for subnet in values.get_texts("subnet_ids", quiet=True)}
    return () if "" in zones else tuple(sorted(zones))
