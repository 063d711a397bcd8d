"""The line on which each object of a file starts."""

from collections.abc import Iterator
from contextlib import suppress

import yaml

from unpend.sources.formats.content import InputContent


def find_object_lines(content: InputContent) -> dict[tuple[str, str], list[int]]:
    """By kind and name, in order. For a file that has been read already, and so is within the limits."""
    found: dict[tuple[str, str], list[int]] = {}
    # JSON may be indented with tabs, which YAML refuses.
    text = bytes(content.data[content.start :]).replace(b"\t", b" ")
    with suppress(yaml.YAMLError):
        for root in yaml.compose_all(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            for node in _objects(root):
                kind, name = _member(node, "kind"), _member(_member(node, "metadata"), "name")
                key = (str(kind.value) if kind else "", str(name.value) if name else "")
                found.setdefault(key, []).append(node.start_mark.line + 1)
    return found


def _objects(root: yaml.Node) -> Iterator[yaml.Node]:
    items = _member(root, "items")
    yield from items.value if isinstance(items, yaml.SequenceNode) else [root]


def _member(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)
