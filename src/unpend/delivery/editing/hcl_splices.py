"""Makes small changes to Terraform text, in the layout of what surrounds them.

The functions here describe a change as a list of splices, and `apply_splices` carries it out.
"""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from unpend.errors import InputError
from unpend.sources.pools.hcl.syntax import HclBlock, HclExpression, HclFile, find_child_nodes, list_child_nodes
from unpend.sources.pools.hcl.values import UnknownValue, to_hcl_literal

if TYPE_CHECKING:
    from tree_sitter import Node

_BARE_KEY = re.compile(r"(?!for$)[A-Za-z_][\w-]*", re.ASCII)
_SPACES = re.compile(rb"[ \t]*")
_COMMA = re.compile(rb"[ \t]*,")
# Matches only if the rest of the line is blank or a comment.
_BLANK_REST_OF_LINE = re.compile(rb"[ \t]*(?:(?:#|//)[^\r\n]*)?(?=\r?\n|\Z)")
_LINE_END = re.compile(rb"\r?\n|")


class Splice(NamedTuple):
    """New text for a range of a file's bytes."""

    start: int
    end: int
    text: str

    @classmethod
    def insert(cls, offset: int, text: str) -> "Splice":
        return cls(offset, offset, text)


def apply_splices(file: HclFile, splices: Iterable[Splice]) -> HclFile:
    """Returns the edited file, with its own kind of line ends. Insertions at one offset keep their order."""
    text = file.text
    newline = "\r\n" if b"\r\n" in text else "\n"
    in_text_order = sorted(splices, key=lambda splice: splice.start)
    for start, end, new_text in reversed(in_text_order):
        text = text[:start] + re.sub(r"\r?\n", newline, new_text).encode() + text[end:]
    return HclFile(file.path, file.content._replace(data=text))


def to_hcl(value: object) -> str:
    """Writes a value as Terraform text on one line. Raises InputError if a part of it is unknown."""
    if isinstance(value, UnknownValue):
        raise InputError(value.cause)
    if isinstance(value, list):
        return f"[{', '.join(map(to_hcl, value))}]"
    if isinstance(value, dict):
        entries = [f"{_format_key(key)} = {to_hcl(member)}" for key, member in value.items() if member is not None]
        return f"{{ {', '.join(entries)} }}" if entries else "{}"
    return to_hcl_literal(value)


def rewrite_value(expression: HclExpression, old: object, new: object) -> list[Splice]:
    """Changes an expression's value from `old` to `new`. Where it can, it keeps the text of the members that stay."""
    splices = None
    if isinstance(old, list) and isinstance(new, list) and old != new:
        splices = _rewrite_list(expression, old, new)
    elif isinstance(old, dict) and isinstance(new, dict):
        splices = _remove_single_entry(expression, old, new)
    return splices or _replace_expression(expression, to_hcl(new))


def add_entry(expression: HclExpression, key: str, value_text: str) -> list[Splice]:
    """Adds an entry to an object that is written out, or wraps any other expression in merge()."""
    if expression.entries is None:
        return _replace_expression(expression, f"merge({expression.text}, {{ {_format_key(key)} = {value_text} }})")
    if _is_json(expression.file):
        return _append_member(expression, f"{to_hcl_literal(key)}: {value_text}")
    return _append_member(expression, f"{_format_key(key)} = {value_text}")


def append_items(expression: HclExpression, items_text: str) -> list[Splice]:
    """Appends items to a list that is written out, or wraps any other expression in concat()."""
    if expression.items is None:
        return _replace_expression(expression, f"concat({expression.text}, [{items_text}])")
    return _append_member(expression, items_text)


def add_attribute(block: HclBlock, name: str, value_text: str) -> list[Splice]:
    attribute_text = f"{name} = {value_text}"
    attributes = [value.node.parent for value in block.attributes.values() if value.node.parent]
    if attributes and _is_first_on_line(block.file, attributes[-1]):
        return _insert_after(block.file, attributes[-1], attribute_text, is_list=False)
    opening = find_child_nodes(block.node, "block_start")[0]
    closing = find_child_nodes(block.node, "block_end")[0]
    indent = _read_indent(block.file, block.node)
    if opening.start_point.row != closing.start_point.row:
        return [Splice.insert(opening.end_byte, f"\n{indent}  {attribute_text}")]
    # A block on one line may hold only one attribute, so it is spread over several lines.
    old_body = block.file.text[opening.end_byte : closing.start_byte].decode().strip()
    new_body = "".join(f"\n{indent}  {line}" for line in (old_body, attribute_text) if line)
    return [Splice(opening.end_byte, closing.start_byte, f"{new_body}\n{indent}")]


