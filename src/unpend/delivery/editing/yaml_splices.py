"""Carries out one patch operation on YAML or JSON text, in the layout of what surrounds the change."""

import json
import re

from unpend.delivery.editing.yaml_format import to_block_yaml, to_inline_yaml
from unpend.delivery.editing.yaml_spans import YamlEntry, YamlSpan, parse_document_spans, skip_space_and_comments
from unpend.model.patches import PatchError, PatchOperation, parse_json_pointer

_LINE_END = re.compile(r"\r|\n|\Z")
_REST_OF_LINE = re.compile(r"[^\n]*\n?")


def splice_operation(text: str, document_index: int, operation: PatchOperation) -> str:
    """Returns the text after an add, replace or remove whose parent exists. Empty documents are not counted."""
    all_documents = parse_document_spans(text)
    documents = [document for document in all_documents if document.kind != "null"]
    if not documents:
        key = parse_json_pointer(operation["path"])[-1]
        return _Splicer(text, is_json=False).write_first_document(all_documents, {key: operation.get("value")})
    document = documents[document_index]
    return _Splicer(text, is_json=_is_json(text, document)).apply(document, operation)


def _is_json(text: str, document: YamlSpan) -> bool:
    return document.is_flow_style and text[skip_space_and_comments(text, document.start + 1)] in '"{}'


def _make_anchor_error(operation: PatchOperation) -> PatchError:
    return PatchError(f"{operation['path']} comes from an anchor, which other values may share")


