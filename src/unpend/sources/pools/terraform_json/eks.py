"""EKS managed node groups, which is also what the eks module makes."""

from collections.abc import Iterator

from unpend.model.nodes import OS, REGION
from unpend.model.pools import Pool
from unpend.model.reservations import reserver
from unpend.sources.pools.cloud_pools import EKS_CAPACITY, EKS_GROUP, scaled_between, smallest
from unpend.sources.pools.terraform_json.resources import Resource, Stack
from unpend.sources.pools.terraform_json.values import Values

CLUSTER = "aws_eks_cluster"
VERSION_KEYS = ("version",)
_DEFAULT_TYPE = "t3.medium"


def pools(stack: Stack) -> Iterator[Pool]:
    for group in stack.of_type("aws_eks_node_group"):
        yield _pool(stack, group)
    for group in stack.of_type("aws_autoscaling_group"):
        if "self_managed_node_group" in group.module:
            stack.warnings.append(f"{group.values.address} is a self-managed node group, which is not read")


def _pool(stack: Stack, group: Resource) -> Pool:
    values = group.values.apart()
    prefix = values.text("node_group_name_prefix", quiet=True)
    full_name = values.text("node_group_name", quiet=bool(prefix), computed=True)
    name = prefix.rstrip("-") or full_name or group.label
    types = _instance_types(stack, group, values)
    scaling = values.block("scaling_config")
    count, least, most = (scaling.number(key) for key in ("desired_size", "min_size", "max_size"))
    labels = values.mapping("labels") | {EKS_GROUP: full_name or f"{name}-generated"}
    capacity = values.text("capacity_type", computed=True)
    if not values.withholds("capacity_type"):
        labels[EKS_CAPACITY] = capacity or "ON_DEMAND"
    if values.text("ami_type", quiet=True).startswith("WINDOWS"):
        labels[OS] = "windows"
    if region := values.text("region", quiet=True):
        labels[REGION] = region
    taints = values.taints("taint")
    return Pool(
        name=name,
        origin=stack.origin(group),
        platform="eks",
        machine_type=smallest(types, stack.catalog, name, stack.warnings) if types else None,
        count=count,
        min=least,
        max=most,
        autoscaler=scaled_between(least, most),
        labels=labels,
        taints=taints,
        own_taints=taints,
        zones=_zones(stack, values),
        location=region,
        reserve=reserver("eks", None),
        member_labels={EKS_GROUP: labels[EKS_GROUP]},
        unknown=tuple(values.withheld),
    )


def _instance_types(stack: Stack, group: Resource, values: Values) -> list[str]:
    for block in values.blocks("launch_template", quiet=True):
        if values.texts("instance_types", quiet=True):
            break
        template = stack.target(group, block, ("id", "name"), "aws_launch_template")
        if not template:
            values.withheld.append("instance_types (its launch template is not in this file)")
            return []
        settings = template.values.apart()
        if own := settings.text("instance_type"):
            return [own]
        values.withheld.extend(f"launch template's {entry}" for entry in settings.withheld)
        if settings.withheld:
            return []
    types = values.texts("instance_types", computed=True)
    is_withheld = any(entry.startswith("instance_types") for entry in values.withheld)
    return types if types or is_withheld else [_DEFAULT_TYPE]


def _zones(stack: Stack, values: Values) -> tuple[str, ...]:
    """Empty unless all are known."""
    subnets = (resource.values for resource in stack.resources if resource.type == "aws_subnet")
    zone_of = {subnet.text("id", quiet=True): subnet.text("availability_zone", quiet=True) for subnet in subnets}
    zones = {zone_of.get(subnet, "") for subnet in values.texts("subnet_ids", quiet=True)}
    return () if "" in zones else tuple(sorted(zones))
