"""Terraform text as a tree in which each value knows its bytes."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from unpend.errors import InputError
from unpend.sources.formats.content import InputContent, read_input

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

HclPath = tuple[str | int, ...]

_WRAPPERS = frozenset({"expression", "collection_value", "literal_value", "template_expr", "for_expr"})


class HclFile(NamedTuple):
    path: str
    content: InputContent

    @classmethod
    def load(cls, path: str) -> "HclFile":
        return cls(path, read_input(path))

    @property
    def text(self) -> bytes:
        return bytes(self.content.data)

    def parse(self) -> "HclBlock":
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
        return HclBlock(self, root)


class HclExpression(NamedTuple):
    file: HclFile
    node: "Node"

    @property
    def text(self) -> str:
        return get_node_text(self.node)

    @property
    def unwrapped_node(self) -> "Node":
        """Without parentheses and the grammar's wrappers."""
        node = self.node
        while node.type in _WRAPPERS and len(inner := list_child_nodes(node)) == 1:
            node = inner[0]
        return node

    @property
    def items(self) -> "list[HclExpression] | None":
        if self.unwrapped_node.type != "tuple":
            return None
        return [HclExpression(self.file, one) for one in self.unwrapped_node.children if one.type == "expression"]

    @property
    def entries(self) -> "dict[str, HclExpression] | None":
        """Those of an object whose keys are written out."""
        if self.unwrapped_node.type != "object":
            return None
        pairs = (list_child_nodes(one) for one in self.unwrapped_node.children if one.type == "object_elem")
        return {get_node_text(key).strip('"'): HclExpression(self.file, value) for key, value in pairs}

    @property
    def reference(self) -> HclPath | None:
        """("var", "pools", 0) for `var.pools[0]`, if that is all there is."""
        inner = list_child_nodes(self.unwrapped_node) if self.unwrapped_node.type == "expression" else []
        steps = read_reference_path(inner[0]) if inner and inner[0].type == "variable_expr" else ()
        return steps if steps and len(steps) == len(inner) else None

    def find_member(self, step: str | int) -> "HclExpression | None":
        members = self.entries or {str(index): item for index, item in enumerate(self.items or ())}
        return members.get(str(step))

    def arguments_of(self, function: str) -> "list[HclExpression]":
        inner = list_child_nodes(self.unwrapped_node)
        if self.unwrapped_node.type != "function_call" or get_node_text(inner[0]) != function or len(inner) < 2:
            return []
        return [HclExpression(self.file, one) for one in list_child_nodes(inner[1]) if one.type == "expression"]

    def make_error(self, cause: str) -> InputError:
        return self.file.content.error_at(self.node.start_byte, cause)


class HclBlock(NamedTuple):
    """A block, or a whole file."""

    file: HclFile
    node: "Node"

    @property
    def header(self) -> tuple[str, ...]:
        """("resource", "aws_eks_node_group", "workers")."""
        return tuple(
            get_node_text(one).strip('"') for one in self.node.children if one.type in {"identifier", "string_lit"}
        )

    @property
    def attributes(self) -> dict[str, HclExpression]:
        if objects := [one for one in self.node.children if one.type == "object"]:
            return HclExpression(self.file, objects[0]).entries or {}
        pairs = (list_child_nodes(one) for one in self._members() if one.type == "attribute")
        return {get_node_text(name): HclExpression(self.file, value) for name, value in pairs}

    def find_blocks(self, *header: str) -> "list[HclBlock]":
        nested = (HclBlock(self.file, one) for one in self._members() if one.type == "block")
        return [one for one in nested if one.header[: len(header)] == header]

    def _members(self) -> "list[Node]":
        return [member for body in self.node.children if body.type == "body" for member in body.children]


def format_hcl_path(steps: HclPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")


def get_node_text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def list_child_nodes(node: "Node") -> "list[Node]":
    return [one for one in node.named_children if one.type != "comment"]


def walk_nodes(node: "Node") -> "Iterator[Node]":
    waiting = [node]
    while waiting:
        yield (current := waiting.pop())
        waiting.extend(reversed(current.named_children))


def find_free_variables(node: "Node") -> "Iterator[Node]":
    """Where references start: all names but objects' keys and the variables of a `for`."""
    return (one for one in walk_nodes(node) if one.type == "variable_expr" and not _is_key(one) and not _is_bound(one))


def read_reference_path(name: "Node") -> HclPath:
    """A name, and the attributes and constant indexes that follow it."""
    steps: list[str | int] = [get_node_text(name)]
    node = name.next_named_sibling
    while node and node.type in {"get_attr", "index"}:
        step = get_node_text(node).strip(".[] \t\r\n")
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
