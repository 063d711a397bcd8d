"""Finds the objects and lists in one file."""

from collections import defaultdict
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from unpend.errors import InputError
from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import ApiObject
from unpend.sources.dumps import snapshot_header
from unpend.sources.dumps.wrong_inputs import make_not_a_dump_error
from unpend.sources.formats import api_objects
from unpend.sources.formats.api_objects import InvalidObjectError, OriginalJson, is_supported_kind
from unpend.sources.formats.content import InputContent, make_printable
from unpend.sources.formats.json_or_yaml import JsonBytes, documents, explain_decode_errors
from unpend.sources.formats.json_windows import JsonListWindows

# By kind, then by namespace and name.
ObjectsByKind = defaultdict[str, dict[tuple[str, str], ApiObject]]

_Scalar = str | float | bool | None
_ITEMS_BETWEEN_RELEASES = 2048
_CUT_SHORT = "the list has no kind, which kubectl writes last: is the input cut short?"


class ListPage(NamedTuple):
    """A typed list, such as a PodList, or one page of it."""

    kind: str
    # That of its first item.
    namespace: str
    # Shared by the pages of one list.
    resource_version: str
    has_next_page: bool


class _Envelope(msgspec.Struct, rename="camel", gc=False):
    """Enough of any mapping to tell what it is."""

    kind: Any = None
    api_version: Any = None
    metadata: Any = None
    items: list[msgspec.Raw] | dict[str, msgspec.Raw] | _Scalar | msgspec.UnsetType = msgspec.UNSET
    reason: Any = None
    server_version: Any = None
    info: Any = None


_Outline = _Envelope | list[msgspec.Raw] | _Scalar
_OUTLINE: "msgspec.json.Decoder[_Outline]" = msgspec.json.Decoder(_Outline)


