"""The paths with which a profile names fields: `spec.nodeSets[].podTemplate`, `containers[app].resources`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from unpend.model.patches import FieldPath, value_at

_STEP = re.compile(r'\["(?P<quoted>[^"]+)"\]|\[(?P<item>[\w.-]*)\]|(?P<key>[\w-]+)')


class ListItem(NamedTuple):
    """A step into a list: to the item of this name or, without a name, to any."""

    name: str


FieldPattern = tuple[str | ListItem, ...]


@cache
def parse_field_pattern(text: str) -> FieldPattern:
    """Splits a path that a profile has been checked to hold. A key with dots in it is written `["a.b/c"]`."""
    return tuple(step["quoted"] or step["key"] or ListItem(step["item"]) for step in _STEP.finditer(text))


def expand_field_pattern(document: object, pattern: FieldPattern, start: FieldPath = ()) -> Iterator[FieldPath]:
    """Yields each path that the pattern means. The list items on it must exist, but the mappings need not."""
    if not pattern:
        yield start
        return
    step, rest = pattern[0], pattern[1:]
    if isinstance(step, str):
        yield from expand_field_pattern(document, rest, (*start, step))
        return
    items = value_at(document, start)
    for position, item in enumerate(items if isinstance(items, list) else ()):
        if step.name in ("", value_at(item, ("name",))):
            yield from expand_field_pattern(document, rest, (*start, position))
