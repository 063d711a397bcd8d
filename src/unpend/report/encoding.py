"""Writes a document, or plain values, as JSON or YAML."""

import msgspec


def encode_json(value: object) -> bytes:
    """Indents, and escapes every character that a terminal might obey."""
    encoded = msgspec.json.format(msgspec.json.encode(value), indent=2)
    if encoded.isascii() and b"\x7f" not in encoded:
        return encoded + b"\n"
    # JSON escapes only the first 32 control characters, and a terminal obeys more.
    import json

    return json.dumps(msgspec.to_builtins(value), indent=2).replace("\x7f", "\\u007f").encode() + b"\n"


def encode_yaml(value: object) -> bytes:
    """Keeps the order of keys, and folds no line."""
    import yaml

    from unpend.text.yaml_scalars import parse_yaml_scalar

    class Dumper(yaml.CSafeDumper):
        def represent_text(self, text: str) -> yaml.Node:
            """Quotes what PyYAML would leave bare and kubectl would not read as text: y, 1e3."""
            style = None if isinstance(parse_yaml_scalar(text), str) else "'"
            return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    Dumper.add_representer(str, Dumper.represent_text)
    plain_value = msgspec.to_builtins(value) if isinstance(value, msgspec.Struct) else value
    return yaml.dump(plain_value, Dumper=Dumper, sort_keys=False, width=1 << 30).encode()
