"""Writes values as YAML that kubectl and Helm read back unchanged."""

import json
import sys

import yaml

from unpend.text.yaml_scalars import parse_yaml_scalar


class _Dumper(yaml.SafeDumper):
    """Writes no anchors, and indents a list under its key."""

    def ignore_aliases(self, _: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:  # noqa: ARG002, FBT001, FBT002
        super().increase_indent(flow, indentless=False)


def _represent_string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Quotes a string that would be read back as another type, such as "y" or "1e3"."""
    try:
        is_safe_unquoted = text.isprintable() and parse_yaml_scalar(text) == text
    except ValueError:
        is_safe_unquoted = False
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_safe_unquoted else '"')


_Dumper.add_representer(str, _represent_string)


def to_block_yaml(value: object) -> str:
    """Writes a value in block style, without a final line end."""
    return _dump(value, is_flow_style=False)


def to_inline_yaml(value: object, *, as_json: bool = False) -> str:
    """Writes a value on one line."""
    if as_json:
        return json.dumps(value, ensure_ascii=False)
    # Inside a list, a string is quoted if it holds a comma or a bracket, so the result is safe anywhere.
    return _dump([value], is_flow_style=True)[1:-1]


def _dump(value: object, *, is_flow_style: bool) -> str:
    text = yaml.dump(
        value, Dumper=_Dumper, default_flow_style=is_flow_style, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )
    return text.removesuffix("\n...\n").removesuffix("\n")
