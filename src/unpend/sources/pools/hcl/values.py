"""The values of Terraform expressions: JSON's types, in which any part may be unknown."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from unpend.sources.pools.hcl.syntax import HclPath


@dataclass(frozen=True)
class UnknownValue:
    """Stands for a value that cannot be evaluated. All of them are equal, whatever their cause."""

    cause: str = field(compare=False)


def get_nested_value(value: Any, path: HclPath) -> Any:  # noqa: ANN401
    """Returns the part of a value at a path, or None if there is none. Each part of an unknown value is unknown."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        elif not isinstance(value, UnknownValue):
            return None
    return value


def list_keys(value: object) -> list[str | int]:
    """Lists the keys of a map, or the indexes of a list. Any other value has none."""
    if isinstance(value, dict):
        return list(value)
    if isinstance(value, list):
        return list(range(len(value)))
    return []


def find_unknown_values(value: object) -> Iterator[UnknownValue]:
    """Yields the unknown parts of a value, at any depth."""
    if isinstance(value, UnknownValue):
        yield value
    elif isinstance(value, dict):
        for member in value.values():
            yield from find_unknown_values(member)
    elif isinstance(value, list):
        for member in value:
            yield from find_unknown_values(member)


def to_hcl_literal(value: object) -> str:
    """Writes a string, number or bool as Terraform text."""
    return json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")
