"""Values as YAML that kubectl and Helm read back unchanged."""

import json
import sys

import yaml

from unpend.text.yaml_scalars import parse_yaml_scalar


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, _: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:  # noqa: ARG002, FBT001, FBT002
        super().increase_indent(flow, indentless=False)


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    try:
        plain = text.isprintable() and parse_yaml_scalar(text) == text
    except ValueError:
        plain = False
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else '"')


_Dumper.add_representer(str, _represent_text)


def to_block_yaml(value: object) -> str:
    """In block style, without a final line end."""
    return _dump(value, flow=False)


def to_inline_yaml(value: object, *, as_json: bool = False) -> str:
    """On one line."""
    return json.dumps(value, ensure_ascii=False) if as_json else _dump([value], flow=True)[1:-1]


def _dump(value: object, *, flow: bool) -> str:
    text = yaml.dump(
        value, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )
    return text.removesuffix("\n...\n").removesuffix("\n")