class DumpFile:
    """What one file holds. If lenient, values that have nothing to do with Kubernetes are passed over."""

    def __init__(
        self, content: InputContent, *, lenient: bool, implied_kind: str = "", originals: OriginalJson | None = None
    ) -> None:
        self.objects: ObjectsByKind = defaultdict(dict)
        self.list_pages: list[ListPage] = []
        self.server_version: str | None = None
        # Whether it holds any Kubernetes object or list, even an empty one or one that we do not read.
        self.is_dump = False
        self.snapshot_headers: list[snapshot_header.SnapshotHeader] = []
        self._originals = originals
        self._content = content
        self._lenient = lenient
        self._implied_kind = implied_kind
        with explain_decode_errors(content):
            if not self._add_large_list():
                for number, (text, outline) in enumerate(documents(content, _OUTLINE), 1):
                    self._add(text, outline, (f"document {number}",) if number > 1 else ())
        del self._content  # its memory, and the open file behind a mapping

    def _add_large_list(self) -> bool:
        """A short cut for the common case. It leaves anything unusual, and every error, to the general path."""
        if not (windows := JsonListWindows.from_content(self._content)):
            return False
        try:
            envelope = msgspec.json.decode(windows.envelope, type=_Envelope)
            kind = _item_kind(_text(envelope.kind), _text(envelope.api_version))
            if kind is None or envelope.items != [] or _text(envelope.metadata, "continue"):
                return False
            windows.for_each_window(lambda array: self._add_array(array, kind))
        except (msgspec.DecodeError, InputError):
            self.objects.clear()
            self.list_pages.clear()
            self.snapshot_headers.clear()
            return False
        self._add(b"", envelope, ())
        return True

    def _add_array(self, array: bytes, listed_as: str) -> None:
        with suppress(msgspec.ValidationError, InvalidObjectError):
            if self._originals is None:
                for found in api_objects.get_array_decoder(listed_as).decode(array):
                    self._keep(found, b"")
                return
        self._add_items(msgspec.json.decode(array, type=list[msgspec.Raw]), (), listed_as)

    def _add(self, text: JsonBytes, outline: _Outline, place: tuple[str, ...], listed_as: str | None = None) -> None:
        """`listed_as` is the kind of the list that holds the value: empty for a List, None outside one."""
        if isinstance(outline, list):
            self._add_items(outline, place, listed_as)
        elif not isinstance(outline, _Envelope):
            if outline is not None:
                self._meet_stranger(place, listed_as)
        elif kind := _text(outline.kind) or listed_as or self._kind_from_file_name(outline):
            self._add_kind(text, outline, place, kind)
            self.is_dump = True
        elif outline.items is not msgspec.UNSET and outline.api_version:
            raise self._error(place, _CUT_SHORT)
        elif isinstance(outline.items, list):
            self._add_items(outline.items, place, listed_as)
        elif name := _text(outline.metadata, "name"):
            raise self._error(place, f"the object {name} has no kind")
        elif version := _text(outline.server_version or outline.info, "gitVersion"):
            self.server_version = version
        else:
            self._meet_stranger(place, listed_as)

    def _kind_from_file_name(self, envelope: _Envelope) -> str:
        """Support bundles hold bare arrays of objects that have no kind."""
        return self._implied_kind if _text(envelope.metadata, "name") else ""

    def _meet_stranger(self, place: tuple[str, ...], listed_as: str | None) -> None:
        if listed_as is not None or (self.is_dump and not self._lenient):
            raise self._error(place, "not a Kubernetes object: it has no kind")
        if not self._lenient:
            finding = "holds something that is not a Kubernetes object or list"
            raise make_not_a_dump_error(self._content.name, f"{', '.join(place)}: {finding}" if place else finding)

    def _add_kind(self, text: JsonBytes, envelope: _Envelope, place: tuple[str, ...], kind: str) -> None:
        api_version = _text(envelope.api_version)
        if is_supported_kind(kind, api_version):
            try:
                self._keep(api_objects.decode_api_object(text, kind), text)
            except InvalidObjectError as error:
                name = "/".join(filter(None, (_text(envelope.metadata, key) for key in ("namespace", "name"))))
                raise self._error((*place, f"{kind} {name}".strip()), str(error)) from None
        elif (item_kind := _item_kind(kind, api_version)) is not None:
            self._add_list(envelope, place, item_kind)
        elif kind == snapshot_header.SNAPSHOT_KIND:
            try:
                self.snapshot_headers.append(snapshot_header.decode_snapshot_header(text))
            except InvalidObjectError as error:
                raise self._error((), str(error)) from None
        else:
            self._refuse_if_misleading(envelope, place, kind)

    def _refuse_if_misleading(self, envelope: _Envelope, place: tuple[str, ...], kind: str) -> None:
        api_version = _text(envelope.api_version)
        if "List".startswith(kind) and isinstance(envelope.items, list):
            raise self._error(place, _CUT_SHORT)
        if meant := api_objects.guess_misspelled_kind(kind, api_version):
            raise self._error(place, f"kind: {kind!r} must be spelled {meant}")
        if (kind, api_version) == ("Status", "v1"):
            reason = make_printable(_text(envelope.reason)) or "no reason given"
            raise make_not_a_dump_error(self._content.name, f"holds an error from the API server ({reason})")
        if (kind, api_version) == ("Table", "meta.k8s.io/v1"):
            raise make_not_a_dump_error(self._content.name, "holds a Table from the API server, not whole objects")
        if (kind, api_version) == ("Config", "v1") and not self._lenient:
            raise make_not_a_dump_error(self._content.name, "is a kubeconfig, which belongs after --kubeconfig")

    def _add_list(self, envelope: _Envelope, place: tuple[str, ...], kind: str) -> None:
        items = envelope.items or []
        if not isinstance(items, list):
            raise self._error(place, "items: expected a list")
        self._add_items(items, place, kind)
        continued = bool(_text(envelope.metadata, "continue"))
        first = _OUTLINE.decode(items[0]) if items else None
        first = first if isinstance(first, _Envelope) else _Envelope()
        # A tool that pages through one kind may still call each page a List.
        if kind := kind or (_text(first.kind) if continued else ""):
            version = _text(envelope.metadata, "resourceVersion")
            self.list_pages.append(ListPage(kind, _text(first.metadata, "namespace"), version, continued))

    def _add_items(self, items: list[msgspec.Raw], place: tuple[str, ...], listed_as: str | None) -> None:
        decode, keep = api_objects.get_object_decoder(listed_as or "").decode, self._keep
        numbered = enumerate(items, 1)
        for _ in range(0, len(items), _ITEMS_BETWEEN_RELEASES):
            self._content.release_pages()
            for number, item in islice(numbered, _ITEMS_BETWEEN_RELEASES):
                try:
                    keep(decode(item), item)
                except (msgspec.ValidationError, InvalidObjectError):
                    self._add(item, _OUTLINE.decode(item), (*place, f"item {number}"), listed_as)
        self.is_dump |= bool(self.objects) or not (items or self._lenient)

    def _keep(self, found: ApiObject, text: JsonBytes) -> None:
        kind, metadata = type(found).__name__, found.metadata
        if not is_supported_kind(kind, found.api_version):
            return
        if not metadata.name:
            raise InvalidObjectError("has no metadata.name")
        if ALL_KINDS[kind].namespaced != bool(metadata.namespace):
            namespace = "" if metadata.namespace else "default"
            metadata = found.metadata = msgspec.structs.replace(metadata, namespace=namespace)
        self.objects[kind][metadata.namespace, metadata.name] = found
        if self._originals is not None:
            self._originals.record(found, text)

    def _error(self, place: tuple[str, ...], cause: str) -> InputError:
        return InputError(make_printable(": ".join(filter(None, (self._content.name, ", ".join(place), cause)))))


def _item_kind(kind: str, api_version: str) -> str | None:
    """`Pod` for a PodList, empty for a List, and None for anything but a list of what we read."""
    inner = kind.removesuffix("List")
    return inner if kind.endswith("List") and (not inner or is_supported_kind(inner, api_version)) else None


def _text(value: object, key: str | None = None) -> str:
    """The value, or its entry under `key`, if that is text."""
    if key is not None:
        value = value.get(key) if isinstance(value, dict) else None
    return value[:320] if isinstance(value, str) else ""
