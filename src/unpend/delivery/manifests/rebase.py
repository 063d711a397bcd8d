"""Between a live object and its manifest, which lacks the server's defaults and may order its lists otherwise."""

from collections.abc import Iterator, Sequence
from typing import Any

from unpend.model import quantities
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

# The server fills these in, so a manifest need not have them for a fix to remove them.
_DEFAULTED = ("rollingUpdate", "priority", "preemptionPolicy")


class UneditableError(Exception):
    """The user's files cannot carry a change. Its text is a clause that says why."""


def rebase_patch(patch: Sequence[PatchOperation], live: object, manifest: object) -> list[PatchOperation]:
    """The operations that do to the manifest what the patch does to the live object."""
    result = []
    for operation in patch:
        for step in _narrowed(operation, live):
            for translated in _translated(step, live, manifest):
                manifest = apply_patch(manifest, [translated])
                result.append(translated)
            live = apply_patch(live, [step])
    return result


def predict_apply_result(live: Any, written: Any) -> Any:  # noqa: ANN401
    """What applying the written value would make of the live one."""
    if isinstance(live, dict) and isinstance(written, dict):
        return live | {
            key: predict_apply_result(live.get(key), value) for key, value in written.items() if value is not None
        }
    if isinstance(live, list) and isinstance(written, list):
        items, new = list(live), []
        for item in written:
            position = next((at for at, one in enumerate(live) if _stands_for(item, one)), None)
            if position is None:
                new.append(item)
            else:
                items[position] = predict_apply_result(live[position], item)
        # Named items are merged. Any other list is replaced.
        return written if new and not all(value_at(item, ("name",)) for item in new) else items + new
    return live if _within(written, live) else written


def _narrowed(operation: PatchOperation, live: object) -> Iterator[PatchOperation]:
    """A value that is replaced whole is replaced only where it differs, so that no default is copied to the file."""
    path = parse_json_pointer(operation["path"])
    overwrites = operation["op"] == "replace" or (
        operation["op"] == "add" and isinstance(value_at(live, path[:-1]), dict)
    )
    if overwrites and value_at(live, path) is not None:
        yield from compute_patch(value_at(live, path), operation["value"], path)
    elif operation["op"] != "test":
        yield operation


def _translated(operation: PatchOperation, live: object, manifest: object) -> Iterator[PatchOperation]:
    live_path, value = parse_json_pointer(operation["path"]), operation.get("value")
    if operation["op"] == "add" and isinstance(value_at(live, live_path[:-1]), list):
        path = _place(live_path[:-1], live, manifest)
        if value not in (value_at(manifest, path) or ()):
            yield make_append_operation(manifest, path, value)
        return
    path = _place(live_path, live, manifest)
    if operation["op"] != "remove":
        yield from _putting(manifest, path, value, value_at(live, live_path))
    elif value_at(manifest, path) is not None:
        yield make_remove_operation(path)
    elif path[-1] not in _DEFAULTED:
        raise UneditableError(f"it does not set {operation['path']}")


def _putting(manifest: object, path: FieldPath, value: object, old: object) -> Iterator[PatchOperation]:
    written = value_at(manifest, path)
    if isinstance(written, dict) and isinstance(value, dict):
        for key, inner in value.items():
            yield from _putting(manifest, (*path, key), inner, None)
    elif isinstance(written, list) and isinstance(value, list) and old is None:
        yield from (make_append_operation(manifest, path, item) for item in value if item not in written)
    elif written != value:
        yield make_set_operation(manifest, path, value)


def _place(live_path: FieldPath, live: object, manifest: object) -> FieldPath:
    path: FieldPath = ()
    for depth, step in enumerate(live_path):
        if not isinstance(value_at(live, live_path[:depth]), list):
            path += (step,)
            continue
        item, items = value_at(live, live_path[: depth + 1]), value_at(manifest, path)
        positions = [at for at, one in enumerate(items if isinstance(items, list) else ()) if _stands_for(one, item)]
        if not positions:
            raise UneditableError(f"it has nothing like the cluster's {to_json_pointer(live_path[: depth + 1])}")
        path += (int(step) if int(step) in positions else positions[0],)
    return path


def _stands_for(written: object, live: object) -> bool:
    name = value_at(written, ("name",))
    # unpend reads only part of a pod, so either may have more than the other.
    return name == value_at(live, ("name",)) if name else _within(written, live) or _within(live, written)


def _within(part: object, whole: object) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_within(value, whole.get(key)) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(_within, part, whole))
    try:
        # The server drops empty values, and respells quantities.
        return (
            part == whole
            or not (part or whole)
            or quantities.parse_quantity(str(part)) == quantities.parse_quantity(str(whole))
        )
    except ValueError:
        return False
