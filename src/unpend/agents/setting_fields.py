"""Translates between a product's settings and the spec of the pods that they shape."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from unpend.catalog.operators.operator_profiles import OperatorSetting
from unpend.model.documents import from_document, normalize_document
from unpend.model.objects.pods import CONTAINER_LISTS, PodSpec
from unpend.model.patches import FieldPath, apply_patch, make_remove_operation, make_set_operation, value_at
from unpend.simulation.controllers.fix_target import RawObject

SettingValues = dict[OperatorSetting, Any]


def is_switched_off(value: object) -> bool:
    return value is False or (isinstance(value, str) and value.lower() in ("", "false", "0"))


def is_unset(value: object) -> bool:
    """Whether a value is absent or empty. A request of 0 is set."""
    return value in (None, "", [], {})


def find_setting_changes(
    settings: Sequence[OperatorSetting], before: RawObject, after: RawObject
) -> SettingValues | None:
    """The settings that turn one spec into the other, or None if no settings do."""
    changed: SettingValues = {}
    for setting in settings:
        if setting.is_pod_field and setting.value:
            value = _read_setting_field(after, setting)
            if value != _read_setting_field(before, setting):
                changed[setting] = value
    if None in changed.values():
        return None
    return changed if normalize_document(with_setting_fields(before, changed)) == normalize_document(after) else None


def with_setting_fields(spec: RawObject, values: SettingValues) -> RawObject:
    for setting, value in values.items():
        spec = with_setting_field(spec, setting, value)
    return spec


def with_setting_field(spec: RawObject, setting: OperatorSetting, value: object) -> RawObject:
    """Sets the field that a setting controls, or removes it for None. A value that no pod can hold changes nothing."""
    return _set_field(spec, setting, value) if is_valid_field_value(spec, setting, value) else spec


def is_valid_field_value(spec: RawObject, setting: OperatorSetting, value: object) -> bool:
    try:
        from_document(_set_field(spec, setting, value), PodSpec)
    except msgspec.ValidationError:
        return False
    return True


def without_container(spec: RawObject, name: str) -> RawObject:
    return spec | {"containers": [container for container in spec["containers"] if container.get("name") != name]}


def _read_setting_field(spec: RawObject, setting: OperatorSetting) -> Any:  # noqa: ANN401
    """For a setting of every container, the first one's value stands for all."""
    return next((value_at(spec, path) for path in _list_field_paths(spec, setting)), None)


def _set_field(spec: RawObject, setting: OperatorSetting, value: object) -> RawObject:
    for path in list(_list_field_paths(spec, setting)):
        if value is not None:
            spec = apply_patch(spec, [make_set_operation(spec, path, value)])
        elif value_at(spec, path) is not None:
            spec = apply_patch(spec, [make_remove_operation(path)])
    return spec


def _list_field_paths(spec: RawObject, setting: OperatorSetting) -> Iterator[FieldPath]:
    """A field such as `requests.cpu` is in each container that the setting is for. Any other is in the spec itself."""
    section, _, resource = setting.field.partition(".")
    if not resource:
        yield (setting.field,)
        return
    for container_list in CONTAINER_LISTS:
        for position, container in enumerate(spec.get(container_list) or ()):
            if setting.container in ("", container.get("name")):
                yield container_list, position, "resources", section, resource
