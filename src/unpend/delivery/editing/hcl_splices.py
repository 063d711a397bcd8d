"""Small changes of Terraform text, in the layout of what surrounds them."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from unpend.errors import InputError
from unpend.sources.pools.hcl.evaluation import UnknownValue, to_hcl_literal
from unpend.sources.pools.hcl.syntax import HclBlock, HclExpression, HclFile, list_child_nodes

if TYPE_CHECKING:
    from tree_sitter import Node

_NAME = re.compile(r"(?!for$)[A-Za-z_][\w-]*", re.ASCII)
_INDENT = re.compile(rb"[ \t]*")
_COMMA = re.compile(rb"[ \t]*,")
_REST_OF_LINE = re.compile(rb"[ \t]*(?:(?:#|//)[^\r\n]*)?(?=\r?\n|\Z)")
_LINE_END = re.compile(rb"\r?\n|")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def apply_splices(file: HclFile, splices: Iterable[Splice]) -> HclFile:
    text = file.text
    newline = "\r\n" if b"\r\n" in text else "\n"
    for start, end, new in reversed(sorted(splices, key=lambda one: one.start)):  # noqa: C413
        text = text[:start] + re.sub(r"\r?\n", newline, new).encode() + text[end:]
    return HclFile(file.path, file.content._replace(data=text))


def to_hcl(value: object) -> str:
    if isinstance(value, UnknownValue):
        raise InputError(value.cause)
    if isinstance(value, list):
        return f"[{', '.join(map(to_hcl, value))}]"
    if isinstance(value, dict):
        entries = [f"{_key(key)} = {to_hcl(member)}" for key, member in value.items() if member is not None]
        return f"{{ {', '.join(entries)} }}" if entries else "{}"
    return to_hcl_literal(value)


def replace_expression(place: HclExpression, text: str) -> list[Splice]:
    return [Splice(place.node.start_byte, place.node.end_byte, text)]


def add_attribute(holder: HclExpression | HclBlock, key: str, text: str) -> list[Splice]:
    """Adds an entry to an object, or an attribute to a block."""
    if isinstance(holder, HclExpression):
        is_json = holder.file.path.endswith(".json")
        return append_member(holder, f"{to_hcl_literal(key)}: {text}" if is_json else f"{_key(key)} = {text}")
    members = [one.node.parent for one in holder.attributes.values() if one.node.parent]
    if members and _starts_line(holder.file, members[-1]):
        return _after(holder.file, members[-1], f"{key} = {text}", is_list=False)
    # A block on one line may hold only one attribute.
    opening, closing = (
        next(one for one in holder.node.children if one.type == f"block_{end}") for end in ("start", "end")
    )
    indent = _indent(holder.file, holder.node)
    if opening.start_point.row != closing.start_point.row:
        return [Splice(opening.end_byte, opening.end_byte, f"\n{indent}  {key} = {text}")]
    lines = [holder.file.text[opening.end_byte : closing.start_byte].decode().strip(), f"{key} = {text}"]
    body = "".join(f"\n{indent}  {line}" for line in lines if line)
    return [Splice(opening.end_byte, closing.start_byte, f"{body}\n{indent}")]


def append_member(container: HclExpression, text: str) -> list[Splice]:
    opening, *members, _ = list_child_nodes(container.unwrapped_node)
    is_list = container.items is not None
    if members:
        return _after(container.file, members[-1], text, is_list=is_list)
    return [Splice(opening.end_byte, opening.end_byte, text if is_list else f" {text} ")]


def remove_member(file: HclFile, member: "Node") -> list[Splice]:
    """An item, entry or block with its comma, and its line if it has that to itself."""
    text, start, end = file.text, member.start_byte, member.end_byte
    if comma := _COMMA.match(text, end):
        end = comma.end()
    if _starts_line(file, member) and (rest := _REST_OF_LINE.match(text, end)):
        return [Splice(text.rfind(b"\n", 0, start) + 1, _end_of(_LINE_END, text, rest.end()), "")]
    if comma:
        return [Splice(start, _end_of(_INDENT, text, end), "")]
    before = text[:start].rstrip(b" \t")
    return [Splice(len(before) - 1 if before.endswith(b",") else start, end, "")]


def copy_block(block: HclBlock, label: str) -> list[Splice]:
    """A copy after the block, with another last label."""
    text, old = block.file.text, [one for one in block.node.children if one.type in {"identifier", "string_lit"}][-1]
    pieces: Sequence[bytes] = text[block.node.start_byte : old.start_byte], text[old.end_byte : block.node.end_byte]
    end = _end_of(_REST_OF_LINE, text, block.node.end_byte)
    return [Splice(end, end, "\n\n" + to_hcl_literal(label).join(one.decode() for one in pieces))]


def _after(file: HclFile, last: "Node", text: str, *, is_list: bool) -> list[Splice]:
    comma = _COMMA.match(file.text, last.end_byte)
    rest = _REST_OF_LINE.match(file.text, comma.end() if comma else last.end_byte)
    if not rest or not _starts_line(file, last):
        return [Splice(last.end_byte, last.end_byte, f", {text}")]
    line = Splice(rest.end(), rest.end(), f"\n{_indent(file, last)}{text}{',' if comma else ''}")
    needs_comma = not comma and (is_list or file.path.endswith(".json"))
    return [Splice(last.end_byte, last.end_byte, "," if needs_comma else ""), line]


def _key(key: str) -> str:
    return key if _NAME.fullmatch(key) else to_hcl_literal(key)


def _end_of(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    return found.end() if (found := pattern.match(text, start)) else start


def _indent(file: HclFile, node: "Node") -> str:
    start = file.text.rfind(b"\n", 0, node.start_byte) + 1
    return file.text[start : _end_of(_INDENT, file.text, start)].decode()


def _starts_line(file: HclFile, node: "Node") -> bool:
    return not file.text[: node.start_byte].rpartition(b"\n")[2].strip()
