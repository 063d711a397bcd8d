"""Turns YAML into JSON, as kubectl does.

It builds values from the parser's events. That is several times faster than PyYAML's constructor, and lets it enforce
limits on nesting and on aliases.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import yaml
from msgspec import Raw
from msgspec.json import encode

from unpend.errors import InputError
from unpend.sources.formats.content import InputContent
from unpend.text.yaml_scalars import parse_yaml_scalar

MAX_DEPTH = 200
MAX_ALIAS_BYTES = 32 << 20

# Events are told apart by their exact type, which is fast, but which a type checker cannot follow.
_Event: TypeAlias = Any
_JsonValue: TypeAlias = Any

YamlParser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# A scalar with one of these tags is read as if it were unquoted. With any other tag it is text.
_NON_TEXT_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "null")}
# If one of these keys occurs twice at the top of a document, it is several outputs appended to each other.
_ONCE_PER_OBJECT_KEYS = ("apiVersion", "kind", "items")


def convert_yaml_documents(content: InputContent, start: int, end: int) -> Iterator[bytes]:
    """Yields the documents between two offsets, each as JSON. Outputs appended without `---` are separate documents."""
    try:
        yield from _YamlConverter(bytes(memoryview(content.data)[start:end])).convert_documents()
    except yaml.reader.ReaderError as error:
        raise content.error_at(start + error.position, "not UTF-8 text, or a control character") from None
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        position = f"line {content.line_number_at(start) + mark.line}, column {mark.column + 1}"
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise InputError(f"{content.name}: {position}: invalid YAML: {cause}") from None


def convert_first_yaml_document(text: bytes) -> bytes:
    """Converts a kubeconfig to JSON. If one was appended to another, the later keys win, as they do in kubectl."""
    return next(_YamlConverter(text, split_appended=False).convert_documents(), b"null")


class _YamlConverter:
    """Reads the events of one YAML text. Each `_read` method consumes the events of what it returns."""

    def __init__(self, text: bytes, *, split_appended: bool = True) -> None:
        self._split_appended = split_appended
        self._next_event: Any = YamlParser(text).get_event
        self._anchors: dict[str, _JsonValue] = {}
        self._alias_bytes = 0
        # The event at which an error is reported.
        self._current_event: _Event = None

    def convert_documents(self) -> Iterator[bytes]:
        while (event := self._next_event()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                try:
                    yield from map(encode, self._read_document(self._next_event()))
                except ValueError as error:
                    mark = self._current_event.start_mark
                    raise yaml.MarkedYAMLError(problem=str(error), problem_mark=mark) from None

    def _read_document(self, event: _Event) -> list[_JsonValue]:
        """Returns the document's value, or several values if it is several outputs appended to each other."""
        if type(event) is not yaml.MappingStartEvent or not self._split_appended:
            return [self._read_value(event, 0)]
        entries: list[tuple[str | None, _JsonValue]] = []
        while type(key_event := self._next_event()) is not yaml.MappingEndEvent:
            key = self._read_key(key_event, 1)
            value_event = self._next_event()
            if key == "items" and type(value_event) is yaml.SequenceStartEvent and not value_event.anchor:
                entries.append((key, self._read_list_items()))
            else:
                entries.append((key, self._read_value(value_event, 1)))
        return _split_appended_objects(entries)

    def _read_list_items(self) -> list[Raw]:
        """Reads the `items` of a list and encodes each at once, since JSON takes far less memory than dictionaries."""
        items = []
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            items.append(Raw(encode(self._read_value(event, 2))))
        return items

    def _read_value(self, event: _Event, depth: int) -> _JsonValue:
        """Reads the value that starts with `event`. It runs for every value of a dump, so its cases are inline."""
        self._current_event = event
        event_type = type(event)
        value: _JsonValue
        if event_type is yaml.ScalarEvent:
            is_plain = not event.style if event.tag is None else event.tag in _NON_TEXT_TAGS
            value = parse_yaml_scalar(event.value) if is_plain else event.value
        elif event_type is yaml.AliasEvent:
            return self._resolve_alias(event.anchor)
        elif depth >= MAX_DEPTH:
            raise ValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit")
        elif event_type is yaml.MappingStartEvent:
            value = {}
            while type(key_event := self._next_event()) is not yaml.MappingEndEvent:
                key = self._read_key(key_event, depth + 1)
                if key is None:
                    _merge_into(value, self._read_value(self._next_event(), depth + 1))
                else:
                    value[key] = self._read_value(self._next_event(), depth + 1)
        else:
            value = []
            while type(item_event := self._next_event()) is not yaml.SequenceEndEvent:
                value.append(self._read_value(item_event, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _read_key(self, event: _Event, depth: int) -> str | None:
        """Reads the key of a mapping as text. Returns None for the merge key, an unquoted `<<`."""
        key = self._read_value(event, depth)
        if type(key) is str:
            return None if key == "<<" and not getattr(event, "style", None) else key
        if isinstance(key, (int, float)):
            return encode(key).decode()
        self._current_event = event
        raise ValueError("a key must be text (is this a template that was not rendered?)")

    def _resolve_alias(self, anchor: str) -> _JsonValue:
        if anchor not in self._anchors:
            raise ValueError("this alias has no finished anchor before it; text that starts with * needs quotes")
        self._alias_bytes += len(encode(self._anchors[anchor]))
        if self._alias_bytes > MAX_ALIAS_BYTES:
            raise ValueError(f"aliases expand to more than {MAX_ALIAS_BYTES >> 20} MiB, which is the limit")
        return self._anchors[anchor]


def _split_appended_objects(entries: list[tuple[str | None, _JsonValue]]) -> list[dict[str, _JsonValue]]:
    """Builds the objects from the top-level keys and values of one document. A key of None is the merge key.

    Outputs appended without `---` parse as one mapping, in which the last would hide the others.
    """
    keys = [key for key, _ in entries]
    has_several_objects = any(keys.count(key) > 1 for key in _ONCE_PER_OBJECT_KEYS)
    objects: list[dict[str, _JsonValue]] = [{}]
    for key, value in entries:
        if key is None:
            _merge_into(objects[-1], value)
            continue
        if has_several_objects and _is_start_of_next_object(key, objects[-1]):
            objects.append({})
        objects[-1][key] = value
    return objects


def _is_start_of_next_object(key: str, current_object: dict[str, _JsonValue]) -> bool:
    # kubectl sorts keys, so a StorageClass opens with `allowedTopologies`, before its `apiVersion`.
    return key in current_object or (key < "apiVersion" and "apiVersion" in current_object)


def _merge_into(mapping: dict[str, _JsonValue], merge_value: object) -> None:
    """Applies the value of a `<<`. As in kubectl, the merged keys replace those written before it."""
    sources = merge_value if isinstance(merge_value, list) else [merge_value]
    for source in reversed(sources):
        if not isinstance(source, dict):
            raise ValueError("<< takes a mapping or a list of mappings")  # noqa: TRY004 - it is the input that is wrong
        mapping.update(source)
