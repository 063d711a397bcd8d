"""The JSON Schema of every command's output, which is published as docs/report.schema.json."""

from typing import Any

import msgspec

from unpend.report.contract import (
    CheckDocument,
    CoverageDocument,
    DecodeDocument,
    PodsDocument,
    PoolsDocument,
    WhatIfDocument,
)


def build_json_schema() -> dict[str, Any]:
    """Builds a schema in which every key is required, and new keys are allowed."""
    documents, definitions = msgspec.json.schema_components(
        [PodsDocument, CoverageDocument, PoolsDocument, DecodeDocument, CheckDocument, WhatIfDocument]
    )
    for definition in definitions.values():
        definition["required"] = list(definition["properties"])
        for field in definition["properties"].values():
            field.pop("default", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "anyOf": list(documents), "$defs": definitions}