def remove_member(file: HclFile, member: "Node") -> list[Splice]:
    """Removes an item, an entry or a block with its comma, and with its line if it has that to itself."""
    text = file.text
    start = member.start_byte
    comma = _COMMA.match(text, member.end_byte)
    end = comma.end() if comma else member.end_byte
    rest_of_line = _BLANK_REST_OF_LINE.match(text, end)
    if rest_of_line and _is_first_on_line(file, member):
        return [Splice(_find_line_start(file, member), _skip(_LINE_END, text, rest_of_line.end()), "")]
    if comma:
        return [Splice(start, _skip(_SPACES, text, end), "")]
    text_before = text[:start].rstrip(b" \t")
    if text_before.endswith(b","):
        start = len(text_before) - 1
    return [Splice(start, end, "")]


def copy_block(block: HclBlock, label: str) -> list[Splice]:
    """Inserts a copy after the block, with `label` in place of its last label."""
    text = block.file.text
    old_label = block.header_nodes[-1]
    before_label = text[block.node.start_byte : old_label.start_byte].decode()
    after_label = text[old_label.end_byte : block.node.end_byte].decode()
    offset = _skip(_BLANK_REST_OF_LINE, text, block.node.end_byte)
    return [Splice.insert(offset, f"\n\n{before_label}{to_hcl_literal(label)}{after_label}")]


def _rewrite_list(expression: HclExpression, old: list[Any], new: list[Any]) -> list[Splice] | None:
    """Appends items, or removes or replaces a single one. Returns None for any other change."""
    if new[: len(old)] == old:
        return append_items(expression, ", ".join(map(to_hcl, new[len(old) :])))
    items = expression.items or []
    if len(items) != len(old):
        return None
    changed_index = next(index for index, item in enumerate(old) if index >= len(new) or new[index] != item)
    later_items = old[changed_index + 1 :]
    if new[changed_index:] == later_items:
        return remove_member(expression.file, items[changed_index].node)
    if new[changed_index + 1 :] == later_items:
        return _replace_expression(items[changed_index], to_hcl(new[changed_index]))
    return None


def _remove_single_entry(expression: HclExpression, old: dict[str, Any], new: dict[str, Any]) -> list[Splice] | None:
    """Removes the entry that `new` lacks. Returns None unless there is exactly one, and it is written out."""
    removed_keys = [key for key in old if key not in new]
    if len(removed_keys) != 1:
        return None
    value = expression.find_member(removed_keys[0])
    if not value or not value.node.parent:
        return None
    return remove_member(expression.file, value.node.parent)


def _replace_expression(expression: HclExpression, text: str) -> list[Splice]:
    return [Splice(expression.node.start_byte, expression.node.end_byte, text)]


def _append_member(container: HclExpression, text: str) -> list[Splice]:
    opening, *members, _ = list_child_nodes(container.unwrapped_node)
    is_list = container.items is not None
    if members:
        return _insert_after(container.file, members[-1], text, is_list=is_list)
    return [Splice.insert(opening.end_byte, text if is_list else f" {text} ")]


def _insert_after(file: HclFile, last_member: "Node", text: str, *, is_list: bool) -> list[Splice]:
    """Inserts a member after the last: on a line of its own if the last has one, and otherwise on the same line."""
    comma = _COMMA.match(file.text, last_member.end_byte)
    rest_of_line = _BLANK_REST_OF_LINE.match(file.text, comma.end() if comma else last_member.end_byte)
    if not rest_of_line or not _is_first_on_line(file, last_member):
        return [Splice.insert(last_member.end_byte, f", {text}")]
    new_line = f"\n{_read_indent(file, last_member)}{text}"
    if comma:
        return [Splice.insert(rest_of_line.end(), f"{new_line},")]
    if is_list or _is_json(file):
        return [Splice.insert(last_member.end_byte, ","), Splice.insert(rest_of_line.end(), new_line)]
    return [Splice.insert(rest_of_line.end(), new_line)]


def _format_key(key: str) -> str:
    return key if _BARE_KEY.fullmatch(key) else to_hcl_literal(key)


def _is_json(file: HclFile) -> bool:
    return file.path.endswith(".json")


def _skip(pattern: re.Pattern[bytes], text: bytes, offset: int) -> int:
    """Returns the offset after the pattern, or the same offset if it does not match there."""
    match = pattern.match(text, offset)
    return match.end() if match else offset


def _find_line_start(file: HclFile, node: "Node") -> int:
    return file.text.rfind(b"\n", 0, node.start_byte) + 1


def _read_indent(file: HclFile, node: "Node") -> str:
    line_start = _find_line_start(file, node)
    return file.text[line_start : _skip(_SPACES, file.text, line_start)].decode()


def _is_first_on_line(file: HclFile, node: "Node") -> bool:
    return not file.text[_find_line_start(file, node) : node.start_byte].strip()
