"""A decoded message, as the JSON gives it."""

import msgspec

from unpend.messages.decode.explanations import Explanation
from unpend.messages.signatures.signature import MessageSource
from unpend.report.contract import OutputDocument


class ReasonEntry(msgspec.Struct):
    code: str
    count: int | None
    detail: str


class MessageEntry(msgspec.Struct, rename="camel"):
    source: MessageSource
    total_nodes: int | None
    reasons: list[ReasonEntry]
    cut_off: bool
    repeats: int


class DecodeDocument(OutputDocument, kw_only=True):
    """The output of `decode`."""

    messages: list[MessageEntry]
    explanations: list[Explanation]
