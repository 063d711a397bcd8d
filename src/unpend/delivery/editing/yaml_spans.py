"""Where each value of a YAML text starts and ends."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml

from unpend.text.yaml_scalars import parse_yaml_scalar

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FILLER = re.compile(r"(?:\s|#[^\r\n]*)*")
_KEEPS_BLANK_LINES = re.compile(r"[^\n#]*\+")


class YamlEntry(NamedTuple):
    # None in a sequence.
    key: str | None
    # Of the key or the dash.
    start: int
    # Just after the colon or the dash.
    indicator_end: int
    value: "YamlSpan"


class YamlSpan(NamedTuple):
    kind: Literal["mapping", "sequence", "scalar", "null", "alias"]
    start: int
    end: int
    is_flow_style: bool = False
    entries: tuple[YamlEntry, ...] = ()


def parse_document_spans(text: str) -> list[YamlSpan]:
    """One for each document, empty ones included."""
    events = yaml.parse(text, _Parser)
    return [_span(text, next(events), events) for event in events if isinstance(event, yaml.DocumentStartEvent)]


def skip_space_and_comments(text: str, offset: int) -> int:
    filler = _FILLER.match(text, offset)
    return filler.end() if filler else offset


def _span(text: str, event: Any, events: Iterator[Any]) -> YamlSpan:  # noqa: ANN401
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return YamlSpan("alias", start, end)
    if isinstance(event, yaml.ScalarEvent):
        if event.style in ("|", ">"):
            written = text[start:end]
            keeps = _KEEPS_BLANK_LINES.match(written)
            end = start + len(written.removesuffix("\n").removesuffix("\r") if keeps else written.rstrip())
        return YamlSpan("null" if not event.style and parse_yaml_scalar(event.value) is None else "scalar", start, end)
    mapping, flow = isinstance(event, yaml.MappingStartEvent), bool(event.flow_style)
    entries: list[YamlEntry] = []
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        first = _span(text, inner, events)
        if mapping:
            colon = skip_space_and_comments(text, first.end)
            entries.append(
                YamlEntry(getattr(inner, "value", ""), first.start, colon + 1, _span(text, next(events), events))
            )
        elif flow:
            entries.append(YamlEntry(None, first.start, first.start, first))
        else:
            # The opening event ends before the first dash, or after it if the sequence is not indented.
            dash = skip_space_and_comments(text, entries[-1].value.end) if entries else text.rindex("-", 0, end + 1)
            entries.append(YamlEntry(None, dash, dash + 1, first))
    closing: Any = inner
    end = closing.end_mark.index if flow else entries[-1].value.end
    return YamlSpan("mapping" if mapping else "sequence", start, end, flow, tuple(entries))
