"""Works out what a node group of an eksctl ClusterConfig looks like after a change."""

import copy
import re
from typing import Any

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import PoolChange
from unpend.errors import InputError
from unpend.model.objects.nodes import Taint
from unpend.model.patches import value_at
from unpend.sources.pools.eksctl import (
    MANAGED_NODE_GROUPS,
    SELF_MANAGED_NODE_GROUPS,
    NodeGroupSizes,
    fill_in_default_sizes,
)

# A node group as it is written in the user's file.
NodeGroup = dict[str, Any]

_VERSIONED_NAME = re.compile(r"(?P<stem>.+)-v(?P<version>[0-9]+)")


def is_replacement_needed(change: PoolChange) -> bool:
    """Tells whether a change takes a new group. Only a size, and a managed group's labels, can be changed in place."""
    if change.machine_type or change.dropped_taints:
        return True
    is_managed = change.pool.origin.address[1] == MANAGED_NODE_GROUPS
    return bool(change.added_labels) and not is_managed


def build_changed_group(old_group: NodeGroup, change: PoolChange, cluster_config: dict[str, Any]) -> NodeGroup:
    """Returns the group after the change, with a new name if it is a copy or a replacement.

    Raises InputError, with a sentence for the user, if the file cannot express the change.
    """
    group = copy.deepcopy(old_group)
    if change.machine_type:
        _set_instance_type(group, change.machine_type)
    if change.added_labels:
        group["labels"] = (group.get("labels") or {}) | dict(change.added_labels)
    if change.dropped_taints:
        _drop_taints(group, change.dropped_taints)
    if change.zone:
        if group.get("subnets"):
            raise InputError(f"The group names its subnets, and the copy needs one in {change.zone} instead")
        group["availabilityZones"] = [change.zone]
    _set_sizes(group, change)
    if change.copy_as:
        group["name"] = change.copy_as
    elif is_replacement_needed(change):
        group["name"] = _choose_replacement_name(change.pool.name, cluster_config)
    return group


def read_sizes(group: NodeGroup) -> NodeGroupSizes:
    """Returns a group's sizes, with eksctl's defaults for those that it leaves out."""
    written_sizes = [group.get(key) for key in ("desiredCapacity", "minSize", "maxSize")]
    return fill_in_default_sizes(*(None if size is None else int(size) for size in written_sizes))


def _choose_replacement_name(name: str, cluster_config: dict[str, Any]) -> str:
    """Returns the next name in the row web, web-v2, web-v3 that no group has."""
    taken_names = set()
    for section in (SELF_MANAGED_NODE_GROUPS, MANAGED_NODE_GROUPS):
        taken_names |= {value_at(group, ("name",)) for group in cluster_config.get(section) or ()}
    stem = name
    version = 2
    if match := _VERSIONED_NAME.fullmatch(name):
        stem = match["stem"]
        version = int(match["version"]) + 1
    while f"{stem}-v{version}" in taken_names:
        version += 1
    return f"{stem}-v{version}"


def _set_instance_type(group: NodeGroup, type_name: str) -> None:
    type_names = value_at(group, ("instancesDistribution", "instanceTypes")) or group.get("instanceTypes")
    if type_names:
        # Spot groups want a choice, so the types that are large enough stay.
        type_names[:] = _select_types_at_least_as_large(type_names, type_name)
        if type_name not in type_names:
            type_names.insert(0, type_name)
    elif group.get("launchTemplate"):
        raise InputError("The instance type is set in a launch template, which needs a new version")
    else:
        group["instanceType"] = type_name
        group.pop("instanceSelector", None)


def _select_types_at_least_as_large(type_names: list[str | None], smallest_name: str) -> list[str]:
    catalog = MachineCatalog()
    smallest = catalog.find(smallest_name)
    if not smallest:
        return []
    machines = [catalog.find(name) for name in type_names if name]
    return [
        machine.name
        for machine in machines
        if machine and machine.cpu >= smallest.cpu and machine.memory >= smallest.memory
    ]


def _drop_taints(group: NodeGroup, dropped_taints: tuple[Taint, ...]) -> None:
    dropped = {(taint.key, taint.effect) for taint in dropped_taints}
    taints = group.get("taints") or []
    if isinstance(taints, dict):
        # This form maps each key to "value:effect".
        group["taints"] = {key: text for key, text in taints.items() if (key, str(text).split(":")[-1]) not in dropped}
    else:
        group["taints"] = [
            taint for taint in taints if taint and (taint.get("key"), taint.get("effect")) not in dropped
        ]
    if len(taints) - len(group["taints"]) < len(dropped):
        raise InputError("The taint was not found in the definition")
    if not group["taints"]:
        del group["taints"]


def _set_sizes(group: NodeGroup, change: PoolChange) -> None:
    """Sets the count and the maximum, and moves the bounds that are written as far as the count needs."""
    old_sizes = read_sizes(group)
    if change.max is not None:
        group["maxSize"] = change.max
    if change.count is None:
        return
    group["desiredCapacity"] = change.count
    if group.get("maxSize") is not None:
        group["maxSize"] = max(group["maxSize"], change.count)
    stays_fixed_size = old_sizes.min == old_sizes.max and change.max in (None, change.count)
    if group.get("minSize") is not None and (stays_fixed_size or change.count < old_sizes.min):
        group["minSize"] = change.count