class _Splicer:
    """Holds the text before one change. Each method that makes a change returns the whole new text."""

    def __init__(self, text: str, *, is_json: bool) -> None:
        self._text = text
        self._is_json = is_json
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def write_first_document(self, empty_documents: list[YamlSpan], value: object) -> str:
        """Puts a value into a file that has none: in place of a written null, or else at its end."""
        for document in empty_documents:
            if document.has_text:
                return self._splice(document.start, document.end, to_block_yaml(value))
        new_text = to_block_yaml(value) + "\n"
        if self._text and not self._text.endswith("\n"):
            new_text = "\n" + new_text
        return self._insert_text(len(self._text), new_text)

    def apply(self, document: YamlSpan, operation: PatchOperation) -> str:
        *parent_path, key = parse_json_pointer(operation["path"])
        value = operation.get("value")
        parent = document
        # The entry whose value is the parent. The document itself has none.
        parent_entry = None
        is_parent_inside_brackets = False
        for step in parent_path:
            parent_entry = parent.find_entry(step)
            if parent_entry is None or parent_entry.value.kind == "alias":
                raise _make_anchor_error(operation)
            is_parent_inside_brackets = parent.is_flow_style
            parent = parent_entry.value

        entry = parent.find_entry(key)
        if operation["op"] == "remove":
            if entry is None:
                raise _make_anchor_error(operation)
            return self._remove_entry(parent, entry, parent_entry)
        if entry and operation["op"] == "replace":
            return self._replace_value(entry, value, is_inside_brackets=parent.is_flow_style)
        addition = {key: value} if parent.kind == "mapping" else [value]
        if not parent.entries:
            return self._fill_empty(parent, parent_entry, addition, is_inside_brackets=is_parent_inside_brackets)
        if parent.is_flow_style:
            return self._insert_into_flow(parent, addition, next_entry=entry)
        return self._insert_into_block(parent, addition, next_entry=entry)

    def _replace_value(self, entry: YamlEntry, value: object, *, is_inside_brackets: bool) -> str:
        old = entry.value
        if is_inside_brackets and old.has_text:
            return self._replace_with_flow(old, value)
        has_members = bool(value) and isinstance(value, (dict, list))
        if is_inside_brackets or not has_members:
            is_on_key_line = old.has_text and "\n" not in self._text[entry.indicator_end : old.start]
            if is_on_key_line:
                return self._splice(old.start, old.end, to_inline_yaml(value))
            return self._splice(entry.indicator_end, old.end, " " + to_inline_yaml(value))
        indent = self._column_of(entry.start) + 2
        if entry.key is None:
            return self._splice(entry.indicator_end, old.end, " " + to_block_yaml(value), indent)
        # A comment after the old value stays on the key's line.
        line_end = self._find_line_end(old.end)
        comment = self._text[old.end : line_end]
        return self._splice(entry.indicator_end, line_end, f"{comment}\n{to_block_yaml(value)}", indent)

    def _replace_with_flow(self, old: YamlSpan, value: object) -> str:
        indent = self._indent_of(old.start)
        return self._splice(old.start, old.end, self._format_flow(value, is_indented=indent > 0), indent)

    def _fill_empty(
        self, parent: YamlSpan, parent_entry: YamlEntry | None, addition: object, *, is_inside_brackets: bool
    ) -> str:
        """Gives a {} or a [] its first member, in block style where that is possible."""
        if self._is_json or is_inside_brackets:
            return self._replace_with_flow(parent, addition)
        if parent_entry:
            return self._replace_value(parent_entry, addition, is_inside_brackets=False)
        return self._splice(parent.start, parent.end, to_block_yaml(addition))

    def _insert_into_block(self, parent: YamlSpan, addition: object, next_entry: YamlEntry | None) -> str:
        indent = self._column_of(parent.entries[-1].start)
        if next_entry:
            return self._insert_text(next_entry.start, to_block_yaml(addition) + "\n", indent)
        return self._insert_text(self._find_line_end(parent.end), "\n" + to_block_yaml(addition), indent)

    def _insert_into_flow(self, parent: YamlSpan, addition: object, next_entry: YamlEntry | None) -> str:
        last_entry = parent.entries[-1]
        indent = self._column_of(last_entry.start)
        has_own_line = self._is_first_on_line(last_entry.start)
        bracketed_text = self._format_flow(addition, is_indented=has_own_line and indent > 0)
        # The parent has the brackets already, so they go, and so does the level of indentation inside them.
        member_text = bracketed_text[1:-1].replace("\n  ", "\n").strip()
        separator = ",\n" if has_own_line else ", "
        if next_entry:
            return self._insert_text(next_entry.start, member_text + separator, indent)
        return self._insert_text(last_entry.value.end, separator + member_text, indent)

    def _remove_entry(self, parent: YamlSpan, entry: YamlEntry, parent_entry: YamlEntry | None) -> str:
        if len(parent.entries) == 1:
            empty: object = {} if parent.kind == "mapping" else []
            if parent_entry and not parent.is_flow_style:
                return self._replace_value(parent_entry, empty, is_inside_brackets=False)
            return self._splice(parent.start, parent.end, to_inline_yaml(empty))
        if not parent.is_flow_style and self._is_first_on_line(entry.start):
            line_start = entry.start - self._column_of(entry.start)
            rest_of_line = _REST_OF_LINE.match(self._text, entry.value.end)
            return self._splice(line_start, rest_of_line.end() if rest_of_line else entry.value.end, "")
        if entry is parent.entries[-1]:
            return self._splice(parent.entries[-2].value.end, entry.value.end, "")
        next_entry = parent.entries[parent.entries.index(entry) + 1]
        return self._splice(entry.start, next_entry.start, "")

    def _format_flow(self, value: object, *, is_indented: bool) -> str:
        """Writes a value for use inside brackets. JSON that is laid out on indented lines stays so."""
        if self._is_json and is_indented:
            return json.dumps(value, ensure_ascii=False, indent=2)
        return to_inline_yaml(value, as_json=self._is_json)

    def _insert_text(self, offset: int, new_text: str, indent: int = 0) -> str:
        return self._splice(offset, offset, new_text, indent)

    def _splice(self, start: int, end: int, new_text: str, indent: int = 0) -> str:
        """Replaces a range of the text. Each line of the new text after the first is indented."""
        return self._text[:start] + new_text.replace("\n", self._newline + " " * indent) + self._text[end:]

    def _column_of(self, offset: int) -> int:
        return offset - self._text.rfind("\n", 0, offset) - 1

    def _indent_of(self, offset: int) -> int:
        line_so_far = self._text[offset - self._column_of(offset) : offset]
        return len(line_so_far) - len(line_so_far.lstrip())

    def _is_first_on_line(self, offset: int) -> bool:
        return self._indent_of(offset) == self._column_of(offset)

    def _find_line_end(self, offset: int) -> int:
        match = _LINE_END.search(self._text, offset)
        return match.start() if match else offset
