"""JSON patches (RFC 6902) on plain values. unpend writes only `add`, `replace`, `remove` and `test`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

PatchOperation = dict[str, Any]
FieldPath = tuple[str | int, ...]


class PatchError(Exception):
    """The patch does not fit the document."""


def to_json_pointer(path: FieldPath) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def parse_json_pointer(pointer: str) -> tuple[str, ...]:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def value_at(document: object, path: FieldPath) -> Any:  # noqa: ANN401
    """Returns the value at a path, or None if there is nothing there."""
    for step in path:
        if isinstance(document, list) and str(step).isdecimal() and int(step) < len(document):
            document = document[int(step)]
        elif isinstance(document, dict):
            document = document.get(step)
        else:
            return None
    return document


def list_items(document: object, path: FieldPath) -> list[Any]:
    """Returns the list at a path. Whatever is no list has no items."""
    items = value_at(document, path)
    return items if isinstance(items, list) else []


def list_item_paths(document: object, path: FieldPath) -> list[FieldPath]:
    return [(*path, position) for position in range(len(list_items(document, path)))]


def make_set_operation(document: object, path: FieldPath, value: object) -> PatchOperation:
    """Returns the operation that puts a value at a path, with any mappings that it needs on the way."""
    if value_at(document, path) is not None:
        return {"op": "replace", "path": to_json_pointer(path), "value": value}
    while len(path) > 1 and value_at(document, path[:-1]) is None:
        value = {path[-1]: value}
        path = path[:-1]
    return {"op": "add", "path": to_json_pointer(path), "value": value}


def make_set_operations(document: object, values: Mapping[FieldPath, object]) -> list[PatchOperation]:
    """The same for several paths. A mapping that one operation adds is there for the next."""
    patch: list[PatchOperation] = []
    for path, value in values.items():
        patch.append(make_set_operation(apply_patch(document, patch), path, value))
    return patch


def make_append_operation(document: object, path: FieldPath, item: object) -> PatchOperation:
    """Returns the operation that adds an item to the end of a list, and makes the list if there is none."""
    if list_items(document, path):
        return {"op": "add", "path": to_json_pointer((*path, "-")), "value": item}
    return make_set_operation(document, path, [item])


def make_remove_operation(path: FieldPath) -> PatchOperation:
    return {"op": "remove", "path": to_json_pointer(path)}


def apply_patch(document: Any, patch: Sequence[PatchOperation]) -> Any:  # noqa: ANN401
    """Returns a patched copy, which shares the untouched parts with the original."""
    for operation in patch:
        document = _apply_operation(document, parse_json_pointer(operation["path"]), operation)
    return document


def _apply_operation(parent: object, path: tuple[str, ...], operation: PatchOperation) -> object:
    verb = operation["op"]
    is_last_step = len(path) == 1
    key: Any = _resolve_step(parent, path[0], may_be_new=verb == "add" and is_last_step)
    if key is None or not isinstance(parent, (dict, list)):
        raise PatchError(f"there is nothing at {operation['path']}")
    patched = parent.copy()
    if not is_last_step:
        patched[key] = _apply_operation(parent[key], path[1:], operation)
    elif verb == "test":
        if parent[key] != operation["value"]:
            raise PatchError(f"{operation['path']} has another value")
    elif verb == "remove":
        del patched[key]
    elif verb == "add" and isinstance(patched, list):
        patched.insert(key, operation["value"])
    else:
        patched[key] = operation["value"]
    return patched


def _resolve_step(parent: object, step: str, *, may_be_new: bool) -> str | int | None:
    """Returns the key or index for one step of a path, or None if the parent has no such place."""
    if isinstance(parent, dict) and (may_be_new or step in parent):
        return step
    if isinstance(parent, list) and (step == "-" or step.isdecimal()):
        index = len(parent) if step == "-" else int(step)
        if index < len(parent) or (may_be_new and index == len(parent)):
            return index
    return None


def compute_patch(before: object, after: object, path: FieldPath = ()) -> Iterator[PatchOperation]:
    """Yields a patch from one value to the other. A list whose length differs is replaced whole."""
    if isinstance(before, dict) and isinstance(after, dict):
        yield from (make_remove_operation((*path, key)) for key in before if key not in after)
        for key, value in after.items():
            if key in before:
                yield from compute_patch(before[key], value, (*path, key))
            else:
                yield {"op": "add", "path": to_json_pointer((*path, key)), "value": value}
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for position, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from compute_patch(old, new, (*path, position))
    elif before != after:
        yield {"op": "replace", "path": to_json_pointer(path), "value": after}
