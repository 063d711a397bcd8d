"""Reads `managedFields`, to tell where Helm 4 and a direct edit conflict.

Helm 4 applies on the server's side. Whoever changes a field takes it from Helm, and the server then refuses each
upgrade that sets the field to anything else. Helm 3 patches, and overwrites the edit.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from unpend.model.documents import to_document
from unpend.model.meta import ApiObject, WorkloadMeta
from unpend.model.patches import FieldPath, PatchOperation, parse_json_pointer, value_at
from unpend.sources.helm.comparison import ObjectDocument, find_differing_paths

# A tree whose keys are `f:NAME` for a field, `k:JSON` for the item of a list that has these fields, and `.` for itself.
_FieldSet = dict[str, Any]


class _Entry(msgspec.Struct, rename="camel"):
    manager: str = ""
    operation: str = ""
    subresource: str = ""
    fields_v1: _FieldSet = {}

    @property
    def is_helm_apply(self) -> bool:
        # Helm takes the name of its program, which may be `helm4`.
        return self.manager.startswith("helm") and self.operation == "Apply"


class FieldConflict(NamedTuple):
    """A field that Helm is to set, and that another manager has set otherwise."""

    path: FieldPath
    manager: str


def is_applied_server_side(live: ApiObject) -> bool | None:
    """Whether Helm applies the object on the server's side. None if its `managedFields` were not read."""
    entries = _read_entries(live)
    return any(entry.is_helm_apply for entry in entries) if entries else None


def takes_field_from_helm(live: ApiObject, patch: list[PatchOperation]) -> bool:
    """Whether the patch writes to a field that Helm has applied. To remove a whole field takes nothing."""
    document = to_document(live)
    owned_paths = [
        tuple(map(str, path))
        for entry in _read_entries(live)
        if entry.is_helm_apply
        for path, value, _ in _walk_fields(entry.fields_v1, document, document)
        # An empty mapping is listed like a field that is owned whole.
        if value != {}
    ]
    for operation in patch:
        changed = parse_json_pointer(operation["path"])
        if operation["op"] == "test":
            continue
        if any(len(owned) < len(changed) and changed[: len(owned)] == owned for owned in owned_paths):
            return True
        if operation["op"] != "remove" and any(owned[: len(changed)] == changed for owned in owned_paths):
            return True
    return False


def list_conflicts(live: ApiObject, rendered: ObjectDocument) -> Iterator[FieldConflict]:
    """Yields the fields for which the server would refuse to apply the rendered object."""
    # The model leaves out a count that is at its default.
    document = to_document(live)
    document["spec"] = {"replicas": 1} | document.get("spec", {})
    for entry in _read_entries(live):
        if entry.is_helm_apply or entry.subresource == "status":
            continue
        for path, live_value, value in _walk_fields(entry.fields_v1, document, rendered):
            # With its parent's key, the comparison knows an amount from a text.
            if find_differing_paths(_nest(path[-2:], live_value), _nest(path[-2:], value)):
                yield FieldConflict(path, entry.manager)


def _read_entries(live: ApiObject) -> list[_Entry]:
    if isinstance(live.metadata, WorkloadMeta):
        with suppress(msgspec.ValidationError):
            return msgspec.json.decode(live.metadata.managed_fields, type=list[_Entry])
    return []


def _walk_fields(
    fields: _FieldSet, live: object, other: object, path: FieldPath = ()
) -> Iterator[tuple[FieldPath, object, object]]:
    """Yields each field of the set that both documents have: its path in the live one, and its value in each."""
    for key, inner_fields in fields.items():
        live_step, other_step = _find_step(key, live), _find_step(key, other)
        if live_step is None or other_step is None:
            continue
        values = value_at(live, (live_step,)), value_at(other, (other_step,))
        if inner_fields and isinstance(inner_fields, dict):
            yield from _walk_fields(inner_fields, *values, (*path, live_step))
        else:
            yield (*path, live_step), *values


def _find_step(key: str, parent: object) -> str | int | None:
    """The name or the position that a key of a field set stands for. None if the parent has no such part."""
    prefix, _, name = key.partition(":")
    if prefix == "f" and isinstance(parent, dict):
        return name if parent.get(name) is not None else None
    if prefix == "k" and isinstance(parent, list):
        with suppress(msgspec.DecodeError):
            wanted = msgspec.json.decode(name, type=dict[str, Any])
            for position, item in enumerate(parent):
                # A chart may leave a part of the key to the server's default, such as a port's protocol.
                if isinstance(item, dict) and all(item.get(field, value) == value for field, value in wanted.items()):
                    return position
    return None


def _nest(path: FieldPath, value: object) -> object:
    for step in reversed(path):
        value = {step: value}
    return value
