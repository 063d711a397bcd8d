"""Patches that leave the rest of a list alone, and the same patches in words."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from unpend.delivery.manifests.rebase import find_name_key
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    apply_patch,
    compute_patch,
    make_remove_operation,
    make_set_operation,
    parse_json_pointer,
    to_json_pointer,
    value_at,
)
from unpend.text.english import format_quote


class FieldEdit(NamedTuple):
    """One thing that a patch does, for a person to do."""

    path: FieldPath
    # Such as `spec.nodeSets[name=hot].count`.
    field: str
    # None if it is removed. For a list, the items to add.
    value: object
    # Starts with a verb in lower case.
    instruction: str


def compute_item_patch(before: object, after: object, path: FieldPath = ()) -> Iterator[PatchOperation]:
    """Like `compute_patch`, but it adds and removes single items of a list of mappings."""
    if isinstance(before, dict) and isinstance(after, dict):
        shared = [key for key in after if key in before]
        yield from compute_patch(before | dict.fromkeys(shared), after | dict.fromkeys(shared), path)
        for key in shared:
            yield from compute_item_patch(before[key], after[key], (*path, key))
    elif (
        isinstance(before, list) and isinstance(after, list) and all(isinstance(item, dict) for item in before + after)
    ):
        yield from _compute_list_patch(before, after, path)
    else:
        yield from compute_patch(before, after, path)


def _compute_list_patch(before: list[object], after: list[object], path: FieldPath) -> Iterator[PatchOperation]:
    def identify(item: object, position: int) -> object:
        if key := find_name_key(item):
            return value_at(item, (key,))
        return position if len(before) == len(after) else item

    old_identities = [identify(item, position) for position, item in enumerate(before)]
    added = []
    for position, item in enumerate(after):
        identity = identify(item, position)
        if identity not in old_identities:
            added.append(item)
            continue
        old_position = old_identities.index(identity)
        old_identities[old_position] = None
        yield from compute_item_patch(before[old_position], item, (*path, old_position))
    removed = [position for position, identity in enumerate(old_identities) if identity is not None]
    yield from (make_remove_operation((*path, position)) for position in reversed(removed))
    yield from ({"op": "add", "path": to_json_pointer((*path, "-")), "value": item} for item in added)


def with_field(document: dict[str, Any], path: FieldPath, value: object) -> dict[str, Any]:
    """A copy with the value at the path. None removes what is there."""
    if value is not None:
        return dict(apply_patch(document, [make_set_operation(document, path, value)]))
    if value_at(document, path) is None:
        return document
    return dict(apply_patch(document, [make_remove_operation(path)]))


def list_field_edits(before: object, after: object) -> Iterator[FieldEdit]:
    """Yields what has to be done to one document to get the other."""
    for operation in compute_item_patch(before, after):
        path, value = parse_json_pointer(operation["path"]), operation.get("value")
        if path[-1] == "-":
            yield from _describe_addition(before, path[:-1], [value])
        elif operation["op"] == "add":
            yield from _describe_addition(before, path, value)
        elif operation["op"] == "replace":
            field, old = format_field(before, path), json.dumps(value_at(before, path))
            yield FieldEdit(path, field, value, f"change {field} from {old} to {json.dumps(value)}")
        elif isinstance(value_at(before, path[:-1]), list):
            field = format_field(before, path[:-1])
            yield FieldEdit(path[:-1], field, None, f"remove {json.dumps(value_at(before, path))} from {field}")
        else:
            field = format_field(before, path)
            yield FieldEdit(path, field, None, f"remove {field}")


def _describe_addition(document: object, path: FieldPath, value: object) -> Iterator[FieldEdit]:
    field = format_field(document, path)
    if isinstance(value, dict) and value:
        for key, member in value.items():
            yield from _describe_addition(document, (*path, key), member)
    elif isinstance(value, list):
        yield FieldEdit(path, field, value, f"add {' and '.join(map(json.dumps, value))} to {field}")
    else:
        yield FieldEdit(path, field, value, f"set {field} to {json.dumps(value)}")


def format_field(document: object, path: FieldPath) -> str:
    """Writes a path with dots. An item of a list is told by its name, since its position may not be known."""
    text = ""
    for depth, step in enumerate(path):
        item = value_at(document, path[: depth + 1])
        if isinstance(value_at(document, path[:depth]), list):
            key = find_name_key(item)
            text += f"[{key}={format_quote(str(item[key]))}]" if key else "[]"
        elif re.fullmatch(r"[\w-]+", str(step)):
            text += f".{step}"
        else:
            text += f"[{json.dumps(step)}]"
    return text.removeprefix(".")
