"""Converts objects to plain values and back, so that a patch can be written for an object and tried on it."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from unpend.model import quantities
from unpend.model.meta import ApiObject, ObjectT
from unpend.model.patches import PatchOperation, apply_patch

_Typed = TypeVar("_Typed")
_ENCODER = msgspec.json.Encoder(enc_hook=lambda quantity: quantity.text)


def to_document(api_object: ApiObject) -> dict[str, Any]:
    """Returns the fields that unpend reads, less those at their default. A workload's templates are whole."""
    return dict(msgspec.json.decode(_ENCODER.encode(api_object)))


def from_document(document: object, kind: type[_Typed]) -> _Typed:
    """Converts a plain value to a type of the model. Raises msgspec.ValidationError if it does not fit the type."""
    try:
        return _convert(document, kind)
    except msgspec.ValidationError:
        # Few documents need normalizing, so the others are spared the walk.
        return _convert(normalize_document(document), kind)


def with_patch(api_object: ObjectT, patch: Sequence[PatchOperation]) -> ObjectT:
    return from_document(apply_patch(to_document(api_object), patch), type(api_object))


def normalize_document(value: Any) -> Any:  # noqa: ANN401
    """Drops every null, which means absent, and turns 3.0 into 3, as kubectl does when it sends it."""
    if isinstance(value, dict):
        return {key: normalize_document(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [normalize_document(item) for item in value if item is not None]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _convert(document: object, kind: type[_Typed]) -> _Typed:
    return msgspec.json.decode(_ENCODER.encode(document), type=kind, dec_hook=quantities.decode_quantity)
