"""Compares objects by what they mean, whatever the order of their lists and the spelling of their amounts."""

import json
from contextlib import suppress
from typing import Any

from unpend.model.patches import FieldPath, value_at
from unpend.model.quantities import parse_quantity

ObjectDocument = dict[str, Any]

_QUANTITY_MAPS = {"requests", "limits", "hard"}
# In these, an empty string is a value like any other.
_LABEL_MAPS = {"nodeSelector", "matchLabels"}
# The server fills in the first two. The others it drops, and charts often write them out.
_SERVER_DEFAULTS = (
    ("operator", "Equal"),
    ("type", "RollingUpdate"),
    *((field, 0) for field in ("initialDelaySeconds", "hostPort", "minReadySeconds")),
    *((field, False) for field in ("hostIPC", "hostNetwork", "hostPID", "readOnly", "stdin", "stdinOnce", "tty")),
)


def find_differing_paths(first: object, second: object) -> set[FieldPath]:
    """The paths, as `flatten_for_comparison` spells them, at which two values differ."""
    first_leaves, second_leaves = flatten_for_comparison(first), flatten_for_comparison(second)
    return {path for path in first_leaves | second_leaves if first_leaves.get(path) != second_leaves.get(path)}


def flatten_for_comparison(value: object, path: FieldPath = ()) -> dict[FieldPath, object]:
    """Gives each leaf of a value by its path, and leaves out what is empty or a default.

    An item of a list stands under its name. One that has no name stands under "-" and its whole content.
    """
    parts = value if isinstance(value, dict) else index_by_name(value)
    if parts:
        leaves: dict[FieldPath, object] = {}
        for step, part in parts.items():
            leaves |= flatten_for_comparison(part, (*path, step))
        return leaves
    if isinstance(value, list):
        return {(*path, "-", _to_canonical_text(item)): True for item in value}
    parent = path[-2] if len(path) > 1 else None
    if value == "" and parent in _LABEL_MAPS:
        return {path: value}
    if value in (None, "", {}) or (*path[-1:], value) in _SERVER_DEFAULTS:
        return {}
    if parent in _QUANTITY_MAPS:
        with suppress(ValueError):
            return {path: int(parse_quantity(str(value)))}
    return {path: value}


def _to_canonical_text(value: object) -> str:
    return json.dumps(sorted(map(str, flatten_for_comparison(value).items())))


def index_by_name(items: object) -> dict[str, Any]:
    """The items of a list by their names. Empty unless it is a list in which each item has a name of its own."""
    if not isinstance(items, list):
        return {}
    by_name = {name: item for item in items if (name := get_item_name(item))}
    return by_name if len(by_name) == len(items) else {}


def get_item_name(item: object) -> str:
    """The name of a container, a claim template or the like. Empty if it has none."""
    return str(value_at(item, ("name",)) or value_at(item, ("metadata", "name")) or "")
