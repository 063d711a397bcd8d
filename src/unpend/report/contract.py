"""The JSON that scripts are written against."""

from typing import Any, Literal

import msgspec

from unpend.diagnosis.findings import Entry


class Document(msgspec.Struct, rename="camel", kw_only=True):
    """The output of `unpend why -o json`."""

    schema_version: Literal[1] = 1
    kubernetes: str | None
    context: str | None
    namespace: str | None
    warnings: list[str]
    pods: list[Entry]


def as_json(document: Document) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(document), indent=2)
    if text.isascii() and b"\x7f" not in text:
        return text + b"\n"
    # JSON escapes only the first 32 control characters, and a terminal obeys more.
    import json

    return json.dumps(msgspec.to_builtins(document), indent=2).replace("\x7f", "\\u007f").encode() + b"\n"


def as_yaml(document: Document) -> bytes:
    import yaml

    plain = msgspec.to_builtins(document)
    return yaml.dump(plain, Dumper=yaml.CSafeDumper, sort_keys=False, width=1 << 30).encode()


def schema() -> dict[str, Any]:
    """Every key is required, and new keys are allowed."""
    result = msgspec.json.schema(Document)
    for definition in result["$defs"].values():
        definition["required"] = list(definition["properties"])
        for field in definition["properties"].values():
            field.pop("default", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **result}
