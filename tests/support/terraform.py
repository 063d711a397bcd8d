"""Builds what `terraform show -json` prints for a state or a plan."""

from typing import NamedTuple

NODE_GROUP = "aws_eks_node_group"
MODULE = 'module.eks.module.group["web.1"]'


class Resource(NamedTuple):
    """The parts of a resource, which a plan keeps in different sections."""

    module: str
    instance: dict
    unknown_marks: dict
    written_keys: list


def make_resource(resource_type, values, *, name="this", module="", unknown=None, sensitive=None, written=()):
    instance = {
        "address": ".".join(filter(None, (module, resource_type, name))),
        "mode": "managed",
        "type": resource_type,
        "name": name,
        "values": values,
        "sensitive_values": sensitive or {},
    }
    return Resource(module, instance, unknown or {}, list(written))


def make_state(*resources):
    instances_by_module = {}
    for resource in resources:
        instances_by_module.setdefault(resource.module, []).append(resource.instance)
    root_instances = instances_by_module.pop("", [])
    children = [{"address": address, "resources": instances} for address, instances in instances_by_module.items()]
    root = {"resources": root_instances, "child_modules": [{"address": "module.eks", "child_modules": children}]}
    return {"format_version": "1.0", "values": {"root_module": root}}


def make_plan(*resources):
    root_configuration = {}
    changes = []
    for module, instance, unknown_marks, written_keys in resources:
        changes.append({"address": instance["address"], "change": {"after_unknown": unknown_marks}})
        configuration = root_configuration
        if module:
            for call_name in ("eks", "group"):
                call = configuration.setdefault("module_calls", {}).setdefault(call_name, {})
                configuration = call.setdefault("module", {})
        expressions = {key: {} for key in written_keys}
        configuration.setdefault("resources", []).append(
            {"address": f"{instance['type']}.{instance['name']}", "expressions": expressions}
        )
    return {
        "format_version": "1.2",
        "planned_values": make_state(*resources)["values"],
        "resource_changes": changes,
        "configuration": {"root_module": root_configuration},
    }


WEB_GROUP = {
    "node_group_name": "web",
    "instance_types": ["m5.xlarge", "m5.large", "p3.2xlarge"],
    "capacity_type": "SPOT",
    "scaling_config": [{"desired_size": 2, "min_size": 1, "max_size": 5}],
    "labels": {"tier": "web"},
    "taint": [{"key": "web", "value": None, "effect": "NO_SCHEDULE"}],
    "subnet_ids": ["subnet-1"],
}
EKS_STATE = make_state(
    make_resource("aws_eks_cluster", {"version": "1.33"}),
    make_resource("aws_subnet", {"id": "subnet-1", "availability_zone": "eu-west-1a"}),
    make_resource(NODE_GROUP, WEB_GROUP, module=MODULE),
)
