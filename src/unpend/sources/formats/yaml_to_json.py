"""Turns YAML into JSON, as kubectl does.

It builds on the parser's events: that is several times faster than PyYAML's constructor, and lets it enforce limits.
"""

from collections.abc import Iterator
from typing import Any

import yaml
from msgspec import Raw
from msgspec.json import encode

from unpend.errors import InputError
from unpend.sources.formats.content import InputContent
from unpend.text.yaml_scalars import parse_yaml_scalar

MAX_DEPTH = 200
MAX_ALIAS_BYTES = 32 << 20

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_RESOLVED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "null")}
_HEADER_KEYS = ("apiVersion", "kind", "items")


def convert_yaml_documents(content: InputContent, start: int, end: int) -> Iterator[bytes]:
    """The documents between two offsets, each as JSON."""
    try:
        yield from _Builder(bytes(memoryview(content.data)[start:end])).documents()
    except yaml.reader.ReaderError as error:
        raise content.error_at(start + error.position, "not UTF-8 text, or a control character") from None
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        place = f"line {content.line_number_at(start) + mark.line}, column {mark.column + 1}"
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise InputError(f"{content.name}: {place}: invalid YAML: {cause}") from None


def convert_first_yaml_document(text: bytes) -> bytes:
    """For a kubeconfig. In one that was appended to another, kubectl lets the later keys win."""
    return next(_Builder(text, splits=False).documents(), b"null")


class _Builder:
    def __init__(self, text: bytes, *, splits: bool = True) -> None:
        self._splits = splits
        self._next_event: Any = _Parser(text).get_event
        self._anchors: dict[str, Any] = {}
        self._alias_bytes = 0
        self._event: Any = None

    def documents(self) -> Iterator[bytes]:
        while (event := self._next_event()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                try:
                    yield from map(encode, self._roots(self._next_event()))
                except ValueError as error:
                    raise yaml.MarkedYAMLError(problem=str(error), problem_mark=self._event.start_mark) from None

    def _roots(self, event: Any) -> list[Any]:  # noqa: ANN401
        if type(event) is not yaml.MappingStartEvent or not self._splits:
            return [self._value(event, 0)]
        pairs = []
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            key = self._key(event, 1)
            event = self._next_event()
            is_list = key == "items" and type(event) is yaml.SequenceStartEvent and not event.anchor
            pairs.append((key, self._items() if is_list else self._value(event, 1)))
        return self._split_appended(pairs)

    def _items(self) -> list[Raw]:
        """A list's items are encoded one by one, since JSON takes far less memory than dictionaries."""
        items = []
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            items.append(Raw(encode(self._value(event, 2))))
        return items

    def _split_appended(self, pairs: list[tuple[str | None, Any]]) -> list[dict[str, Any]]:
        """Outputs appended without `---` parse as one mapping, in which the last would hide the others."""
        keys = [key for key, _ in pairs]
        appended = any(keys.count(key) > 1 for key in _HEADER_KEYS)
        roots: list[dict[str, Any]] = [{}]
        for key, value in pairs:
            if key is None:
                self._merge(roots[-1], value)
                continue
            # kubectl sorts keys, so a StorageClass's `allowedTopologies` opens its document.
            if appended and (key in roots[-1] or (key < "apiVersion" and "apiVersion" in roots[-1])):
                roots.append({})
            roots[-1][key] = value
        return roots

    def _value(self, event: Any, depth: int) -> Any:  # noqa: ANN401
        self._event = event
        form = type(event)
        value: Any
        if form is yaml.ScalarEvent:
            plain = not event.style if event.tag is None else event.tag in _RESOLVED_TAGS
            value = parse_yaml_scalar(event.value) if plain else event.value
        elif form is yaml.AliasEvent:
            return self._alias(event.anchor)
        elif depth >= MAX_DEPTH:
            raise ValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit")
        elif form is yaml.MappingStartEvent:
            value = {}
            while type(inner := self._next_event()) is not yaml.MappingEndEvent:
                if (key := self._key(inner, depth + 1)) is None:
                    self._merge(value, self._value(self._next_event(), depth + 1))
                else:
                    value[key] = self._value(self._next_event(), depth + 1)
        else:
            value = []
            while type(inner := self._next_event()) is not yaml.SequenceEndEvent:
                value.append(self._value(inner, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _key(self, event: Any, depth: int) -> str | None:  # noqa: ANN401
        """None stands for the merge key, `<<`."""
        key = self._value(event, depth)
        if type(key) is str:
            return None if key == "<<" and not getattr(event, "style", None) else key
        if isinstance(key, (int, float)):
            return encode(key).decode()
        self._event = event
        raise ValueError("a key must be text (is this a template that was not rendered?)")

    def _alias(self, anchor: str) -> Any:  # noqa: ANN401
        if anchor not in self._anchors:
            raise ValueError("this alias has no finished anchor before it; text that starts with * needs quotes")
        self._alias_bytes += len(encode(self._anchors[anchor]))
        if self._alias_bytes > MAX_ALIAS_BYTES:
            raise ValueError(f"aliases expand to more than {MAX_ALIAS_BYTES >> 20} MiB, which is the limit")
        return self._anchors[anchor]

    @staticmethod
    def _merge(mapping: dict[str, Any], merged: object) -> None:
        """As in kubectl, merged keys replace those written before the `<<`."""
        for source in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise ValueError("<< takes a mapping or a list of mappings")  # noqa: TRY004
            mapping.update(source)
