"""Applies a JSON patch to the text of a user's YAML or JSON file, so that comments and layout stay."""

import codecs
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from unpend.delivery.editing.yaml_splices import splice_operation
from unpend.errors import InputError
from unpend.model.patches import (
    FieldPath,
    PatchError,
    PatchOperation,
    apply_patch,
    make_remove_operation,
    make_set_operation,
    parse_json_pointer,
    to_json_pointer,
    value_at,
)
from unpend.sources.formats.content import InputContent, make_printable
from unpend.sources.formats.json_or_yaml import parse_documents


def patch_yaml_text(text: bytes, document_index: int, patch: Sequence[PatchOperation], name: str = "the file") -> bytes:
    """Returns the text with one document patched. Empty documents are not counted, as in `parse_documents`.

    An `add` creates the mappings on its way. The result is read again, and InputError is raised unless it is right.
    `name` is what that error calls the file.
    """
    byte_order_mark = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
    try:
        patched_text = _patch_and_verify(text.removeprefix(byte_order_mark).decode(), document_index, patch, name)
    except UnicodeDecodeError:
        raise InputError(f"{name} cannot be edited: it is not UTF-8 text") from None
    except (IndexError, yaml.YAMLError):
        raise InputError(f"{name} cannot be edited: its document {document_index + 1} was not found") from None
    except PatchError as error:
        raise InputError(f"{name} cannot be edited: {make_printable(str(error))}") from None
    return byte_order_mark + patched_text.encode()


def _patch_and_verify(text: str, document_index: int, patch: Sequence[PatchOperation], name: str) -> str:
    documents = _parse(text, name)
    for operation in patch:
        if not documents and document_index == 0:
            documents = [{}]
        before = documents[document_index]
        after = apply_patch(before, [_with_missing_parents(before, operation)])
        for step in _list_smallest_steps(before, after):
            text = splice_operation(text, document_index, step)
        documents[document_index] = after
        # A file with nothing left in it may be read back as no document at all.
        is_file_empty = len(documents) == 1 and not after
        if _parse(text, name) != documents and not is_file_empty:
            path = make_printable(operation["path"])
            raise InputError(f"{name} cannot be edited: more than {path} would change; does an anchor share it?")
    return text


def _parse(text: str, name: str) -> list[Any]:
    return parse_documents(InputContent(name, text.encode()))


def _with_missing_parents(document: object, operation: PatchOperation) -> PatchOperation:
    """Turns an `add` whose parent does not exist into an operation that creates the parent too."""
    path = parse_json_pointer(operation["path"])
    if not path:
        raise PatchError("a whole document cannot be replaced")
    if operation["op"] != "add" or value_at(document, path[:-1]) is not None:
        return operation
    if path[-1] == "-":
        return make_set_operation(document, path[:-1], [operation["value"]])
    return make_set_operation(document, path, operation["value"])


def _list_smallest_steps(before: object, after: object, path: FieldPath = ()) -> Iterator[PatchOperation]:
    """Yields operations that turn one value into the other.

    They leave alone what the two share, so that its comments stay and the diff does not show it.
    """
    if before == after and type(before) is type(after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        yield from _list_mapping_steps(before, after, path)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_sequence_steps(before, after, path)
    else:
        yield {"op": "replace", "path": to_json_pointer(path), "value": after}


def _list_mapping_steps(before: dict[str, Any], after: dict[str, Any], path: FieldPath) -> Iterator[PatchOperation]:
    for key, value in after.items():
        if key in before:
            yield from _list_smallest_steps(before[key], value, (*path, key))
        else:
            yield {"op": "add", "path": to_json_pointer((*path, key)), "value": value}
    for key in before:
        if key not in after:
            yield make_remove_operation((*path, key))


def _list_sequence_steps(before: list[Any], after: list[Any], path: FieldPath) -> Iterator[PatchOperation]:
    """Adds or removes items at the first difference until the lengths match, and then changes items in place."""
    items = list(before)
    while len(items) != len(after):
        index = _find_first_difference(items, after)
        if len(items) < len(after):
            yield {"op": "add", "path": to_json_pointer((*path, index)), "value": after[index]}
            items.insert(index, after[index])
        else:
            yield make_remove_operation((*path, index))
            del items[index]
    if items != after:
        for index, (old_item, new_item) in enumerate(zip(items, after, strict=True)):
            yield from _list_smallest_steps(old_item, new_item, (*path, index))


def _find_first_difference(before: list[Any], after: list[Any]) -> int:
    for index, (old_item, new_item) in enumerate(zip(before, after, strict=False)):
        if old_item != new_item:
            return index
    return min(len(before), len(after))
