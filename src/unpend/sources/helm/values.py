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
    values: HelmValues
    # Of its nulls, those that helm would render as they are. These keys must leave the user's values instead.
    deleted_keys: tuple[FieldPath, ...] = ()

    def apply_to(self, below: HelmValues) -> HelmValues:
        result = merge_values(below, self.values)
        for key in self.deleted_keys:
            rest = {name: value for name, value in value_at(result, key[:-1]).items() if name != key[-1]}
            result = with_value_at(result, key[:-1], rest)
        return result


def parse_values(content: InputContent) -> HelmValues:
    documents = parse_documents(content)
    if not all(isinstance(document, dict) for document in documents):
        raise InputError(f"{content.name}: Helm values must be a mapping")
    return merge_values(*documents)


def merge_values(*layers: HelmValues) -> HelmValues:
    """Later layers win. A null stays, since it has still to remove the chart's default."""
    return reduce(_merged, layers, {})


def _merged(below: HelmValues, above: HelmValues) -> HelmValues:
    return below | {
        key: _merged(below[key], value) if isinstance(value, dict) and isinstance(below.get(key), dict) else value
        for key, value in above.items()
    }


def diff_values(before: HelmValues, after: HelmValues) -> HelmValues:
    overlay: HelmValues = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old != new:
            overlay[key] = diff_values(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return overlay


def with_value_at(values: Any, path: FieldPath, value: object) -> Any:  # noqa: ANN401
    """A copy that shares the untouched parts."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(values, list):
        return [with_value_at(item, rest, value) if position == step else item for position, item in enumerate(values)]
    mapping = values if isinstance(values, dict) else {}
    return mapping | {step: with_value_at(mapping.get(step), rest, value)}


def walk_nested(value: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every value inside, each before its own parts."""
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, inner in parts:
        yield (*path, step), inner
        yield from walk_nested(inner, (*path, step))


def list_null_keys(values: HelmValues) -> list[FieldPath]:
    return [key for key, value in list_assignments(values) if value is None]


def to_dotted_key(key: FieldPath) -> str:
    return ".".join(map(str, key))


def list_assignments(overlay: HelmValues) -> list[tuple[FieldPath, Any]]:
    """The overlay's single assignments. A list is one."""
    return [
        (path, value)
        for path, value in walk_nested(overlay)
        if not (isinstance(value, dict) and value) and all(isinstance(step, str) for step in path)
    ]


def build_set_flags(assignments: Iterable[tuple[FieldPath, object]]) -> list[str]:
    flags = []
    for key, value in assignments:
        escaped = ".".join(re.sub(r"[\\.,=\[{]", r"\\\g<0>", str(step)) for step in key)
        flags += ["--set-json", f"{escaped}={json.dumps(value, separators=(',', ':'))}"]
    return flags
