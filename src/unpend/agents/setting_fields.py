"""Between a product's settings and the spec of the pods that they shape."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from unpend.catalog.operator_profiles import OperatorSetting
from unpend.model.documents import from_document, normalize_document
from unpend.model.objects.pods import PodSpec
from unpend.model.patches import FieldPath, apply_patch, make_remove_operation, make_set_operation, value_at
from unpend.simulation.fix_target import RawObject


def is_switched_off(value: object) -> bool:
    return value is False or (isinstance(value, str) and value.lower() in ("", "false", "0"))


def is_unset(value: object) -> bool:
    """A request of 0 is set."""
    return value in (None, "", [], {})


def _paths(spec: RawObject, knob: OperatorSetting) -> Iterator[FieldPath]:
    section, _, resource = knob.field.partition(".")
    if not resource:
        yield (knob.field,)
    for field in ("containers", "initContainers") if resource else ():
        for at, container in enumerate(spec.get(field) or ()):
            if knob.container in ("", container.get("name")):
                yield field, at, "resources", section, resource


def read_setting_field(spec: RawObject, knob: OperatorSetting) -> Any:  # noqa: ANN401
    return next((value_at(spec, path) for path in _paths(spec, knob)), None)


def with_setting_field(spec: RawObject, knob: OperatorSetting, value: object) -> RawObject:
    """With None, the field is left out. A value that no pod could hold changes nothing."""
    return _with(spec, knob, value) if is_valid_field_value(spec, knob, value) else spec


def is_valid_field_value(spec: RawObject, knob: OperatorSetting, value: object) -> bool:
    try:
        from_document(_with(spec, knob, value), PodSpec)
    except msgspec.ValidationError:
        return False
    return True


def _with(spec: RawObject, knob: OperatorSetting, value: object) -> RawObject:
    for path in list(_paths(spec, knob)):
        if value is not None:
            spec = apply_patch(spec, [make_set_operation(spec, path, value)])
        elif value_at(spec, path) is not None:
            spec = apply_patch(spec, [make_remove_operation(path)])
    return spec


def without_container(spec: RawObject, name: str) -> RawObject:
    return spec | {"containers": [one for one in spec["containers"] if one.get("name") != name]}


def find_setting_changes(
    knobs: Sequence[OperatorSetting], before: RawObject, after: RawObject
) -> dict[OperatorSetting, Any] | None:
    """The settings that turn one spec into the other, or None if no settings do."""
    changed = {knob: read_setting_field(after, knob) for knob in knobs if knob.is_pod_field and knob.value}
    changed = {knob: value for knob, value in changed.items() if value != read_setting_field(before, knob)}
    for knob, value in changed.items():
        before = with_setting_field(before, knob, value)
    return changed if normalize_document(before) == normalize_document(after) and None not in changed.values() else None
