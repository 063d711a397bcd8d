"""The JSON that scripts are written against."""

from typing import Any, Literal, Protocol

import msgspec

from unpend.diagnosis.findings import AgentEntry, Entry
from unpend.diagnosis.setting import Setting
from unpend.report.pool_entries import PoolEntry


class OutputDocument(msgspec.Struct, rename="camel", kw_only=True):
    """What the output of every command holds."""

    schema_version: Literal[1] = 1
    kubernetes: str | None
    context: str | None
    namespace: str | None
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))


class PodsDocument(OutputDocument, kw_only=True):
    """The output of `why` and `fix`."""

    pods: list[Entry]


class CoverageDocument(OutputDocument, kw_only=True):
    """The output of `coverage`."""

    agents: list[AgentEntry]


class VersionEntry(msgspec.Struct):
    versions: str
    pools: list[PoolEntry]
    pods: list[Entry]


class PoolsDocument(PodsDocument, kw_only=True):
    """The output of `pools`."""

    pools: list[PoolEntry]
    waiting: list[Entry]
    module_versions: list[VersionEntry]


class CommandResult(Protocol):
    @property
    def warnings(self) -> list[str]: ...

    def to_document(self) -> OutputDocument: ...

    def render_text(self, width: int) -> str:
        """With colour codes, which `click.echo` drops where they do not belong."""


def build_common_fields(setting: Setting, namespace: str | None, warnings: list[str]) -> dict[str, Any]:
    cluster = setting.cluster
    kubernetes = str(cluster.kube_version) if cluster.detected_version or cluster.nodes else None
    return {"kubernetes": kubernetes, "context": setting.context, "namespace": namespace, "warnings": warnings}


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


def build_json_schema() -> dict[str, Any]:
    """Every key is required, and new keys are allowed."""
    from unpend.report.decode_entries import DecodeDocument
    from unpend.report.forecast_documents import CheckDocument, WhatIfDocument

    documents, definitions = msgspec.json.schema_components(
        [PodsDocument, CoverageDocument, PoolsDocument, DecodeDocument, CheckDocument, WhatIfDocument]
    )
    for definition in definitions.values():
        definition["required"] = list(definition["properties"])
        for field in definition["properties"].values():
            field.pop("default", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "anyOf": list(documents), "$defs": definitions}
