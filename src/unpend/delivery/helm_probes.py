"""Learns where values end up, by setting many at once to markers and looking for them in the rendered object."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from unpend.delivery.helm_objects import relocated
from unpend.delivery.helm_program import HelmError
from unpend.delivery.helm_renderer import Identity, Renderer, Rendering
from unpend.delivery.helm_values import Values, overlay_between, walk, with_value
from unpend.model.patches import Path, value_at

MOST_RENDERS = 16
# Helm prints a number of seven digits with an exponent.
_FIRST_NUMBER = 730_000
_MARKER = re.compile(r"map\[(?:key|unpend73\d{4}):unpend(73\d{4})\]|(?:unpend)?(?<!\d)(73\d{4})(?!\d)")
_BLAMED = re.compile(r"at <(.*?)>:")
_SHAPES = (dict, list, str)


class Link(NamedTuple):
    key: Path
    # Where it lands in the object.
    place: Path
    # For a value that is part of a text: an expression whose group is that part.
    pattern: str
    # How many other objects it reaches.
    shared: int


def links(renderer: Renderer, target: Identity, keys: Sequence[Path], shape: type) -> list[Link]:
    """A key that has no value is tried in this shape first. A batch that breaks the chart is split."""
    usable = [key for key in keys if _can_mark(renderer, target, key)]
    shapes = sorted(_SHAPES, key=lambda one: one is not shape)
    batches = deque([(usable, shapes)] if usable else [])
    found: list[Link] = []
    for _ in range(MOST_RENDERS):
        if not batches:
            break
        batch, shapes = batches.popleft()
        try:
            rendering, said = renderer.render(_marked(renderer.values, batch, shapes[0]), ignore_schema=True), ""
        except HelmError as error:
            rendering, said = {}, error.said
        if target in rendering:
            found += _found(renderer, rendering, target, batch)
        elif len(batch) > 1:
            innocent, suspect = _split(batch, said)
            batches.appendleft((innocent, shapes))
            batches.append((suspect, shapes))
        elif shapes[1:] and value_at(renderer.values, batch[0]) is None:
            batches.append((batch, shapes[1:]))
    return found


def _can_mark(renderer: Renderer, target: Identity, key: Path) -> bool:
    """A switch cannot hold a marker, and one in the object's name would hide the object."""
    value = value_at(renderer.values, key)
    names_it = isinstance(value, str) and value and (value in target.name or value.lower() == target.kind.lower())
    renames = str(key[-1]).lower().endswith(("nameoverride", "namespaceoverride"))
    return not (isinstance(value, bool) or names_it or renames)


def _marked(values: Values, batch: Sequence[Path], shape: type) -> Values:
    marked = values
    # Inner keys first, so that a parent is marked as the mapping that they make it.
    for number, key in sorted(enumerate(batch, _FIRST_NUMBER), key=lambda pair: -len(pair[1])):
        value, marker = value_at(marked, key), f"unpend{number}"
        match shape() if value is None else value:
            case dict(present):
                marked = with_value(marked, key, present | {marker: marker})
            case list(present):
                marked = with_value(marked, key, [*present, {"key": marker}])
            case other:
                marked = with_value(marked, key, marker if isinstance(other, str) else number)
    return overlay_between(values, marked)


def _split(batch: Sequence[Path], said: str) -> tuple[list[Path], list[Path]]:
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


def _found(renderer: Renderer, rendering: Rendering, target: Identity, batch: Sequence[Path]) -> Iterator[Link]:
    others = [msgspec.json.encode(one).decode() for identity, one in rendering.items() if identity != target]
    document = rendering[target]
    for path, value in walk(document):
        for marker in () if isinstance(value, (dict, list)) else _MARKER.finditer(text := str(value)):
            number = marker[1] or marker[2]
            if int(number) - _FIRST_NUMBER >= len(batch):
                continue
            key = batch[int(number) - _FIRST_NUMBER]
            place = _place(path, value_at(renderer.values, key), number)
            around = (_MARKER.sub("\0", part) for part in (text[: marker.start()], text[marker.end() :]))
            pattern = "(.*)".join(re.escape(part).replace("\0", ".*") for part in around)
            shared = sum(number in other for other in others)
            yield Link(key, relocated(place, document, renderer.base[target]), pattern, shared)


def _place(path: Path, present: object, number: str) -> Path:
    """From where the marker is to the mapping or list that it was put in."""
    if path[-1] == f"unpend{number}":
        return path[:-1]
    if isinstance(present, list) or (present is None and path[-1] == "key"):
        return path[: max((position for position, step in enumerate(path) if isinstance(step, int)), default=None)]
    return path
