"""Delivers a change of a node group as an edit of the user's eksctl file, with the commands that carry it out."""

import shlex
from pathlib import Path

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.delivery.pools.eksctl_edit import NodeGroup, build_changed_group, is_replacement_needed, read_sizes
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.patches import compute_patch, make_append_operation, value_at
from unpend.sources.formats.content import make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents


def build_eksctl_instructions(change: PoolChange) -> PoolInstructions:
    """Returns the edit and its commands or, if the file cannot be edited, says why and what to change."""
    try:
        return _build_edit_instructions(change)
    except InputError as error:
        side_effects = _list_side_effects(change, "the new group")
        return PoolInstructions("manual", f"{error}. {_describe_change(change)}", side_effects=side_effects)


def _build_edit_instructions(change: PoolChange) -> PoolInstructions:
    pool = change.pool
    path = pool.origin.path
    document_index, section, position = pool.origin.address
    if not Path(path).is_file():
        raise InputError("The definition is not in a file that can be edited")
    content = read_input(path)
    cluster_config = value_at(parse_documents(content), (document_index,))
    old_group = value_at(cluster_config, (section, position))
    if not isinstance(old_group, dict) or str(old_group.get("name")) != pool.name:
        raise InputError(f"{content.name} has no node group named {pool.name}")

    new_group = build_changed_group(old_group, change, cluster_config)
    if change.copy_as:
        patch = [make_append_operation(cluster_config, (section,), new_group)]
        where = f"In {content.name}, as a copy of node group {pool.name}:"
    else:
        patch = list(compute_patch(old_group, new_group, (section, position)))
        where = f"In node group {pool.name} of {content.name}:"
    before = Path(path).read_bytes()
    edit = FileEdit(path, before, patch_yaml_text(before, int(document_index), patch, content.name))
    commands = _build_commands(change, cluster_config, old_group, new_group)
    return PoolInstructions("manifest", where, [edit], commands, _list_side_effects(change, new_group["name"]))


def _build_commands(
    change: PoolChange, cluster_config: object, old_group: NodeGroup, new_group: NodeGroup
) -> list[str]:
    pool = change.pool
    cluster_name = value_at(cluster_config, ("metadata", "name")) or "CLUSTER"
    cluster_flags = [f"--cluster={cluster_name}"]
    if pool.location:
        cluster_flags.append(f"--region={pool.location}")
    group_flags = [*cluster_flags, f"--name={pool.name}"]

    create = _format_command(
        "create", "nodegroup", f"--config-file={pool.origin.path}", f"--include={new_group['name']}"
    )
    if change.copy_as:
        return [create]
    if is_replacement_needed(change):
        drain = _format_command("drain", "nodegroup", *group_flags)
        delete = _format_command("delete", "nodegroup", *group_flags)
        return [create, drain, delete]
    commands = []
    if change.added_labels:
        labels = ",".join(f"{key}={value}" for key, value in change.added_labels)
        label_flags = [f"--nodegroup={pool.name}", f"--labels={labels}"]
        commands.append(_format_command("set", "labels", *cluster_flags, *label_flags))
    # With --config-file, a higher maximum would also set an autoscaled group back to its desiredCapacity.
    if size_flags := _build_size_flags(change, old_group, new_group):
        commands.append(_format_command("scale", "nodegroup", *group_flags, *size_flags))
    return commands


def _build_size_flags(change: PoolChange, old_group: NodeGroup, new_group: NodeGroup) -> list[str]:
    old_sizes = read_sizes(old_group)
    new_sizes = read_sizes(new_group)
    flags = []
    if change.count is not None or new_sizes.desired != old_sizes.desired:
        flags.append(f"--nodes={new_sizes.desired}")
    if new_sizes.min != old_sizes.min:
        flags.append(f"--nodes-min={new_sizes.min}")
    if new_sizes.max != old_sizes.max:
        flags.append(f"--nodes-max={new_sizes.max}")
    return flags


def _format_command(*arguments: str) -> str:
    return make_printable(shlex.join(["eksctl", *arguments]))


def _list_side_effects(change: PoolChange, new_name: str) -> list[str]:
    name = change.pool.name
    if change.copy_as:
        return [f"It adds node group {change.copy_as}. The nodes of {name} stay as they are."]
    if is_replacement_needed(change):
        return [
            f"A node group cannot be changed, so {new_name} replaces every machine of {name}, and their pods restart.",
            "Drain only when the new nodes are Ready.",
            f"Pods that select {name} by its name label, and autoscaler flags that name it, need the new name.",
        ]
    return ["No machine is replaced or restarted."]


def _describe_change(change: PoolChange) -> str:
    settings = {"instanceType": change.machine_type, "desiredCapacity": change.count, "maxSize": change.max}
    steps = [
        *(f"set {key} to {value}" for key, value in settings.items() if value is not None),
        *([f"put it in zone {change.zone}"] if change.zone else []),
        *(f"add the label {key}={value}" for key, value in change.added_labels),
        *(f"remove the taint {taint}" for taint in change.dropped_taints),
    ]
    group = f"node group {change.pool.name}"
    if change.copy_as:
        group = f"a copy of {group} under the name {change.copy_as}"
    elif is_replacement_needed(change):
        group = f"a copy of {group} under a new name"
    return f"In {group}: {', '.join(steps) or 'change nothing else'}."
