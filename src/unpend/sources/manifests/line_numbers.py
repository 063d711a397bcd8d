"""Finds the line on which each object of a file starts."""

from contextlib import suppress

import yaml

from unpend.sources.formats.content import InputContent
from unpend.sources.formats.yaml_to_json import YamlParser


def find_object_lines(content: InputContent) -> dict[tuple[str, str], list[int]]:
    """Gives the lines by kind and name, in order. The file must have been parsed already, and so be within limits."""
    lines: dict[tuple[str, str], list[int]] = {}
    # JSON may be indented with tabs, which YAML refuses.
    text = bytes(content.data[content.start :]).replace(b"\t", b" ")
    with suppress(yaml.YAMLError):
        for root in yaml.compose_all(text, Loader=YamlParser):
            items = _find_member(root, "items")
            nodes = items.value if isinstance(items, yaml.SequenceNode) else [root]
            for node in nodes:
                key = _read_text(node, "kind"), _read_text(_find_member(node, "metadata"), "name")
                lines.setdefault(key, []).append(node.start_mark.line + 1)
    return lines


def _read_text(mapping: yaml.Node | None, key: str) -> str:
    member = _find_member(mapping, key)
    return str(member.value) if member else ""


def _find_member(mapping: yaml.Node | None, key: str) -> yaml.Node | None:
    if not isinstance(mapping, yaml.MappingNode):
        return None
    return next((value for name, value in mapping.value if name.value == key), None)
