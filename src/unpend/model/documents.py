"""Objects as plain values and back, so that a patch can be written for one and tried on it."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from unpend.model import quantities
from unpend.model.meta import ApiObject, ObjectT
from unpend.model.patches import PatchOperation, apply_patch

_Typed = TypeVar("_Typed")
_ENCODER = msgspec.json.Encoder(enc_hook=lambda quantity: quantity.text)


def to_document(subject: ApiObject) -> dict[str, Any]:
    """The fields that unpend reads, less those at their default. A workload's templates are whole."""
    return dict(msgspec.json.decode(_ENCODER.encode(subject)))


def from_document(document: object, kind: type[_Typed]) -> _Typed:
    """Raises msgspec.ValidationError if it is no such thing."""
    try:
        return msgspec.json.decode(_ENCODER.encode(document), type=kind, dec_hook=quantities.decode_quantity)
    except msgspec.ValidationError:
        return msgspec.json.decode(
            _ENCODER.encode(normalize_document(document)), type=kind, dec_hook=quantities.decode_quantity
        )


def with_patch(subject: ObjectT, patch: Sequence[PatchOperation]) -> ObjectT:
    return from_document(apply_patch(to_document(subject), patch), type(subject))


def normalize_document(value: Any) -> Any:  # noqa: ANN401
    """Null means absent, and kubectl sends 3.0 as 3."""
    if isinstance(value, dict):
        return {key: normalize_document(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [normalize_document(inner) for inner in value if inner is not None]
    return int(value) if isinstance(value, float) and value.is_integer() else value
