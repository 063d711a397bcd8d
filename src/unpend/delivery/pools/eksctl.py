"""A change of a node group as an edit of the user's eksctl file, with the commands that carry it out."""

import copy
import itertools
import pathlib
import re
import shlex
from typing import Any

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.objects.nodes import Taint
from unpend.model.patches import compute_patch, make_append_operation, value_at
from unpend.sources.formats.content import make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.pools.eksctl import MANAGED_NODE_GROUPS, fill_in_default_sizes

_Group = dict[str, Any]
_SIZE_FLAGS = {"desiredCapacity": "--nodes", "minSize": "--nodes-min", "maxSize": "--nodes-max"}


def build_eksctl_instructions(change: PoolChange) -> PoolInstructions:
    try:
        return _as_edit(change)
    except InputError as error:
        return PoolInstructions(
            "manual", f"{error}. {_in_words(change)}", side_effects=_effects(change, "the new group")
        )


def _as_edit(change: PoolChange) -> PoolInstructions:
    pool, path = change.pool, change.pool.origin.path
    index, section, position = pool.origin.address
    if not pathlib.Path(path).is_file():
        raise InputError("The definition is not in a file that can be edited")
    content = read_input(path)
    document = value_at(parse_documents(content), (index,))
    old = value_at(document, (section, position))
    if not isinstance(old, dict) or str(old.get("name")) != pool.name:
        raise InputError(f"{content.name} has no node group named {pool.name}")
    new = _changed(old, change)
    if change.copy_as or _replaces(change):
        new["name"] = change.copy_as or _next_name(pool.name, document)
    patch = (
        [make_append_operation(document, (section,), new)]
        if change.copy_as
        else [*compute_patch(old, new, (section, position))]
    )
    before = pathlib.Path(path).read_bytes()
    edit = FileEdit(path, before, patch_yaml_text(before, int(index), patch, content.name))
    commands = [make_printable(shlex.join(["eksctl", *words])) for words in _commands(change, document, old, new)]
    where = f"In node group {pool.name} of {content.name}:"
    if change.copy_as:
        where = f"In {content.name}, as a copy of node group {pool.name}:"
    return PoolInstructions("manifest", where, [edit], commands, _effects(change, new["name"]))


def _replaces(change: PoolChange) -> bool:
    """Only a group's size, and a managed group's labels, can be changed in place."""
    fixed_labels = change.pool.origin.address[1] != MANAGED_NODE_GROUPS
    return bool(change.machine_type or change.dropped_taints or (change.added_labels and fixed_labels))


def _next_name(name: str, document: dict[str, Any]) -> str:
    groups = (group for section in ("nodeGroups", MANAGED_NODE_GROUPS) for group in document.get(section) or ())
    taken = {value_at(group, ("name",)) for group in groups}
    stem, _, number = name.rpartition("-v") if re.search(r".-v[0-9]+$", name) else (name, "", "1")
    return next(new for step in itertools.count(int(number) + 1) if (new := f"{stem}-v{step}") not in taken)


def _changed(old: _Group, change: PoolChange) -> _Group:
    new = copy.deepcopy(old)
    if change.machine_type:
        _set_type(new, change.machine_type)
    if change.added_labels:
        new["labels"] = (old.get("labels") or {}) | dict(change.added_labels)
    if change.dropped_taints:
        _drop_taints(new, change.dropped_taints)
    _, least, most = _sizes(old)
    if change.max is not None:
        new["maxSize"] = change.max
    if change.count is not None:
        new["desiredCapacity"] = change.count
        if new.get("maxSize") is not None:
            new["maxSize"] = max(new["maxSize"], change.count)
        stays_fixed = least == most and change.max in (None, change.count)
        if old.get("minSize") is not None and (stays_fixed or change.count < least):
            new["minSize"] = change.count
    return new


