"""Writes a document as JSON or YAML."""

import msgspec

from unpend.report.contract import OutputDocument


def document_to_json(document: OutputDocument) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(document), indent=2)
    if text.isascii() and b"\x7f" not in text:
        return text + b"\n"
    # JSON escapes only the first 32 control characters, and a terminal obeys more.
    import json

    return json.dumps(document.to_dict(), indent=2).replace("\x7f", "\\u007f").encode() + b"\n"


def document_to_yaml(document: OutputDocument) -> bytes:
    return to_yaml(document.to_dict())


def to_yaml(value: object) -> bytes:
    import yaml

    from unpend.text.yaml_scalars import parse_yaml_scalar

    class Dumper(yaml.CSafeDumper):
        def represent_text(self, text: str) -> yaml.Node:
            """Quotes what PyYAML would leave bare and kubectl would not read as text: y, 1e3."""
            return self.represent_scalar(
                "tag:yaml.org,2002:str", text, None if isinstance(parse_yaml_scalar(text), str) else "'"
            )

    Dumper.add_representer(str, Dumper.represent_text)
    return yaml.dump(value, Dumper=Dumper, sort_keys=False, width=1 << 30).encode()
