"""Between a product's settings and the spec of the pods that they shape."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from unpend.fixes.units import Document
from unpend.model.agent_profiles import Knob
from unpend.model.documents import tidied, typed
from unpend.model.patches import Path, applied, removing, setting, value_at
from unpend.model.pods import PodSpec


def is_off(value: object) -> bool:
    return value is False or (isinstance(value, str) and value.lower() in ("", "false", "0"))


def is_unset(value: object) -> bool:
    """A request of 0 is set."""
    return value in (None, "", [], {})


def _paths(spec: Document, knob: Knob) -> Iterator[Path]:
    section, _, resource = knob.field.partition(".")
    if not resource:
        yield (knob.field,)
    for field in ("containers", "initContainers") if resource else ():
        for at, container in enumerate(spec.get(field) or ()):
            if knob.container in ("", container.get("name")):
                yield field, at, "resources", section, resource


def read(spec: Document, knob: Knob) -> Any:  # noqa: ANN401
    return next((value_at(spec, path) for path in _paths(spec, knob)), None)


def written(spec: Document, knob: Knob, value: object) -> Document:
    """With None, the field is left out. A value that no pod could hold changes nothing."""
    return _with(spec, knob, value) if can_hold(spec, knob, value) else spec


def can_hold(spec: Document, knob: Knob, value: object) -> bool:
    try:
        typed(_with(spec, knob, value), PodSpec)
    except msgspec.ValidationError:
        return False
    return True


def _with(spec: Document, knob: Knob, value: object) -> Document:
    for path in list(_paths(spec, knob)):
        if value is not None:
            spec = applied(spec, [setting(spec, path, value)])
        elif value_at(spec, path) is not None:
            spec = applied(spec, [removing(path)])
    return spec


def without_container(spec: Document, name: str) -> Document:
    return spec | {"containers": [one for one in spec["containers"] if one.get("name") != name]}


def between(knobs: Sequence[Knob], before: Document, after: Document) -> dict[Knob, Any] | None:
    """The settings that turn one spec into the other, or None if no settings do."""
    changed = {knob: read(after, knob) for knob in knobs if knob.is_pod_field and knob.value}
    changed = {knob: value for knob, value in changed.items() if value != read(before, knob)}
    for knob, value in changed.items():
        before = written(before, knob, value)
    return changed if tidied(before) == tidied(after) and None not in changed.values() else None
