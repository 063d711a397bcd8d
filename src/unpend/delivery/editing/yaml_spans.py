"""Finds where each value of a YAML text starts and ends. Offsets count characters."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml

from unpend.sources.formats.yaml_to_json import YamlParser
from unpend.text.yaml_scalars import parse_yaml_scalar

_SPACE_AND_COMMENTS = re.compile(r"(?:\s|#[^\r\n]*)*")
# The header of a block scalar such as |+, whose blank lines at the end are part of its value.
_KEEPS_BLANK_LINES = re.compile(r"[^\n#]*\+")
# One of PyYAML's events. Its own types lack most of their attributes.
_Event = Any


class YamlEntry(NamedTuple):
    """An entry of a mapping, or an item of a sequence."""

    # None in a sequence.
    key: str | None
    # Where the key or the dash starts.
    start: int
    # Just after the colon or the dash.
    indicator_end: int
    value: "YamlSpan"


class YamlSpan(NamedTuple):
    """The text of one value."""

    kind: Literal["mapping", "sequence", "scalar", "null", "alias"]
    start: int
    end: int
    # Whether it is written in brackets or braces.
    is_flow_style: bool = False
    entries: tuple[YamlEntry, ...] = ()

    @property
    def has_text(self) -> bool:
        """False for a null that is written as nothing."""
        return self.end > self.start

    def find_entry(self, key_or_index: str) -> YamlEntry | None:
        """Finds the entry for one step of a JSON pointer. If a key is repeated, the last one counts."""
        if self.kind == "sequence":
            index = int(key_or_index)
            return self.entries[index] if index < len(self.entries) else None
        return next((entry for entry in reversed(self.entries) if entry.key == key_or_index), None)


def parse_document_spans(text: str) -> list[YamlSpan]:
    """Returns the span of each document's value, empty documents included."""
    events = yaml.parse(text, YamlParser)
    return [_read_span(text, next(events), events) for event in events if isinstance(event, yaml.DocumentStartEvent)]


def skip_space_and_comments(text: str, offset: int) -> int:
    match = _SPACE_AND_COMMENTS.match(text, offset)
    return match.end() if match else offset


def _read_span(text: str, first_event: _Event, events: Iterator[_Event]) -> YamlSpan:
    """Reads the value that starts with `first_event`, and takes the rest of its events from `events`."""
    start = first_event.start_mark.index
    first_event_end = first_event.end_mark.index
    if isinstance(first_event, yaml.AliasEvent):
        return YamlSpan("alias", start, first_event_end)
    if isinstance(first_event, yaml.ScalarEvent):
        return _read_scalar_span(text, first_event)

    is_mapping = isinstance(first_event, yaml.MappingStartEvent)
    is_flow_style = bool(first_event.flow_style)
    entries: list[YamlEntry] = []
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            break
        span = _read_span(text, event, events)
        if is_mapping:
            colon = skip_space_and_comments(text, span.end)
            value = _read_span(text, next(events), events)
            entries.append(YamlEntry(getattr(event, "value", ""), span.start, colon + 1, value))
        elif is_flow_style:
            entries.append(YamlEntry(None, span.start, span.start, span))
        else:
            dash = _find_next_dash(text, entries, first_event_end)
            entries.append(YamlEntry(None, dash, dash + 1, span))
    end = event.end_mark.index if is_flow_style else entries[-1].value.end
    return YamlSpan("mapping" if is_mapping else "sequence", start, end, is_flow_style, tuple(entries))


def _read_scalar_span(text: str, event: _Event) -> YamlSpan:
    start = event.start_mark.index
    end = event.end_mark.index
    if event.style in ("|", ">"):
        # The event of a block scalar runs on to the start of the next value's line.
        scalar_text = text[start:end]
        if _KEEPS_BLANK_LINES.match(scalar_text):
            scalar_text = scalar_text.removesuffix("\n").removesuffix("\r")
        else:
            scalar_text = scalar_text.rstrip()
        end = start + len(scalar_text)
    is_null = not event.style and parse_yaml_scalar(event.value) is None
    return YamlSpan("null" if is_null else "scalar", start, end)


def _find_next_dash(text: str, earlier_items: list[YamlEntry], opening_event_end: int) -> int:
    if earlier_items:
        return skip_space_and_comments(text, earlier_items[-1].value.end)
    # The opening event ends before the first dash, or after it if the sequence is not indented.
    return text.rindex("-", 0, opening_event_end + 1)