def _set_type(group: _Group, name: str) -> None:
    mixed = value_at(group, ("instancesDistribution", "instanceTypes"))
    if types := mixed or group.get("instanceTypes"):
        # Spot groups want a choice, so the types that are large enough stay.
        catalog = MachineCatalog()
        wanted = catalog.find(name)
        kept = [
            one.name
            for one in map(catalog.find, filter(None, types))
            if one and wanted and one.cpu >= wanted.cpu and one.memory >= wanted.memory
        ]
        types[:] = kept if name in kept else [name, *kept]
    elif group.get("launchTemplate"):
        raise InputError("The instance type is set in a launch template, which needs a new version")
    else:
        group["instanceType"] = name
        group.pop("instanceSelector", None)


def _drop_taints(group: _Group, dropped: tuple[Taint, ...]) -> None:
    gone, taints = {(taint.key, taint.effect) for taint in dropped}, group.get("taints") or []
    if isinstance(taints, dict):
        group["taints"] = {key: text for key, text in taints.items() if (key, str(text).split(":")[-1]) not in gone}
    else:
        group["taints"] = [one for one in taints if one and (one.get("key"), one.get("effect")) not in gone]
    if len(taints) - len(group["taints"]) < len(gone):
        raise InputError("The taint was not found in the definition")
    if not group["taints"]:
        del group["taints"]


def _sizes(group: _Group) -> tuple[int, int, int]:
    desired, least, most = (None if group.get(key) is None else int(group[key]) for key in _SIZE_FLAGS)
    return fill_in_default_sizes(desired, least, most)


def _commands(change: PoolChange, document: object, old: _Group, new: _Group) -> list[list[str]]:
    pool = change.pool
    cluster = [f"--cluster={value_at(document, ('metadata', 'name')) or 'CLUSTER'}"]
    cluster += [f"--region={pool.location}"] if pool.location else []
    create = ["create", "nodegroup", f"--config-file={pool.origin.path}", f"--include={new['name']}"]
    if change.copy_as:
        return [create]
    if _replaces(change):
        return [create, *([verb, "nodegroup", *cluster, f"--name={pool.name}"] for verb in ("drain", "delete"))]
    commands = []
    if labels := ",".join(map("=".join, change.added_labels)):
        commands.append(["set", "labels", *cluster, f"--nodegroup={pool.name}", f"--labels={labels}"])
    # With --config-file, a higher maximum would also set an autoscaled group back to its desiredCapacity.
    moves = zip(_SIZE_FLAGS.values(), _sizes(old), _sizes(new), strict=True)
    flags = [
        f"{flag}={after}"
        for flag, before, after in moves
        if before != after or (flag == "--nodes" and change.count is not None)
    ]
    return [*commands, ["scale", "nodegroup", *cluster, f"--name={pool.name}", *flags]] if flags else commands


def _effects(change: PoolChange, new_name: str) -> list[str]:
    name = change.pool.name
    if change.copy_as:
        return [f"It adds node group {change.copy_as}. The nodes of {name} stay as they are."]
    if _replaces(change):
        return [
            f"A node group cannot be changed, so {new_name} replaces every machine of {name}, and their pods restart.",
            "Drain only when the new nodes are Ready.",
            f"Pods that select {name} by its name label, and autoscaler flags that name it, need the new name.",
        ]
    return ["No machine is replaced or restarted."]


def _in_words(change: PoolChange) -> str:
    settings = {"instanceType": change.machine_type, "desiredCapacity": change.count, "maxSize": change.max}
    steps = [
        *(f"set {key} to {value}" for key, value in settings.items() if value is not None),
        *(f"add the label {key}={value}" for key, value in change.added_labels),
        *(f"remove the taint {taint}" for taint in change.dropped_taints),
    ]
    group = f"node group {change.pool.name}"
    if change.copy_as or _replaces(change):
        group = f"a copy of {group} under {f'the name {change.copy_as}' if change.copy_as else 'a new name'}"
    return f"In {group}: {', '.join(steps) or 'change nothing else'}."
