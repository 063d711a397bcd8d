"""Helm values as plain data: maps merge, lists replace, and null removes."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from unpend.errors import InputError
from unpend.model.patches import Path, value_at
from unpend.sources.content import Content
from unpend.sources.documents import documents_of

Values = dict[str, Any]


class Overlay(NamedTuple):
    values: Values
    # Of its nulls, those that helm would render as they are. These keys must leave the user's values instead.
    deleted: tuple[Path, ...] = ()

    def over(self, below: Values) -> Values:
        result = merged(below, self.values)
        for key in self.deleted:
            rest = {name: value for name, value in value_at(result, key[:-1]).items() if name != key[-1]}
            result = with_value(result, key[:-1], rest)
        return result


def parsed(content: Content) -> Values:
    documents = documents_of(content)
    if not all(isinstance(document, dict) for document in documents):
        raise InputError(f"{content.name}: Helm values must be a mapping")
    return merged(*documents)


def merged(*layers: Values) -> Values:
    """Later layers win. A null stays, since it has still to remove the chart's default."""
    return reduce(_merged, layers, {})


def _merged(below: Values, above: Values) -> Values:
    return below | {
        key: _merged(below[key], value) if isinstance(value, dict) and isinstance(below.get(key), dict) else value
        for key, value in above.items()
    }


def overlay_between(before: Values, after: Values) -> Values:
    overlay: Values = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old != new:
            overlay[key] = overlay_between(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return overlay


def with_value(values: Any, path: Path, value: object) -> Any:  # noqa: ANN401
    """A copy that shares the untouched parts."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(values, list):
        return [with_value(item, rest, value) if position == step else item for position, item in enumerate(values)]
    mapping = values if isinstance(values, dict) else {}
    return mapping | {step: with_value(mapping.get(step), rest, value)}


def walk(value: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every value inside, each before its own parts."""
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, inner in parts:
        yield (*path, step), inner
        yield from walk(inner, (*path, step))


def nulls(values: Values) -> list[Path]:
    return [key for key, value in settings(values) if value is None]


def dotted(key: Path) -> str:
    return ".".join(map(str, key))


def settings(overlay: Values) -> list[tuple[Path, Any]]:
    """The overlay's single assignments. A list is one."""
    return [
        (path, value)
        for path, value in walk(overlay)
        if not (isinstance(value, dict) and value) and all(isinstance(step, str) for step in path)
    ]


def set_flags(assignments: Iterable[tuple[Path, object]]) -> list[str]:
    flags = []
    for key, value in assignments:
        escaped = ".".join(re.sub(r"[\\.,=\[{]", r"\\\g<0>", str(step)) for step in key)
        flags += ["--set-json", f"{escaped}={json.dumps(value, separators=(',', ':'))}"]
    return flags
