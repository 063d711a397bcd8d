"""JSON patches (RFC 6902) on plain values. unpend writes only `add`, `replace`, `remove` and `test`."""

from collections.abc import Iterator, Sequence
from typing import Any

Operation = dict[str, Any]
Path = tuple[str | int, ...]


class PatchError(Exception):
    """The patch does not fit the document."""


def pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def steps(written: str) -> tuple[str, ...]:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in written.split("/")[1:])


def value_at(document: object, path: Path) -> Any:  # noqa: ANN401
    """None if there is nothing there."""
    for step in path:
        if isinstance(document, list) and str(step).isdecimal() and int(step) < len(document):
            document = document[int(step)]
        else:
            document = document.get(step) if isinstance(document, dict) else None
    return document


def setting(document: object, path: Path, value: object) -> Operation:
    """The operation that puts a value there, with any mappings that it needs on the way."""
    if value_at(document, path) is not None:
        return {"op": "replace", "path": pointer(path), "value": value}
    while len(path) > 1 and value_at(document, path[:-1]) is None:
        path, value = path[:-1], {path[-1]: value}
    return {"op": "add", "path": pointer(path), "value": value}


def appending(document: object, path: Path, item: object) -> Operation:
    if value_at(document, path):
        return {"op": "add", "path": pointer((*path, "-")), "value": item}
    return setting(document, path, [item])


def removing(path: Path) -> Operation:
    return {"op": "remove", "path": pointer(path)}


def applied(document: Any, patch: Sequence[Operation]) -> Any:  # noqa: ANN401
    """A patched copy, which shares the untouched parts with the original."""
    for operation in patch:
        document = _applied(document, steps(operation["path"]), operation)
    return document


def _applied(node: object, path: tuple[str, ...], operation: Operation) -> object:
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


def difference(before: object, after: object, path: Path = ()) -> Iterator[Operation]:
    """A patch from one value to the other. A list whose length differs is replaced whole."""
    if isinstance(before, dict) and isinstance(after, dict):
        yield from (removing((*path, key)) for key in before if key not in after)
        for key, value in after.items():
            if key in before:
                yield from difference(before[key], value, (*path, key))
            else:
                yield {"op": "add", "path": pointer((*path, key)), "value": value}
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for position, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from difference(old, new, (*path, position))
    elif before != after:
        yield {"op": "replace", "path": pointer(path), "value": after}
