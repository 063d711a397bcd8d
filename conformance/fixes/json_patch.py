"""RFC 6902, written apart from unpend's own so that the two cannot share a mistake."""

import copy


class PatchError(Exception):
    """An operation does not fit the document."""


def with_patch(document: dict, operations: list[dict]) -> dict:
    document = copy.deepcopy(document)
    for operation in copy.deepcopy(operations):
        try:
            _perform(document, operation)
        except (LookupError, TypeError, ValueError) as error:
            raise PatchError(f"cannot {operation['op']} {operation['path']}: {error!r}") from error
    return document


def _perform(document: dict, operation: dict) -> None:
    if operation["op"] in ("move", "copy"):
        source, step = _locate(document, operation["from"])
        value = source.pop(step) if operation["op"] == "move" else copy.deepcopy(source[step])
        operation = {"op": "add", "path": operation["path"], "value": value}
    parent, step = _locate(document, operation["path"])
    match operation["op"]:
        case "add" if isinstance(parent, list):
            if step > len(parent):
                raise IndexError(step)
            parent.insert(step, operation["value"])
        case "add":
            parent[step] = operation["value"]
        case "replace":
            _ = parent[step]  # it must exist
            parent[step] = operation["value"]
        case "remove":
            del parent[step]
        case "test" if parent[step] == operation["value"]:
            pass
        case _:
            raise ValueError("the test fails, or there is no such operation")


def _locate(document: dict, pointer: str) -> tuple[dict | list, str | int]:
    """Returns the dictionary or list that a pointer ends in, and its last key or index."""
    *steps, last = (step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])
    parent = document
    for step in steps:
        parent = parent[int(step) if isinstance(parent, list) else step]
    if isinstance(parent, list):
        return parent, len(parent) if last == "-" else int(last)
    return parent, last
