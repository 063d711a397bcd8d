"""Carries changes between a live object and its manifest.

The manifest lacks the server's defaults, and may order its lists otherwise, so a path in the one need not lead to the
same thing in the other.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from unpend.delivery.editing.errors import UneditableError
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    apply_patch,
    compute_patch,
    make_append_operation,
    make_remove_operation,
    make_set_operation,
    parse_json_pointer,
    to_json_pointer,
    value_at,
)
from unpend.model.quantities import parse_quantity

# The server fills these in, so a manifest need not have them for a fix to remove them.
_DEFAULTED_FIELDS = ("rollingUpdate", "priority", "preemptionPolicy")
_NAME_KEYS = ("name", "groupName")


def rebase_patch(patch: Sequence[PatchOperation], live: object, manifest: object) -> list[PatchOperation]:
    """The operations that do to the manifest what the patch does to the live object. Raises UneditableError."""
    rebased = []
    for operation in patch:
        for live_operation in _narrow_operation(operation, live):
            for manifest_operation in _translate_operation(live_operation, live, manifest):
                manifest = apply_patch(manifest, [manifest_operation])
                rebased.append(manifest_operation)
            live = apply_patch(live, [live_operation])
    return rebased


def list_name_tests(document: object, patch: Sequence[PatchOperation]) -> Iterator[PatchOperation]:
    """Yields tests that make the patch fail, rather than change another item, if a list has been reordered."""
    paths = [parse_json_pointer(operation["path"]) for operation in patch]
    item_paths = (path[: depth + 1] for path in paths for depth, step in enumerate(path) if step.isdecimal())
    for item_path in dict.fromkeys(item_paths):
        if key := find_name_key(value_at(document, item_path)):
            name_path = (*item_path, key)
            yield {"op": "test", "path": to_json_pointer(name_path), "value": value_at(document, name_path)}


def predict_apply_result(live: Any, written: Any) -> Any:  # noqa: ANN401
    """What applying the written value would make of the live one."""
    if isinstance(live, dict) and isinstance(written, dict):
        return live | {
            key: predict_apply_result(live.get(key), value) for key, value in written.items() if value is not None
        }
    if isinstance(live, list) and isinstance(written, list):
        return _predict_list(live, written)
    return live if is_contained_in(written, live) else written


def _predict_list(live: list[object], written: list[object]) -> list[object]:
    merged = list(live)
    added = []
    for item in written:
        positions = [position for position, live_item in enumerate(live) if _is_same_item(item, live_item)]
        if positions:
            merged[positions[0]] = predict_apply_result(live[positions[0]], item)
        else:
            added.append(item)
    # Named items are merged. Any other list is replaced.
    if all(value_at(item, ("name",)) for item in added):
        return merged + added
    return written


def _narrow_operation(operation: PatchOperation, live: object) -> Iterator[PatchOperation]:
    """Replaces a whole value only where it differs, so that no default is copied to the file."""
    path = parse_json_pointer(operation["path"])
    adds_to_mapping = operation["op"] == "add" and isinstance(value_at(live, path[:-1]), dict)
    old_value = value_at(live, path)
    if old_value is not None and (operation["op"] == "replace" or adds_to_mapping):
        yield from compute_patch(old_value, operation["value"], path)
    elif operation["op"] != "test":
        yield operation


def _translate_operation(operation: PatchOperation, live: object, manifest: object) -> Iterator[PatchOperation]:
    live_path, value = parse_json_pointer(operation["path"]), operation.get("value")
    if operation["op"] == "add" and isinstance(value_at(live, live_path[:-1]), list):
        list_path = _translate_path(live_path[:-1], live, manifest)
        if not isinstance(value_at(manifest, list_path), list | None):
            raise UneditableError(f"its {to_json_pointer(list_path)} is no list")
        if value not in (value_at(manifest, list_path) or ()):
            yield make_append_operation(manifest, list_path, value)
        return
    path = _translate_path(live_path, live, manifest)
    if operation["op"] != "remove":
        yield from _merge_value(manifest, path, value, is_new=value_at(live, live_path) is None)
    elif value_at(manifest, path) is not None:
        yield make_remove_operation(path)
    elif path[-1] not in _DEFAULTED_FIELDS:
        raise UneditableError(f"it does not set {operation['path']}")


def _merge_value(manifest: object, path: FieldPath, value: object, *, is_new: bool) -> Iterator[PatchOperation]:
    """Sets a value, and keeps what only the manifest has there. `is_new` means that the live object has nothing."""
    written = value_at(manifest, path)
    if isinstance(written, dict) and isinstance(value, dict):
        for key, member in value.items():
            yield from _merge_value(manifest, (*path, key), member, is_new=True)
    elif isinstance(written, list) and isinstance(value, list) and is_new:
        yield from (make_append_operation(manifest, path, item) for item in value if item not in written)
    elif written != value:
        yield make_set_operation(manifest, path, value)


def _translate_path(live_path: FieldPath, live: object, manifest: object) -> FieldPath:
    path: FieldPath = ()
    for depth, step in enumerate(live_path):
        if not isinstance(value_at(live, live_path[:depth]), list):
            path += (step,)
            continue
        item_path = live_path[: depth + 1]
        positions = _find_positions(value_at(manifest, path), value_at(live, item_path))
        if not positions:
            raise UneditableError(f"it has nothing like the cluster's {to_json_pointer(item_path)}")
        path += (int(step) if int(step) in positions else positions[0],)
    return path


def _find_positions(written_items: object, live_item: object) -> list[int]:
    if not isinstance(written_items, list):
        return []
    return [position for position, item in enumerate(written_items) if _is_same_item(item, live_item)]


def find_name_key(item: object) -> str | None:
    """The key whose value tells an item of a list from the others."""
    return next((key for key in _NAME_KEYS if value_at(item, (key,))), None)


def _is_same_item(written: object, live: object) -> bool:
    if key := find_name_key(written):
        return bool(value_at(written, (key,)) == value_at(live, (key,)))
    # unpend reads only part of a pod, so either may have more than the other.
    return is_contained_in(written, live) or is_contained_in(live, written)


def is_contained_in(part: object, whole: object) -> bool:
    """Whether `whole` is `part` as a server may store it, with more keys."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(is_contained_in(value, whole.get(key)) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(is_contained_in, part, whole))
    # The server drops empty values, and respells quantities.
    if part == whole or not (part or whole):
        return True
    try:
        return parse_quantity(str(part)) == parse_quantity(str(whole))
    except ValueError:
        return False
