"""Decodes one object into the model, or says which of its fields is wrong."""

import re
import unicodedata
from functools import cache
from types import GenericAlias
from typing import Any, Union

import msgspec

from unpend.model import quantities
from unpend.model.documents import normalize_document
from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import ApiObject
from unpend.sources.formats.content import make_printable
from unpend.sources.formats.json_or_yaml import JsonBytes

_SPELLINGS = {kind.lower(): kind for kind in ("List", *ALL_KINDS, *(f"{kind}List" for kind in ALL_KINDS))}
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_MISMATCH = re.compile(r"Expected `(\w+)[^`]*`, got `(\w+)`")
_TYPES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
    "datetime": "a time",
}


class InvalidObjectError(Exception):
    """What is wrong with an object. The caller knows where it is."""


class OriginalJson(dict[ApiObject, bytes]):
    """The whole text of each object, of which the model keeps only a part."""

    def record(self, found: ApiObject, text: JsonBytes) -> ApiObject:
        self[found] = msgspec.json.format(text, indent=-1)
        return found


@cache
def is_supported_kind(kind: str, api_version: str) -> bool:
    """False also for a custom resource that only shares a kind's name, such as Longhorn's Node."""
    group = api_version.rpartition("/")[0]
    # The group of a custom resource always has a dot.
    return kind in ALL_KINDS and ("." not in group or group in (ALL_KINDS[kind].group, "events.k8s.io"))


def guess_misspelled_kind(kind: str, api_version: str) -> str | None:
    """`Pod` for `pod`: passing over a slip like that would lose the object without a word."""
    meant = _SPELLINGS.get(re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower(), "")
    return meant if meant == "List" or is_supported_kind(meant.removesuffix("List"), api_version) else None


@cache
def get_object_decoder(kind: str) -> "msgspec.json.Decoder[ApiObject]":
    """For objects of one kind, which need not name it; for any kind that we read if `kind` is empty."""
    return msgspec.json.Decoder(_model(kind), dec_hook=quantities.decode_quantity)


@cache
def get_array_decoder(kind: str) -> "msgspec.json.Decoder[list[ApiObject]]":
    return msgspec.json.Decoder(GenericAlias(list, _model(kind)), dec_hook=quantities.decode_quantity_cached)


def _model(kind: str) -> Any:  # noqa: ANN401
    return ALL_KINDS[kind].type if kind else Union[tuple(one.type for one in ALL_KINDS.values())]  # noqa: UP007


def decode_api_object(text: JsonBytes, kind: str) -> ApiObject:
    try:
        return get_object_decoder(kind).decode(text)
    except msgspec.ValidationError:
        plain = normalize_document(msgspec.json.decode(text)) | {"kind": kind}
    try:
        return get_object_decoder(kind).decode(msgspec.json.encode(plain))
    except msgspec.ValidationError as error:
        raise InvalidObjectError(_explain(str(error), plain)) from None


def _explain(error: str, plain: dict[str, Any]) -> str:
    cause, _, path = error.rpartition(" - at `$")
    if not cause:
        return "has no metadata.name" if "`metadata`" in error else error
    path = path.removesuffix("`")
    mismatch = _MISMATCH.fullmatch(cause)
    if path.endswith("[...]"):
        path = f"{path.removesuffix('[...]')}[{_bad_key(plain, path, holds_text=bool(mismatch))}]"
    if mismatch:
        wanted, found = mismatch.groups()
        cause = f"expected {_TYPES.get(wanted, wanted)}, found {_TYPES.get(found, found)}"
        if wanted == "str" and found in ("bool", "int", "float"):
            cause += "; put it in quotes"
            cause += " (unquoted y, n, yes, no, on and off count as true or false)" if found == "bool" else ""
    return f"{make_printable(path.removeprefix('.'))}: {cause}"


def _bad_key(value: Any, path: str, *, holds_text: bool) -> str:  # noqa: ANN401
    """The model's mappings hold text or quantities, and msgspec does not say which entry it refused."""
    for field, index in _STEP.findall(path):
        value = value[field or int(index)]
    for key, entry in value.items():
        try:
            msgspec.convert(entry, str if holds_text else quantities.Quantity, dec_hook=quantities.decode_quantity)
        except msgspec.ValidationError:
            return str(key)[:320]
    return "..."
