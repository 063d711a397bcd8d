"""JSON patches (RFC 6902) on plain values. unpend writes only `add`, `replace`, `remove` and `test`."""

from collections.abc import Iterator, Sequence
from typing import Any

PatchOperation = dict[str, Any]
FieldPath = tuple[str | int, ...]


class PatchError(Exception):
    """The patch does not fit the document."""


def to_json_pointer(path: FieldPath) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def parse_json_pointer(written: str) -> tuple[str, ...]:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in written.split("/")[1:])


def value_at(document: object, path: FieldPath) -> Any:  # noqa: ANN401
    """None if there is nothing there."""
    for step in path:
        if isinstance(document, list) and str(step).isdecimal() and int(step) < len(document):
            document = document[int(step)]
        else:
            document = document.get(step) if isinstance(document, dict) else None
    return document


def make_set_operation(document: object, path: FieldPath, value: object) -> PatchOperation:
    """The operation that puts a value there, with any mappings that it needs on the way."""
    if value_at(document, path) is not None:
        return {"op": "replace", "path": to_json_pointer(path), "value": value}
    while len(path) > 1 and value_at(document, path[:-1]) is None:
        path, value = path[:-1], {path[-1]: value}
    return {"op": "add", "path": to_json_pointer(path), "value": value}


def make_append_operation(document: object, path: FieldPath, item: object) -> PatchOperation:
    if value_at(document, path):
        return {"op": "add", "path": to_json_pointer((*path, "-")), "value": item}
    return make_set_operation(document, path, [item])


def make_remove_operation(path: FieldPath) -> PatchOperation:
    return {"op": "remove", "path": to_json_pointer(path)}


def apply_patch(document: Any, patch: Sequence[PatchOperation]) -> Any:  # noqa: ANN401
    """A patched copy, which shares the untouched parts with the original."""
    for operation in patch:
        document = _applied(document, parse_json_pointer(operation["path"]), operation)
    return document


def _applied(node: object, path: tuple[str, ...], operation: PatchOperation) -> object:
    verb, step = operation["op"], path[0]
    key: Any = step
    if isinstance(node, list) and (step == "-" or step.isdecimal()):
        key = len(node) if step == "-" else int(step)
        exists, addable = key < len(node), key <= len(node)
    else:
        exists, addable = isinstance(node, dict) and step in node, isinstance(node, dict)
    if not isinstance(node, (dict, list)) or not (addable if verb == "add" and len(path) == 1 else exists):
        raise PatchError(f"there is nothing at {operation['path']}")
    copy = node.copy()
    if len(path) > 1:
        copy[key] = _applied(node[key], path[1:], operation)
    elif verb == "test":
        if node[key] != operation["value"]:
            raise PatchError(f"{operation['path']} has another value")
    elif verb == "remove":
        del copy[key]
    elif verb == "add" and isinstance(copy, list):
        copy.insert(key, operation["value"])
    else:
        copy[key] = operation["value"]
    return copy


def compute_patch(before: object, after: object, path: FieldPath = ()) -> Iterator[PatchOperation]:
    """A patch from one value to the other. A list whose length differs is replaced whole."""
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
