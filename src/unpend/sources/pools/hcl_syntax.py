"""Terraform text as a tree in which each value knows its bytes."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from unpend.errors import InputError
from unpend.sources.content import Content, load

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

Steps = tuple[str | int, ...]

_WRAPPERS = frozenset({"expression", "collection_value", "literal_value", "template_expr", "for_expr"})


class File(NamedTuple):
    path: str
    content: Content

    @classmethod
    def load(cls, path: str) -> "File":
        return cls(path, load(path))

    @property
    def text(self) -> bytes:
        return bytes(self.content.data)

    def parse(self) -> "Block":
        root = _parser().parse(self.text).root_node
        if root.has_error:
            # The text itself is not quoted: it may be a secret.
            fault = _first_fault(root)
            cause = (
                "something is left open or missing"
                if fault.is_missing
                else "check the brackets and quotes from here on"
            )
            raise self.content.error_at(fault.start_byte, f"is not valid Terraform; {cause}")
        return Block(self, root)


class Expression(NamedTuple):
    file: File
    node: "Node"

    @property
    def text(self) -> str:
        return text_of(self.node)

    @property
    def core(self) -> "Node":
        """Without parentheses and the grammar's wrappers."""
        node = self.node
        while node.type in _WRAPPERS and len(inner := parts(node)) == 1:
            node = inner[0]
        return node

    @property
    def items(self) -> "list[Expression] | None":
        if self.core.type != "tuple":
            return None
        return [Expression(self.file, one) for one in self.core.children if one.type == "expression"]

    @property
    def entries(self) -> "dict[str, Expression] | None":
        """Those of an object whose keys are written out."""
        if self.core.type != "object":
            return None
        pairs = (parts(one) for one in self.core.children if one.type == "object_elem")
        return {text_of(key).strip('"'): Expression(self.file, value) for key, value in pairs}

    @property
    def reference(self) -> Steps | None:
        """("var", "pools", 0) for `var.pools[0]`, if that is all there is."""
        inner = parts(self.core) if self.core.type == "expression" else []
        steps = steps_from(inner[0]) if inner and inner[0].type == "variable_expr" else ()
        return steps if steps and len(steps) == len(inner) else None

    def member(self, step: str | int) -> "Expression | None":
        members = self.entries or {str(index): item for index, item in enumerate(self.items or ())}
        return members.get(str(step))

    def arguments(self, function: str) -> "list[Expression]":
        inner = parts(self.core)
        if self.core.type != "function_call" or text_of(inner[0]) != function or len(inner) < 2:
            return []
        return [Expression(self.file, one) for one in parts(inner[1]) if one.type == "expression"]

    def error(self, cause: str) -> InputError:
        return self.file.content.error_at(self.node.start_byte, cause)


class Block(NamedTuple):
    """A block, or a whole file."""

    file: File
    node: "Node"

    @property
    def header(self) -> tuple[str, ...]:
        """("resource", "aws_eks_node_group", "workers")."""
        return tuple(text_of(one).strip('"') for one in self.node.children if one.type in {"identifier", "string_lit"})

    @property
    def attributes(self) -> dict[str, Expression]:
        if objects := [one for one in self.node.children if one.type == "object"]:
            return Expression(self.file, objects[0]).entries or {}
        pairs = (parts(one) for one in self._members() if one.type == "attribute")
        return {text_of(name): Expression(self.file, value) for name, value in pairs}

    def blocks(self, *header: str) -> "list[Block]":
        nested = (Block(self.file, one) for one in self._members() if one.type == "block")
        return [one for one in nested if one.header[: len(header)] == header]

    def _members(self) -> "list[Node]":
        return [member for body in self.node.children if body.type == "body" for member in body.children]


def spelled(steps: Steps) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def parts(node: "Node") -> "list[Node]":
    return [one for one in node.named_children if one.type != "comment"]


def descendants(node: "Node") -> "Iterator[Node]":
    waiting = [node]
    while waiting:
        yield (current := waiting.pop())
        waiting.extend(reversed(current.named_children))


def free_names(node: "Node") -> "Iterator[Node]":
    """Where references start: all names but objects' keys and the variables of a `for`."""
    return (one for one in descendants(node) if one.type == "variable_expr" and not _is_key(one) and not _is_bound(one))


def steps_from(name: "Node") -> Steps:
    """A name, and the attributes and constant indexes that follow it."""
    steps: list[str | int] = [text_of(name)]
    node = name.next_named_sibling
    while node and node.type in {"get_attr", "index"}:
        step = text_of(node).strip(".[] \t\r\n")
        if step.isdecimal():
            steps.append(int(step))
        elif node.type == "get_attr" or (step.startswith('"') and "${" not in step):
            steps.append(step.strip('"'))
        else:
            break
        node = node.next_named_sibling
    return tuple(steps)


def _is_key(name: "Node") -> bool:
    holder = name.parent
    entry = holder and holder.parent
    return bool(holder and entry and holder.child_count == 1 and entry.child_by_field_name("key") == holder)


def _is_bound(name: "Node") -> bool:
    node = name
    while parent := node.parent:
        for intro in parent.children[:3]:
            is_intro = intro.type in {"for_intro", "template_for_start"} and intro != node
            if is_intro and any(one.type == "identifier" and one.text == name.text for one in intro.children):
                return True
        node = parent
    return False


def _first_fault(node: "Node") -> "Node":
    while inner := next((one for one in node.children if one.has_error), None):
        node = inner
    return node


@cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_hcl

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_hcl.language()))
