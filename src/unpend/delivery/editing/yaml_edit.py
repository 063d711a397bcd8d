"""Patches a user's YAML or JSON file by splicing its text, so that comments and layout stay."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from unpend.delivery.editing.yaml_format import to_block_yaml, to_inline_yaml
from unpend.delivery.editing.yaml_spans import YamlEntry, YamlSpan, parse_document_spans, skip_space_and_comments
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

_LINE_END = re.compile(r"\r|\n|\Z")
_REST_OF_LINE = re.compile(r"[^\n]*\n?")


def patch_yaml_text(text: bytes, document_index: int, patch: Sequence[PatchOperation], name: str = "the file") -> bytes:
    """The text with one document patched. Empty documents are not counted, as in `documents_of`.

    `add` makes the mappings on its way. The result is read again, and InputError is raised unless it is right.
    """
    mark = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
    try:
        source = text.removeprefix(mark).decode()
        documents = _read(source, name)
        for operation in patch:
            before = documents[document_index] if documents or document_index else {}
            after = apply_patch(before, [_with_parents(before, operation)])
            for step in _small_steps(before, after):
                source = _Splicer(source).apply(document_index, step)
            documents[document_index : document_index + 1] = [after]
            if _read(source, name) != documents and (after or documents != [after]):
                path = make_printable(operation["path"])
                raise InputError(f"{name} cannot be edited: more than {path} would change; does an anchor share it?")
    except UnicodeDecodeError:
        raise InputError(f"{name} cannot be edited: it is not UTF-8 text") from None
    except (IndexError, yaml.YAMLError):
        raise InputError(f"{name} cannot be edited: its document {document_index + 1} was not found") from None
    except PatchError as error:
        raise InputError(f"{name} cannot be edited: {make_printable(str(error))}") from None
    return mark + source.encode()


def _read(source: str, name: str) -> list[Any]:
    return parse_documents(InputContent(name, source.encode()))


def _with_parents(document: object, operation: PatchOperation) -> PatchOperation:
    path = parse_json_pointer(operation["path"])
    if not path:
        raise PatchError("a whole document cannot be replaced")
    if operation["op"] != "add" or value_at(document, path[:-1]) is not None:
        return operation
    if path[-1] == "-":
        return make_set_operation(document, path[:-1], [operation["value"]])
    return make_set_operation(document, path, operation["value"])


def _small_steps(before: object, after: object, path: FieldPath = ()) -> Iterator[PatchOperation]:
    """Leaves alone what the two share, so that its comments stay and the diff does not show it."""
    if before == after and type(before) is type(after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in after.items():
            if key in before:
                yield from _small_steps(before[key], value, (*path, key))
            else:
                yield {"op": "add", "path": to_json_pointer((*path, key)), "value": value}
        yield from (make_remove_operation((*path, key)) for key in before if key not in after)
    elif isinstance(before, list) and isinstance(after, list):
        pairs = list(zip(before, after, strict=False))
        if len(before) == len(after):
            for position, (old, new) in enumerate(pairs):
                yield from _small_steps(old, new, (*path, position))
            return
        at = next((position for position, (old, new) in enumerate(pairs) if old != new), len(pairs))
        if len(after) > len(before):
            yield {"op": "add", "path": to_json_pointer((*path, at)), "value": after[at]}
            yield from _small_steps([*before[:at], after[at], *before[at:]], after, path)
        else:
            yield make_remove_operation((*path, at))
            yield from _small_steps([*before[:at], *before[at + 1 :]], after, path)
    else:
        yield {"op": "replace", "path": to_json_pointer(path), "value": after}


class _Splicer:
    """Carries out one operation whose parent exists."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._json = False

    def apply(self, document_index: int, operation: PatchOperation) -> str:
        *way, last = parse_json_pointer(operation["path"])
        value = operation.get("value")
        spans = parse_document_spans(self._text)
        filled = [span for span in spans if span.kind != "null"]
        if not filled:
            return self._first_entry(spans, {last: value})
        parent, holder = filled[document_index], None
        self._json = parent.is_flow_style and self._text[skip_space_and_comments(self._text, parent.start + 1)] in '"{}'
        for step in way:
            holder = _entry(parent, step)
            if holder is None or holder.value.kind == "alias":
                raise PatchError(f"{operation['path']} comes from an anchor, which other values may share")
            parent = holder.value
        entry = _entry(parent, last)
        if operation["op"] == "remove":
            if entry is None:
                raise PatchError(f"{operation['path']} comes from an anchor, which other values may share")
            return self._remove(parent, entry, holder)
        if entry and operation["op"] == "replace":
            return self._replace(entry, value, flow=parent.is_flow_style)
        added = {last: value} if parent.kind == "mapping" else [value]
        if not parent.entries and not self._json and not self._in_flow(filled[document_index], way):
            return self._replace(holder, added, flow=False) if holder else self._splice(parent, to_block_yaml(added), 0)
        return self._insert(parent, added, entry)

    @staticmethod
    def _in_flow(span: YamlSpan, way: list[str]) -> bool:
        """Whether the value at the end of the way lies inside brackets."""
        for step in way[:-1]:
            span = entry.value if (entry := _entry(span, step)) else span
        return bool(way) and span.is_flow_style

    def _first_entry(self, spans: list[YamlSpan], value: object) -> str:
        written = next((span for span in spans if span.end > span.start), None)
        if written:
            return self._splice(written, to_block_yaml(value), 0)
        gap = "\n" if self._text and not self._text.endswith("\n") else ""
        return self._splice((len(self._text),) * 2, f"{gap}{to_block_yaml(value)}\n", 0)

    def _replace(self, entry: YamlEntry, value: object, *, flow: bool) -> str:
        old, indent = entry.value, self._column(entry.start) + 2
        if flow and old.end > old.start:
            return self._splice(old, self._flow(value, old.start), self._indent(old.start))
        if flow or not value or not isinstance(value, (dict, list)):
            same_line = old.end > old.start and "\n" not in self._text[entry.indicator_end : old.start]
            start = old.start if same_line else entry.indicator_end
            return self._splice((start, old.end), ("" if same_line else " ") + to_inline_yaml(value), 0)
        if entry.key is None:
            return self._splice((entry.indicator_end, old.end), " " + to_block_yaml(value), indent)
        # A comment after the old value stays on the key's line.
        end = self._line_end(old.end)
        return self._splice((entry.indicator_end, end), f"{self._text[old.end : end]}\n{to_block_yaml(value)}", indent)

    def _insert(self, parent: YamlSpan, added: object, before: YamlEntry | None) -> str:
        if not parent.entries:
            return self._splice(parent, self._flow(added, parent.start), self._indent(parent.start))
        last = parent.entries[-1]
        indent = self._column(last.start)
        if not parent.is_flow_style:
            if before:
                return self._splice((before.start,) * 2, to_block_yaml(added) + "\n", indent)
            return self._splice((self._line_end(parent.end),) * 2, "\n" + to_block_yaml(added), indent)
        own_line = self._starts_line(last.start)
        written = self._flow(added, last.start if own_line else None)[1:-1].replace("\n  ", "\n").strip()
        comma = ",\n" if own_line else ", "
        if before:
            return self._splice((before.start,) * 2, written + comma, indent)
        return self._splice((last.value.end,) * 2, comma + written, indent)

    def _remove(self, parent: YamlSpan, entry: YamlEntry, holder: YamlEntry | None) -> str:
        position = parent.entries.index(entry)
        if len(parent.entries) == 1:
            empty: object = {} if parent.kind == "mapping" else []
            if holder and not parent.is_flow_style:
                return self._replace(holder, empty, flow=False)
            return self._splice(parent, to_inline_yaml(empty), 0)
        if not parent.is_flow_style and self._starts_line(entry.start):
            rest = _REST_OF_LINE.match(self._text, entry.value.end)
            return self._splice((entry.start - self._column(entry.start), rest.end() if rest else 0), "", 0)
        if entry is parent.entries[-1]:
            return self._splice((parent.entries[position - 1].value.end, entry.value.end), "", 0)
        return self._splice((entry.start, parent.entries[position + 1].start), "", 0)

    def _flow(self, value: object, at: int | None) -> str:
        """JSON that is laid out on lines stays so."""
        if self._json and at is not None and self._indent(at):
            return json.dumps(value, ensure_ascii=False, indent=2)
        return to_inline_yaml(value, as_json=self._json)

    def _splice(self, where: YamlSpan | tuple[int, ...], new: str, indent: int) -> str:
        start, end = (where.start, where.end) if isinstance(where, YamlSpan) else where
        return self._text[:start] + new.replace("\n", self._newline + " " * indent) + self._text[end:]

    def _column(self, offset: int) -> int:
        return offset - self._text.rfind("\n", 0, offset) - 1

    def _indent(self, offset: int) -> int:
        line = self._text[offset - self._column(offset) : offset]
        return len(line) - len(line.lstrip())

    def _starts_line(self, offset: int) -> bool:
        return self._indent(offset) == self._column(offset)

    def _line_end(self, offset: int) -> int:
        found = _LINE_END.search(self._text, offset)
        return found.start() if found else offset


def _entry(parent: YamlSpan, step: str) -> YamlEntry | None:
    if parent.kind == "sequence":
        return parent.entries[int(step)] if int(step) < len(parent.entries) else None
    return next((entry for entry in reversed(parent.entries) if entry.key == step), None)
