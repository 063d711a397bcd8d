"""Helm values as plain data: maps merge, lists replace, and null removes."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from unpend.errors import InputError
from unpend.model.patches import FieldPath, value_at
from unpend.sources.formats.content import InputContent
from unpend.sources.formats.json_or_yaml import parse_documents

HelmValues = dict[str, Any]


class ValuesOverlay(NamedTuple):
    """A change of the user's values."""

    values: HelmValues
    # Of its nulls, those that helm would render as they are. These keys must leave the user's values instead.
    deleted_keys: tuple[FieldPath, ...] = ()

    def apply_to(self, below: HelmValues) -> HelmValues:
        result = merge_values(below, self.values)
        for key in self.deleted_keys:
            siblings = {name: value for name, value in value_at(result, key[:-1]).items() if name != key[-1]}
            result = with_value_at(result, key[:-1], siblings)
        return result

    def find_deleted_key_in(self, values: HelmValues) -> str | None:
        """The first key, dotted, that the overlay must delete and that these values set."""
        return next((to_dotted_key(key) for key in self.deleted_keys if value_at(values, key) is not None), None)


def parse_values(content: InputContent) -> HelmValues:
    """Parses a values file. Its documents are merged."""
    documents = parse_documents(content)
    if not all(isinstance(document, dict) for document in documents):
        raise InputError(f"{content.name}: Helm values must be a mapping")
    return merge_values(*documents)


def merge_values(*layers: HelmValues) -> HelmValues:
    """Merges values so that later layers win. A null stays, since it has still to remove the chart's default."""
    return reduce(_merge_layer, layers, {})


def _merge_layer(below: HelmValues, above: HelmValues) -> HelmValues:
    merged = below | above
    for key, value in above.items():
        if isinstance(value, dict) and isinstance(below.get(key), dict):
            merged[key] = _merge_layer(below[key], value)
    return merged


def diff_values(before: HelmValues, after: HelmValues) -> HelmValues:
    """The smallest layer that turns `before` into `after`."""
    overlay: HelmValues = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old != new:
            overlay[key] = diff_values(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return overlay


def with_value_at(values: Any, path: FieldPath, value: object) -> Any:  # noqa: ANN401
    """A copy with one value set, and with the mappings that lead to it. It shares the untouched parts."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(values, list):
        return [with_value_at(item, rest, value) if position == step else item for position, item in enumerate(values)]
    mapping = values if isinstance(values, dict) else {}
    return mapping | {step: with_value_at(mapping.get(step), rest, value)}


def walk_nested(value: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Yields every value inside with its path, each before its own parts."""
    if not isinstance(value, (dict, list)):
        return
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    for step, part in parts:
        yield (*path, step), part
        yield from walk_nested(part, (*path, step))


def list_assignments(overlay: HelmValues) -> list[tuple[FieldPath, Any]]:
    """Splits an overlay into single keys and their values. A list is assigned as a whole."""
    assignments = []
    for path, value in walk_nested(overlay):
        has_inner_keys = isinstance(value, dict) and value
        if not has_inner_keys and all(isinstance(step, str) for step in path):
            assignments.append((path, value))
    return assignments


def list_null_keys(values: HelmValues) -> list[FieldPath]:
    return [key for key, value in list_assignments(values) if value is None]


def to_dotted_key(key: FieldPath) -> str:
    return ".".join(map(str, key))


def build_set_flags(assignments: Iterable[tuple[FieldPath, object]]) -> list[str]:
    """The --set-json flags that make these assignments."""
    flags = []
    for key, value in assignments:
        escaped = ".".join(re.sub(r"[\\.,=\[{]", r"\\\g<0>", str(step)) for step in key)
        flags += ["--set-json", f"{escaped}={json.dumps(value, separators=(',', ':'))}"]
    return flags
