"""Learns where values end up, by setting many at once to markers and looking for them in the rendered object.

Each key of a batch gets a number. A number is marked by that number, and a string by `unpend` and the number. A
mapping or a list keeps what it has, and gets one more entry that holds the marker.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from unpend.delivery.helm.documents import translate_path
from unpend.model.patches import FieldPath, value_at
from unpend.sources.helm.manifests import RenderedObjectKey, RenderedObjects
from unpend.sources.helm.program import HelmError
from unpend.sources.helm.renderer import ChartRenderer
from unpend.sources.helm.values import HelmValues, diff_values, walk_nested, with_value_at

MAX_MARKER_RENDERS = 16
# Helm prints a number of seven digits with an exponent.
_FIRST_NUMBER = 730_000
# The first form is how Go prints a marked mapping or list item where the template expects a string.
_MARKER = re.compile(r"map\[(?:key|unpend73\d{4}):unpend(73\d{4})\]|(?:unpend)?(?<!\d)(73\d{4})(?!\d)")
_FAILED_EXPRESSION = re.compile(r"at <(.*?)>:")
_VALUE_TYPES = (dict, list, str)


class ValueUse(NamedTuple):
    """One place in an object that a value reaches."""

    key: FieldPath
    field_path: FieldPath
    # A regular expression for the field's text, whose group is the part that comes from the value.
    pattern: str
    # How many other objects it reaches.
    other_object_count: int


def find_value_uses(
    renderer: ChartRenderer, target: RenderedObjectKey, keys: Sequence[FieldPath], likeliest_type: type
) -> list[ValueUse]:
    """Finds where in the target these keys end up. A batch that breaks the chart is split.

    A key that has no value is marked as `likeliest_type` first, and then as each of the other types.
    """
    markable = [key for key in keys if _can_mark(renderer, target, key)]
    if not markable:
        return []
    batches = deque([(markable, sorted(_VALUE_TYPES, key=lambda value_type: value_type is not likeliest_type))])
    uses: list[ValueUse] = []
    for _ in range(MAX_MARKER_RENDERS):
        if not batches:
            break
        batch, types = batches.popleft()
        rendering, stderr = _render_with_markers(renderer, batch, types[0])
        if target in rendering:
            uses += _locate_markers(renderer, rendering, target, batch)
        elif len(batch) > 1:
            others, suspects = _split_batch(batch, stderr)
            batches.appendleft((others, types))
            batches.append((suspects, types))
        elif len(types) > 1 and value_at(renderer.computed_values, batch[0]) is None:
            batches.append((batch, types[1:]))
    return uses


def _can_mark(renderer: ChartRenderer, target: RenderedObjectKey, key: FieldPath) -> bool:
    """A boolean cannot hold a marker, and a marker in the object's name or kind would hide the object."""
    value = value_at(renderer.computed_values, key)
    if isinstance(value, bool) or str(key[-1]).lower().endswith(("nameoverride", "namespaceoverride")):
        return False
    if isinstance(value, str) and value:
        return value not in target.name and value.lower() != target.kind.lower()
    return True


def _render_with_markers(
    renderer: ChartRenderer, batch: Sequence[FieldPath], absent_type: type
) -> tuple[RenderedObjects, str]:
    """Returns the rendering, or else no objects and helm's error."""
    try:
        return renderer.render(
            _build_marking_overlay(renderer.computed_values, batch, absent_type), ignore_schema=True
        ), ""
    except HelmError as error:
        return {}, error.stderr


def _build_marking_overlay(values: HelmValues, batch: Sequence[FieldPath], absent_type: type) -> HelmValues:
    marked = values
    # Inner keys first, so that a parent is marked as the mapping that they make it.
    for number, key in sorted(enumerate(batch, _FIRST_NUMBER), key=lambda numbered: -len(numbered[1])):
        value = value_at(marked, key)
        marked = with_value_at(marked, key, _mark_value(absent_type() if value is None else value, number))
    return diff_values(values, marked)


def _mark_value(value: object, number: int) -> object:
    marker = f"unpend{number}"
    if isinstance(value, dict):
        return value | {marker: marker}
    if isinstance(value, list):
        return [*value, {"key": marker}]
    return marker if isinstance(value, str) else number


def _split_batch(batch: Sequence[FieldPath], stderr: str) -> tuple[list[FieldPath], list[FieldPath]]:
    """Splits off the keys that probably broke the chart, or else half of them.

    Helm's error often names the marker, or the expression that could not take it.
    """
    numbers = {int(match[1] or match[2]) for match in _MARKER.finditer(stderr)}
    expressions = _FAILED_EXPRESSION.findall(stderr)
    last_words = re.findall(r"\.(\w+)", expressions[-1])[-2:] if expressions else []
    named_by_marker = [key for number, key in enumerate(batch, _FIRST_NUMBER) if number in numbers]
    named_by_expression = [key for key in batch if key[-1] in last_words]
    for suspects in (named_by_marker, named_by_expression):
        if 0 < len(suspects) < len(batch):
            return [key for key in batch if key not in suspects], suspects
    middle = len(batch) // 2
    return list(batch[:middle]), list(batch[middle:])


def _locate_markers(
    renderer: ChartRenderer, rendering: RenderedObjects, target: RenderedObjectKey, batch: Sequence[FieldPath]
) -> Iterator[ValueUse]:
    other_objects = [msgspec.json.encode(document).decode() for key, document in rendering.items() if key != target]
    document = rendering[target]
    for path, value in walk_nested(document):
        if isinstance(value, (dict, list)):
            continue
        for match in _MARKER.finditer(str(value)):
            number = match[1] or match[2]
            position = int(number) - _FIRST_NUMBER
            if position >= len(batch):
                continue
            key = batch[position]
            field_path = _find_marked_field(path, value_at(renderer.computed_values, key), number)
            yield ValueUse(
                key,
                translate_path(field_path, document, renderer.baseline[target]),
                _build_pattern(match),
                other_object_count=sum(number in text for text in other_objects),
            )


def _build_pattern(marker: re.Match[str]) -> str:
    """A pattern for the text around a marker, with a group for that marker and a wildcard for any other."""
    before, after = marker.string[: marker.start()], marker.string[marker.end() :]
    parts = (re.escape(_MARKER.sub("\0", text)).replace("\0", ".*") for text in (before, after))
    return "(.*)".join(parts)


def _find_marked_field(marker_path: FieldPath, unmarked_value: object, number: str) -> FieldPath:
    """Goes up from where a marker is to the mapping or list that it was put in."""
    if marker_path[-1] == f"unpend{number}":
        return marker_path[:-1]
    if isinstance(unmarked_value, list) or (unmarked_value is None and marker_path[-1] == "key"):
        last_index = max((depth for depth, step in enumerate(marker_path) if isinstance(step, int)), default=None)
        return marker_path[:last_index]
    return marker_path
