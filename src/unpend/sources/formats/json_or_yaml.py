"""Splits an input into documents. All come out as JSON, whatever they were written in."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from unpend.errors import InputError
from unpend.sources.formats.content import InputContent

JsonBytes = bytes | memoryview | msgspec.Raw
Decoded = TypeVar("Decoded")

_JSON_START = re.compile(rb"\s*+[{\[]")
_LOG_START = re.compile(rb"==== START (logs for container \S+ of pod \S+ ====)")
_MALFORMED = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
# What opens with a brace may be YAML in flow style, but nobody writes this much of it.
_MAX_FLOW_YAML_BYTES = 4 << 20
_SPLITTER = msgspec.json.Decoder(msgspec.Raw)


def parse_documents(content: InputContent) -> list[Any]:
    """The documents of a JSON or YAML file as plain values, read as kubectl reads them. Empty ones are left out."""
    with explain_decode_errors(content):
        return [value for _, value in documents(content, msgspec.json.Decoder()) if value is not None]


@contextmanager
def explain_decode_errors(content: InputContent) -> Iterator[None]:
    """Words the failures that can come from any decoding step and carry no position."""
    try:
        yield
    except RecursionError:
        raise InputError(f"{content.name}: is nested more deeply than the limit") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if "utf-8" in str(error).lower():
            try:
                str(content.data, "utf-8")
            except UnicodeDecodeError as located:
                raise content.error_at(located.start, "not UTF-8 text") from None
        raise InputError(f"{content.name}: invalid JSON: {error}") from None


def documents(content: InputContent, decoder: "msgspec.json.Decoder[Decoded]") -> Iterator[tuple[JsonBytes, Decoded]]:
    """Each document's text, and what the decoder makes of it."""
    whole = memoryview(content.data)[content.start :]
    try:
        decoded = decoder.decode(whole)
    except msgspec.DecodeError:
        for start, end in _between_logs(content):
            for text in _split(content, start, end):
                yield text, decoder.decode(text)
    else:
        yield whole, decoded


def _between_logs(content: InputContent) -> Iterator[tuple[int, int]]:
    """`kubectl cluster-info dump` prints raw logs among its documents."""
    data = content.data
    start = searched = content.start
    while (found := data.find(b"==== START ", searched)) >= 0:
        searched = found + 1
        marker = _LOG_START.match(data, found)
        if marker and (found == start or data[found - 1 : found] == b"\n"):
            yield start, found
            closing = b"==== END " + marker[1]
            if (end := data.find(closing, found)) < 0:
                raise content.error_at(found, "the log that starts here never ends, so the dump is cut short")
            start = searched = end + len(closing)
    yield start, len(data)


def _split(content: InputContent, start: int, end: int) -> Iterator[JsonBytes]:
    text = memoryview(content.data)[start:end]
    if re.fullmatch(rb"\s*+", text):
        return
    if not _JSON_START.match(text):
        yield from _from_yaml(content, start, end)
        return
    try:
        # It takes any white space between documents, not only line ends.
        yield from _SPLITTER.decode_lines(text)
    except msgspec.DecodeError as error:
        malformed = _MALFORMED.fullmatch(str(error))
        if not malformed:
            raise content.error_at(end, "the JSON ends too early, so the input is cut short") from None
        refusal = content.error_at(start + int(malformed[2]), f"invalid JSON: {malformed[1]}")
        if len(text) > _MAX_FLOW_YAML_BYTES:
            raise refusal from None
        try:
            yield from list(_from_yaml(content, start, end))
        except InputError:
            raise refusal from None


def _from_yaml(content: InputContent, start: int, end: int) -> Iterator[bytes]:
    from unpend.sources.formats.yaml_to_json import convert_yaml_documents

    return convert_yaml_documents(content, start, end)
