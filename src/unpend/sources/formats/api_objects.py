"""Decodes one API object into the model, or says which of its fields is wrong."""

import re
import unicodedata
from functools import cache
from types import GenericAlias
from typing import Any, Union

import msgspec

from unpend.model import quantities
from unpend.model.documents import normalize_document
from unpend.model.kinds import ALL_KINDS, ON_DEMAND_KINDS
from unpend.model.meta import ApiObject, parse_api_group
from unpend.sources.formats.content import make_printable
from unpend.sources.formats.json_or_yaml import JsonBytes

_SPELLED_KINDS = ALL_KINDS.keys() - ON_DEMAND_KINDS.keys()
_KINDS_BY_LOWER_CASE = {
    kind.lower(): kind for kind in ("List", *_SPELLED_KINDS, *(f"{kind}List" for kind in _SPELLED_KINDS))
}

# These two take apart msgspec's errors, such as "Expected `str`, got `int` - at `$.spec.containers[0].name`".
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_TYPE_MISMATCH = re.compile(r"Expected `(?P<expected>\w+)[^`]*`, got `(?P<actual>\w+)`")
_PLAIN_TYPE_NAMES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
    "datetime": "a time",
}


class InvalidObjectError(Exception):
    """Says what is wrong with an object. The caller knows where the object is, and adds that."""


class OriginalJson(dict[ApiObject, bytes]):
    """The whole text of each object, of which the model keeps only a part. A snapshot is written from it."""

    def record(self, api_object: ApiObject, text: JsonBytes) -> None:
        """Keeps a copy of the text, without its white space."""
        self[api_object] = msgspec.json.format(text, indent=-1)


@cache
def is_supported_kind(kind: str, api_version: str) -> bool:
    """Tells whether unpend reads a kind. It skips a custom resource that only shares a name, like Longhorn's Node."""
    if kind not in ALL_KINDS:
        return False
    group = parse_api_group(api_version)
    # The group of a custom resource always has a dot.
    return "." not in group or group in (ALL_KINDS[kind].group, "events.k8s.io")


def guess_misspelled_kind(kind: str, api_version: str) -> str | None:
    """Returns the kind that was probably meant, such as `Pod` for `pod`.

    To skip such an object as one of an unknown kind would lose it without a word.
    """
    letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", kind))
    intended_kind = _KINDS_BY_LOWER_CASE.get(letters.lower(), "")
    if intended_kind == "List" or is_supported_kind(intended_kind.removesuffix("List"), api_version):
        return intended_kind
    return None


@cache
def get_object_decoder(kind: str) -> "msgspec.json.Decoder[ApiObject]":
    """Returns a decoder for objects of `kind`, which need not name it, or for any supported kind if it is empty."""
    return msgspec.json.Decoder(_get_model_type(kind), dec_hook=quantities.decode_quantity)


@cache
def get_array_decoder(kind: str) -> "msgspec.json.Decoder[list[ApiObject]]":
    """Returns a decoder for a JSON array of the objects that `get_object_decoder` takes."""
    return msgspec.json.Decoder(GenericAlias(list, _get_model_type(kind)), dec_hook=quantities.decode_quantity_cached)


def _get_model_type(kind: str) -> Any:  # noqa: ANN401 - a type that is built at run time
    if kind:
        return ALL_KINDS[kind].type
    return Union[tuple(kind_info.type for kind_info in ALL_KINDS.values())]  # noqa: UP007


def decode_api_object(text: JsonBytes, kind: str) -> ApiObject:
    """Decodes an object, or raises InvalidObjectError.

    Most objects decode as they are. One that does not, because of a null for instance, is normalized and tried again.
    """
    decoder = get_object_decoder(kind)
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:
        document = normalize_document(msgspec.json.decode(text)) | {"kind": kind}
    try:
        return decoder.decode(msgspec.json.encode(document))
    except msgspec.ValidationError as error:
        raise InvalidObjectError(_explain_validation_error(str(error), document)) from None


def _explain_validation_error(message: str, document: dict[str, Any]) -> str:
    """Rewords msgspec's message as the path of the wrong field and a plain cause."""
    cause, _, path = message.rpartition(" - at `$")
    if not cause:
        return "has no metadata.name" if "`metadata`" in message else message
    path = path.removesuffix("`")
    mismatch = _TYPE_MISMATCH.fullmatch(cause)
    if path.endswith("[...]"):
        key = _find_invalid_key(document, path, holds_text=bool(mismatch))
        path = f"{path.removesuffix('[...]')}[{key}]"
    if mismatch:
        cause = _explain_type_mismatch(mismatch["expected"], mismatch["actual"])
    return f"{make_printable(path.removeprefix('.'))}: {cause}"


def _explain_type_mismatch(expected: str, actual: str) -> str:
    cause = f"expected {_PLAIN_TYPE_NAMES.get(expected, expected)}, found {_PLAIN_TYPE_NAMES.get(actual, actual)}"
    if expected == "str" and actual in ("bool", "int", "float"):
        cause += "; put it in quotes"
        if actual == "bool":
            cause += " (unquoted y, n, yes, no, on and off count as true or false)"
    return cause


def _find_invalid_key(document: dict[str, Any], path: str, *, holds_text: bool) -> str:
    """Finds the key whose value is wrong in the mapping at `path`, since msgspec writes only `[...]` for it.

    Every mapping of the model holds either text or quantities.
    """
    mapping: Any = document
    for field, index in _PATH_STEP.findall(path):
        mapping = mapping[field or int(index)]
    value_type = str if holds_text else quantities.Quantity
    for key, value in mapping.items():
        try:
            msgspec.convert(value, value_type, dec_hook=quantities.decode_quantity)
        except msgspec.ValidationError:
            return str(key)[:320]
    return "..."
