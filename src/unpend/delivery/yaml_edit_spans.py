"""Where each value of a YAML text starts and ends."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml

from unpend.sources.yaml_scalars import resolve

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FILLER = re.compile(r"(?:\s|#[^\r\n]*)*")
_KEEPS_BLANK_LINES = re.compile(r"[^\n#]*\+")


class Entry(NamedTuple):
    # None in a sequence.
    key: str | None
    # Of the key or the dash.
    start: int
    # Just after the colon or the dash.
    opened: int
    value: "Span"


class Span(NamedTuple):
    form: Literal["mapping", "sequence", "scalar", "null", "alias"]
    start: int
    end: int
    flow: bool = False
    entries: tuple[Entry, ...] = ()


def roots(text: str) -> list[Span]:
    """One for each document, empty ones included."""
    events = yaml.parse(text, _Parser)
    return [_span(text, next(events), events) for event in events if isinstance(event, yaml.DocumentStartEvent)]


def after_filler(text: str, offset: int) -> int:
    filler = _FILLER.match(text, offset)
    return filler.end() if filler else offset


def _span(text: str, event: Any, events: Iterator[Any]) -> Span:  # noqa: ANN401
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return Span("alias", start, end)
    if isinstance(event, yaml.ScalarEvent):
        if event.style in ("|", ">"):
            written = text[start:end]
            keeps = _KEEPS_BLANK_LINES.match(written)
            end = start + len(written.removesuffix("\n").removesuffix("\r") if keeps else written.rstrip())
        return Span("null" if not event.style and resolve(event.value) is None else "scalar", start, end)
    mapping, flow = isinstance(event, yaml.MappingStartEvent), bool(event.flow_style)
    entries: list[Entry] = []
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        first = _span(text, inner, events)
        if mapping:
            colon = after_filler(text, first.end)
            entries.append(
                Entry(getattr(inner, "value", ""), first.start, colon + 1, _span(text, next(events), events))
            )
        elif flow:
            entries.append(Entry(None, first.start, first.start, first))
        else:
            # The opening event ends before the first dash, or after it if the sequence is not indented.
            dash = after_filler(text, entries[-1].value.end) if entries else text.rindex("-", 0, end + 1)
            entries.append(Entry(None, dash, dash + 1, first))
    closing: Any = inner
    end = closing.end_mark.index if flow else entries[-1].value.end
    return Span("mapping" if mapping else "sequence", start, end, flow, tuple(entries))
