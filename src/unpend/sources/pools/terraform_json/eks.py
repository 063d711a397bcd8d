"""Reads EKS managed node groups, which are also what Terraform's eks module makes."""

from collections.abc import Iterator

from unpend.catalog.pool_definitions import PoolSpec
from unpend.catalog.reservations import make_reservation_rule
from unpend.model.objects.nodes import OS_LABEL, REGION_LABEL
from unpend.sources.pools.managed_clouds import (
    EKS_CAPACITY_TYPE_LABEL,
    EKS_NODE_GROUP,
    EKS_NODE_GROUP_LABEL,
    choose_smallest_machine_type,
    infer_autoscaler,
)
from unpend.sources.pools.terraform_json.block_values import BlockValues, WithheldValue
from unpend.sources.pools.terraform_json.plan_or_state import CloudReader, PlanOrState
from unpend.sources.pools.terraform_json.resources import TerraformResource

_DEFAULT_INSTANCE_TYPE = "t3.medium"


def _list_pools(plan: PlanOrState) -> Iterator[PoolSpec]:
    for group in plan.resources_of_type(EKS_NODE_GROUP):
        yield _build_pool(plan, group)
    for group in plan.resources_of_type("aws_autoscaling_group"):
        if "self_managed_node_group" in group.module:
            plan.warnings.append(f"{group.values.address} is a self-managed node group, which is not read")


EKS_READER = CloudReader(cluster_type="aws_eks_cluster", version_keys=("version",), list_pools=_list_pools)


def _build_pool(plan: PlanOrState, group: TerraformResource) -> PoolSpec:
    values = group.values.with_own_withheld_list()
    name_prefix = values.get_text("node_group_name_prefix", quiet=True)
    full_name = values.get_text("node_group_name", quiet=bool(name_prefix), computed=True)
    name = name_prefix.rstrip("-") or full_name or group.fallback_pool_name
    instance_types = _read_instance_types(plan, group, values)
    scaling = values.get_block("scaling_config")
    count, min_size, max_size = map(scaling.get_number, ("desired_size", "min_size", "max_size"))

    member_labels = {EKS_NODE_GROUP_LABEL: full_name or f"{name}-generated"}
    labels = values.get_mapping("labels") | member_labels
    capacity_type = values.get_text("capacity_type", computed=True)
    if not values.is_withheld("capacity_type"):
        labels[EKS_CAPACITY_TYPE_LABEL] = capacity_type or "ON_DEMAND"
    if values.get_text("ami_type", quiet=True).startswith("WINDOWS"):
        labels[OS_LABEL] = "windows"
    region = values.get_text("region", quiet=True)
    if region:
        labels[REGION_LABEL] = region
    taints = values.get_taints("taint")
    return PoolSpec(
        name=name,
        origin=plan.origin_of(group),
        platform="eks",
        machine_type=choose_smallest_machine_type(instance_types, plan.catalog, name, plan.warnings),
        count=count,
        min=min_size,
        max=max_size,
        autoscaler=infer_autoscaler(min_size, max_size),
        labels=labels,
        taints=taints,
        user_taints=taints,
        zones=_find_zones(plan, values),
        location=region,
        reservation_rule=make_reservation_rule("eks", None),
        member_labels=member_labels,
        unknown_values=values.describe_withheld(),
        has_unknown_labels=values.has_withheld_labels(),
    )


def _read_instance_types(plan: PlanOrState, group: TerraformResource, values: BlockValues) -> list[str]:
    """Returns the group's own types, or its launch template's, or the default. Unknown ones are left out."""
    for block in values.get_blocks("launch_template", quiet=True):
        if values.get_texts("instance_types", quiet=True):
            break
        template = plan.find_referenced_resource(group, block, ("id", "name"), "aws_launch_template")
        if not template:
            values.withheld.append(WithheldValue(("instance_types",), "its launch template is not in this file"))
            return []
        template_values = template.values.with_own_withheld_list()
        if instance_type := template_values.get_text("instance_type"):
            return [instance_type]
        if template_values.withheld:
            values.withheld.extend(value._replace(owner="launch template") for value in template_values.withheld)
            return []
    instance_types = values.get_texts("instance_types", computed=True)
    is_any_withheld = any(value.path[0] == "instance_types" for value in values.withheld)
    if instance_types or is_any_withheld:
        return instance_types
    return [_DEFAULT_INSTANCE_TYPE]


def _find_zones(plan: PlanOrState, values: BlockValues) -> tuple[str, ...]:
    """Returns the zones of the group's subnets, or none unless all of them are known."""
    subnets = (resource.values for resource in plan.resources if resource.type == "aws_subnet")
    zone_by_subnet_id = {
        subnet.get_text("id", quiet=True): subnet.get_text("availability_zone", quiet=True) for subnet in subnets
    }
    zones = {zone_by_subnet_id.get(subnet_id, "") for subnet_id in values.get_texts("subnet_ids", quiet=True)}
    if "" in zones:
        return ()
    return tuple(sorted(zones))
