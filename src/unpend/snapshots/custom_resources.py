"""Encodes a custom resource for a snapshot. Any field of its spec may be secret, so only a few known ones stay."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from unpend.model.objects.custom_resources import CustomResource
from unpend.model.quantities import parse_quantity
from unpend.snapshots.redaction import redact_managed_fields
from unpend.sources.formats.custom_resources import decode_spec
from unpend.text.credentials import hide_credentials

_MAX_DEPTH = 32
# Wherever in the spec they stand, these fields stay with all below them. They bear on scheduling.
_KEPT_SECTIONS = frozenset(
    ("affinity", "nodeSelector", "tolerations", "topologySpreadConstraints", "workloadRef", "controlledResources")
)
# Single values that name an item or a target, or say whether and how pods run.
_KEPT_VALUES = frozenset(
    (
        *("name", "groupName", "kind", "containerName", "image", "imageName", "priorityClassName", "storageClassName"),
        *("replicas", "suspend", "paused", "running", "mode", "updateMode"),
    )
)
# The last two steps of their paths. These words also mean other things, such as HTTP requests with their headers.
_KEPT_PAIRS = frozenset((("capabilities", "add"), ("capabilities", "drop"), ("seccompProfile", "type")))
_AMOUNT_MAPS = ("requests", "limits")
_STANDARD_RESOURCES = ("cpu", "memory", "storage", "ephemeral-storage", "hugepages-")


def encode_custom_resource(resource: CustomResource) -> bytes:
    """Writes what was read of the object as JSON, less credentials and the values of its spec that no fix needs."""
    status = resource.status
    conditions = tuple(replace(item, message=hide_credentials(item.message)) for item in status.conditions)
    outline: dict[str, object] = {"suspend": True} if resource.is_switched_off else {}
    if resource.has_pod_template:
        outline["containers"] = [{}]
    metadata = msgspec.json.decode(msgspec.json.encode(resource.metadata))
    if "managedFields" in metadata:
        metadata["managedFields"] = redact_managed_fields(metadata["managedFields"])
    return msgspec.json.encode(
        {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": metadata,
            "spec": _redact_spec(decode_spec(resource), ("spec",)) or outline,
            "status": replace(status, conditions=conditions, message=hide_credentials(status.message)),
        }
    )


def _redact_spec(value: object, keys: tuple[str, ...], depth: int = 0) -> object:
    """Every mapping and list keeps its place, so that a patch that is made from a snapshot overwrites none of them.

    `keys` lead to the value, without the positions in lists.
    """
    if isinstance(value, list):
        return [_redact_spec(item, keys, depth + 1) for item in value if depth < _MAX_DEPTH]
    if isinstance(value, dict):
        members = {
            key: _redact_spec(item, (*keys, key), depth + 1) for key, item in value.items() if depth < _MAX_DEPTH
        }
        return {key: item for key, item in members.items() if item is not None}
    if not _is_kept(keys, value):
        return None
    return hide_credentials(value) if isinstance(value, str) else value


def _is_kept(keys: tuple[str, ...], value: object) -> bool:
    if keys[-1] in _KEPT_VALUES or keys[-2:] in _KEPT_PAIRS or not _KEPT_SECTIONS.isdisjoint(keys):
        return True
    is_resource = keys[-1].startswith(_STANDARD_RESOURCES) or "/" in keys[-1]
    if is_resource and len(keys) > 1 and keys[-2] in _AMOUNT_MAPS:
        with suppress(ValueError):
            parse_quantity(str(value))
            return True
    return False
