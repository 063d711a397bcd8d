"""Compares rendered objects with each other and with live ones, which have defaults and may be ordered otherwise."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from unpend.model import quantities
from unpend.model.patches import FieldPath, value_at
from unpend.sources.helm.values import walk_nested, with_value_at

ObjectDocument = dict[str, Any]

_POD_SPECS: tuple[FieldPath, ...] = (("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec"))
_POD_FIELDS = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName")
_CONTAINERS = ("containers", "initContainers")
_AMOUNTS = {"requests", "limits", "hard"}
# Here an empty text is a value like any other.
_LABELS = {"nodeSelector", "matchLabels"}
_DEFAULTS = (("operator", "Equal"), ("type", "RollingUpdate"))


def merge_three_way(before: object, after: object, onto: object) -> Any:  # noqa: ANN401
    """`onto`, changed as `before` was changed into `after`."""
    if before == after:
        return onto
    if isinstance(after, dict):
        old, result = (dict(one) if isinstance(one, dict) else {} for one in (before, onto))
        changed = {
            key: merge_three_way(old.get(key), new, result.get(key))
            for key, new in after.items()
            if old.get(key) != new
        }
        return {key: value for key, value in result.items() if key in after or key not in old} | changed
    old, new, result = map(_by_name, (before, after, onto))
    if old and new and result:
        # What only one side has, such as an injected container, is not carried over.
        unknown = old.keys() - result.keys()
        return [item for name, item in merge_three_way(old, new, result).items() if name not in unknown]
    return after


def undo_random_changes(new: ObjectDocument, base: ObjectDocument, again: ObjectDocument) -> ObjectDocument:
    """Without what differs on every rendering, such as the checksum of a password that a real upgrade looks up."""
    for path, value in walk_nested(base):
        if isinstance(value, str) and value not in (value_at(again, path), now := value_at(new, path)) and now:
            new = with_value_at(new, path, value)
    return new


def flatten_for_comparison(value: object, path: FieldPath = ()) -> dict[FieldPath, object]:
    """What a value says, whatever the order of its lists and the spelling of its amounts. Empty says nothing."""
    if parts := value if isinstance(value, dict) else _by_name(value):
        return {
            at: fact for step, part in parts.items() for at, fact in flatten_for_comparison(part, (*path, step)).items()
        }
    if isinstance(value, list):
        return {
            (*path, "-", json.dumps(sorted(map(str, flatten_for_comparison(item).items())))): True for item in value
        }
    if value == "" and _LABELS.intersection(path[-2:-1]):
        return {path: value}
    if value in (None, "", {}) or (*path[-1:], value) in _DEFAULTS:
        return {}
    if _AMOUNTS.intersection(path[-2:-1]):
        with suppress(ValueError):
            return {path: int(quantities.parse_quantity(str(value)))}
    return {path: value}


def find_differing_paths(one: object, other: object) -> set[FieldPath]:
    first, second = flatten_for_comparison(one), flatten_for_comparison(other)
    return {path for path in first | second if first.get(path) != second.get(path)}


def truncate_to_field(path: FieldPath) -> FieldPath:
    """The path cut after the field of a spec or a container that it lies in, such as `tolerations` or `resources`."""
    start = max((position + 1 for position, step in enumerate(path) if step == "spec"), default=0)
    return path[: start + (3 if path[start:] and path[start] in _CONTAINERS else 1)]


def translate_path(path: FieldPath, source: object, target: object) -> FieldPath:
    """The same place in another document, whose containers may be in another order."""
    moved: FieldPath = ()
    for position, step in enumerate(path):
        names = list(_by_name(value_at(target, moved))) if isinstance(step, int) else []
        name = _name(value_at(source, path[: position + 1]))
        moved += (names.index(name) if name in names else step,)
    return moved


def find_drifted_fields(rendered: ObjectDocument, live: ObjectDocument) -> Iterator[tuple[FieldPath, object]]:
    """The places in the live object that bear on scheduling, where the chart renders something else."""
    if value_at(rendered, ("spec", "replicas")) not in (None, live.get("spec", {}).get("replicas", 1)):
        yield ("spec", "replicas"), rendered["spec"]["replicas"]
    for spec in _POD_SPECS:
        paths: list[FieldPath] = [(*spec, field) for field in _POD_FIELDS]
        for group in _CONTAINERS:
            shared = _by_name(value_at(live, (*spec, group)))
            for position, name in enumerate(_by_name(value_at(rendered, (*spec, group)))):
                paths += [(*spec, group, position, field) for field in ("image", "resources") if name in shared]
        for path in paths:
            value, there = value_at(rendered, path), translate_path(path, rendered, live)
            if not flatten_for_comparison(value).items() <= flatten_for_comparison(value_at(live, there)).items():
                yield there, value


def _by_name(items: object) -> dict[str, Any]:
    """Empty unless it is a list in which each item has a name of its own."""
    named = {name: item for item in items if (name := _name(item))} if isinstance(items, list) else {}
    return named if isinstance(items, list) and len(named) == len(items) else {}


def _name(item: object) -> str:
    return str(value_at(item, ("name",)) or value_at(item, ("metadata", "name")) or "")
