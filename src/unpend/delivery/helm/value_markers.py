"""Learns where values end up, by setting many at once to markers and looking for them in the rendered object."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from unpend.model.patches import FieldPath, value_at
from unpend.sources.helm.comparison import translate_path
from unpend.sources.helm.program import HelmError
from unpend.sources.helm.renderer import ChartRenderer, RenderedObjectKey, RenderedObjects
from unpend.sources.helm.values import HelmValues, diff_values, walk_nested, with_value_at

MAX_MARKER_RENDERS = 16
# Helm prints a number of seven digits with an exponent.
_FIRST_NUMBER = 730_000
_MARKER = re.compile(r"map\[(?:key|unpend73\d{4}):unpend(73\d{4})\]|(?:unpend)?(?<!\d)(73\d{4})(?!\d)")
_BLAMED = re.compile(r"at <(.*?)>:")
_SHAPES = (dict, list, str)


class ValueUse(NamedTuple):
    key: FieldPath
    # Where it lands in the object.
    field_path: FieldPath
    # For a value that is part of a text: an expression whose group is that part.
    pattern: str
    # How many other objects it reaches.
    other_object_count: int


def find_value_uses(
    renderer: ChartRenderer, target: RenderedObjectKey, keys: Sequence[FieldPath], shape: type
) -> list[ValueUse]:
    """A key that has no value is tried in this shape first. A batch that breaks the chart is split."""
    usable = [key for key in keys if _can_mark(renderer, target, key)]
    shapes = sorted(_SHAPES, key=lambda one: one is not shape)
    batches = deque([(usable, shapes)] if usable else [])
    found: list[ValueUse] = []
    for _ in range(MAX_MARKER_RENDERS):
        if not batches:
            break
        batch, shapes = batches.popleft()
        try:
            rendering, said = (
                renderer.render(_marked(renderer.computed_values, batch, shapes[0]), ignore_schema=True),
                "",
            )
        except HelmError as error:
            rendering, said = {}, error.stderr
        if target in rendering:
            found += _found(renderer, rendering, target, batch)
        elif len(batch) > 1:
            innocent, suspect = _split(batch, said)
            batches.appendleft((innocent, shapes))
            batches.append((suspect, shapes))
        elif shapes[1:] and value_at(renderer.computed_values, batch[0]) is None:
            batches.append((batch, shapes[1:]))
    return found


def _can_mark(renderer: ChartRenderer, target: RenderedObjectKey, key: FieldPath) -> bool:
    """A switch cannot hold a marker, and one in the object's name would hide the object."""
    value = value_at(renderer.computed_values, key)
    names_it = isinstance(value, str) and value and (value in target.name or value.lower() == target.kind.lower())
    renames = str(key[-1]).lower().endswith(("nameoverride", "namespaceoverride"))
    return not (isinstance(value, bool) or names_it or renames)


def _marked(values: HelmValues, batch: Sequence[FieldPath], shape: type) -> HelmValues:
    marked = values
    # Inner keys first, so that a parent is marked as the mapping that they make it.
    for number, key in sorted(enumerate(batch, _FIRST_NUMBER), key=lambda pair: -len(pair[1])):
        value, marker = value_at(marked, key), f"unpend{number}"
        match shape() if value is None else value:
            case dict(present):
                marked = with_value_at(marked, key, present | {marker: marker})
            case list(present):
                marked = with_value_at(marked, key, [*present, {"key": marker}])
            case other:
                marked = with_value_at(marked, key, marker if isinstance(other, str) else number)
    return diff_values(values, marked)


def _split(batch: Sequence[FieldPath], said: str) -> tuple[list[FieldPath], list[FieldPath]]:
    """Helm's error often names the marker, or the expression that could not take it."""
    numbers = {int(inner or plain) for inner, plain in _MARKER.findall(said)}
    words = {word for expression in _BLAMED.findall(said)[-1:] for word in re.findall(r"\.(\w+)", expression)[-2:]}
    for suspect in (
        [key for number, key in enumerate(batch, _FIRST_NUMBER) if number in numbers],
        [key for key in batch if key[-1] in words],
    ):
        if 0 < len(suspect) < len(batch):
            return [key for key in batch if key not in suspect], suspect
    return list(batch[: len(batch) // 2]), list(batch[len(batch) // 2 :])


def _found(
    renderer: ChartRenderer, rendering: RenderedObjects, target: RenderedObjectKey, batch: Sequence[FieldPath]
) -> Iterator[ValueUse]:
    others = [msgspec.json.encode(one).decode() for identity, one in rendering.items() if identity != target]
    document = rendering[target]
    for path, value in walk_nested(document):
        for marker in () if isinstance(value, (dict, list)) else _MARKER.finditer(text := str(value)):
            number = marker[1] or marker[2]
            if int(number) - _FIRST_NUMBER >= len(batch):
                continue
            key = batch[int(number) - _FIRST_NUMBER]
            place = _place(path, value_at(renderer.computed_values, key), number)
            around = (_MARKER.sub("\0", part) for part in (text[: marker.start()], text[marker.end() :]))
            pattern = "(.*)".join(re.escape(part).replace("\0", ".*") for part in around)
            shared = sum(number in other for other in others)
            yield ValueUse(key, translate_path(place, document, renderer.baseline[target]), pattern, shared)


def _place(path: FieldPath, present: object, number: str) -> FieldPath:
    """From where the marker is to the mapping or list that it was put in."""
    if path[-1] == f"unpend{number}":
        return path[:-1]
    if isinstance(present, list) or (present is None and path[-1] == "key"):
        return path[: max((position for position, step in enumerate(path) if isinstance(step, int)), default=None)]
    return path
