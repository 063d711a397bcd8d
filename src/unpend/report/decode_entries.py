"""A decoded message, as the JSON gives it."""

import msgspec

from unpend.messages.readings import Source


class ReasonEntry(msgspec.Struct):
    code: str
    count: int | None
    detail: str


class MessageEntry(msgspec.Struct, rename="camel"):
    source: Source
    total_nodes: int | None
    reasons: list[ReasonEntry]
    cut_off: bool
    repeats: int
