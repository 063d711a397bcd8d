"""Finds the objects and lists in one file of a dump.

This is the hottest path of unpend, so there are three ways through it, and each is tried only where a faster one fails:

1. One large JSON list is cut into windows, and each window is decoded straight into the model.
2. The items of any other list, or of a window that fails, are decoded straight into the model one by one.
3. Any other value is first decoded as an outline, which is enough to tell what it is or what is wrong with it.
"""

from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from unpend.errors import InputError
from unpend.model.kinds import ALL_KINDS, ON_DEMAND_KINDS
from unpend.model.meta import ApiObject, parse_api_group
from unpend.sources.dumps.snapshot_header import SNAPSHOT_KIND, SnapshotHeader, decode_snapshot_header
from unpend.sources.dumps.wrong_inputs import make_not_a_dump_error
from unpend.sources.formats import api_objects
from unpend.sources.formats.api_objects import InvalidObjectError, OriginalJson, is_supported_kind
from unpend.sources.formats.content import InputContent, make_printable
from unpend.sources.formats.json_or_yaml import JsonBytes, decode_documents, explain_decode_errors
from unpend.sources.formats.json_windows import JsonListWindows

if TYPE_CHECKING:
    from unpend.model.objects.custom_resources import CustomResource

# By kind, then by namespace and name.
ObjectsByKind = defaultdict[str, dict[tuple[str, str], ApiObject]]

_Scalar = str | float | bool | None
# Where a value is in its file, for errors: ("document 2", "item 7").
_Location = tuple[str, ...]

_ITEMS_BETWEEN_PAGE_RELEASES = 2048
_MAX_TEXT_LENGTH = 320
_LIST_IS_CUT_SHORT = "the list has no kind, which kubectl writes last: is the input cut short?"


class ListPage(NamedTuple):
    """A typed list, such as a PodList, or one page of it."""

    # The kind of its items.
    kind: str
    # The namespace of its first item.
    namespace: str
    # The pages of one list share this.
    resource_version: str
    has_next_page: bool


class DumpFile:
    """What one file of a dump holds."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.objects: ObjectsByKind = defaultdict(dict)
        # By their key.
        self.custom_resources: dict[tuple[str, ...], CustomResource] = {}
        self.list_pages: list[ListPage] = []
        self.snapshot_headers: list[SnapshotHeader] = []
        self.server_version: str | None = None
        # For each kind of which a malformed object was passed over, a clause that says so.
        self.damaged_kinds: dict[str, str] = {}
        # Whether it holds any Kubernetes object or list, even an empty one or one that we do not read.
        self.is_dump = False

    @property
    def kinds(self) -> set[str]:
        """The kinds of which it holds an object or a typed list."""
        return {*self.objects, *(page.kind for page in self.list_pages)}


class _MappingOutline(msgspec.Struct, rename="camel", gc=False):
    """Enough of any mapping to tell what it is."""

    kind: Any = None
    api_version: Any = None
    metadata: Any = None
    items: list[msgspec.Raw] | dict[str, msgspec.Raw] | _Scalar | msgspec.UnsetType = msgspec.UNSET
    # Of a Status.
    reason: Any = None
    # The server's version, as `kubectl version` writes it and as a support bundle does.
    server_version: Any = None
    info: Any = None


_Outline = _MappingOutline | list[msgspec.Raw] | _Scalar
_OUTLINE_DECODER: "msgspec.json.Decoder[_Outline]" = msgspec.json.Decoder(_Outline)


def parse_dump_file(
    path: Path, content: InputContent, *, lenient: bool, implied_kind: str = "", originals: OriginalJson | None = None
) -> DumpFile:
    """Parses the content of the file at `path`.

    If `lenient`, values that have nothing to do with Kubernetes are skipped. `implied_kind` is the kind of the objects
    that name none. The result does not refer to `content`, so its memory and the file behind a mapping can be freed.
    """
    file = DumpFile(path)
    with explain_decode_errors(content):
        _DumpParser(file, content, lenient=lenient, implied_kind=implied_kind, originals=originals).parse()
    return file


class _DumpParser:
    """Fills a DumpFile from its content.

    In its methods, `item_kind` tells what kind of list holds the value. It is `Pod` in a PodList, empty in a List, and
    None outside any list.
    """

    def __init__(
        self, file: DumpFile, content: InputContent, *, lenient: bool, implied_kind: str, originals: OriginalJson | None
    ) -> None:
        self._file = file
        self._objects = file.objects
        self._content = content
        self._lenient = lenient
        self._implied_kind = implied_kind
        self._originals = originals

    def parse(self) -> None:
        if self._try_add_large_list():
            return
        for number, (text, outline) in enumerate(decode_documents(self._content, _OUTLINE_DECODER), 1):
            location = () if number == 1 else (f"document {number}",)
            self._add_value(text, outline, location, None)

    def _try_add_large_list(self) -> bool:
        """Reads the file as one large list, and tells whether that worked.

        It leaves anything unusual, and every error, to the general path.
        """
        windows = JsonListWindows.from_content(self._content)
        if not windows:
            return False
        try:
            outline = msgspec.json.decode(windows.text_without_items, type=_MappingOutline)
            item_kind = _find_item_kind(_as_text(outline.kind), _as_text(outline.api_version))
            if item_kind is None or outline.items != [] or _get_text(outline.metadata, "continue"):
                return False
            windows.for_each_window(lambda window: self._add_window(window, item_kind))
        except (msgspec.DecodeError, InputError):
            self._objects.clear()
            self._file.custom_resources.clear()
            self._file.list_pages.clear()
            self._file.snapshot_headers.clear()
            return False
        self._add_value(b"", outline, (), None)  # the list itself, without the items
        return True

    def _add_window(self, window: bytes, item_kind: str) -> None:
        if self._originals is None:
            with suppress(msgspec.ValidationError, InvalidObjectError):
                for api_object in api_objects.get_array_decoder(item_kind).decode(window):
                    self._store_object(api_object, b"")
                return
        self._add_items(msgspec.json.decode(window, type=list[msgspec.Raw]), (), item_kind)

    def _add_items(self, items: list[msgspec.Raw], location: _Location, item_kind: str | None) -> None:
        # Looked up once, since the loop runs for every object.
        decode = api_objects.get_object_decoder(item_kind or "").decode
        store_object = self._store_object
        numbered_items = enumerate(items, 1)
        for _ in range(0, len(items), _ITEMS_BETWEEN_PAGE_RELEASES):
            self._content.release_pages()
            for number, item in islice(numbered_items, _ITEMS_BETWEEN_PAGE_RELEASES):
                try:
                    store_object(decode(item), item)
                except (msgspec.ValidationError, InvalidObjectError):
                    self._add_value(item, _OUTLINE_DECODER.decode(item), (*location, f"item {number}"), item_kind)
        # An empty array counts as a dump only in a file that is meant to be one.
        if self._objects or self._file.custom_resources or (not items and not self._lenient):
            self._file.is_dump = True

    def _add_value(self, text: JsonBytes, outline: _Outline, location: _Location, item_kind: str | None) -> None:
        if isinstance(outline, _MappingOutline):
            self._add_mapping(text, outline, location, item_kind)
        elif isinstance(outline, list):
            self._add_items(outline, location, item_kind)
        elif outline is not None:
            self._reject_unrelated_value(location, item_kind)

    def _add_mapping(
        self, text: JsonBytes, outline: _MappingOutline, location: _Location, item_kind: str | None
    ) -> None:
        name = _get_text(outline.metadata, "name")
        kind = _as_text(outline.kind) or item_kind
        if not kind and name:
            kind = self._implied_kind  # support bundles hold bare arrays of objects that have no kind

        if kind:
            self._add_by_kind(text, outline, location, kind)
            self._file.is_dump = True
        elif outline.items is not msgspec.UNSET and outline.api_version:
            raise self._make_error(location, _LIST_IS_CUT_SHORT)
        elif isinstance(outline.items, list):
            self._add_items(outline.items, location, item_kind)
        elif name:
            raise self._make_error(location, f"the object {name} has no kind")
        elif version := _get_text(outline.server_version or outline.info, "gitVersion"):
            self._file.server_version = version
        else:
            self._reject_unrelated_value(location, item_kind)

    def _add_by_kind(self, text: JsonBytes, outline: _MappingOutline, location: _Location, kind: str) -> None:
        api_version = _as_text(outline.api_version)
        if is_supported_kind(kind, api_version):
            self._add_object(text, outline, location, kind)
            return
        item_kind = _find_item_kind(kind, api_version)
        if item_kind is not None:
            self._add_list(outline, location, item_kind)
        elif kind == SNAPSHOT_KIND:
            self._add_snapshot_header(text)
        else:
            self._reject_if_mistake(outline, location, kind)
            if "." in parse_api_group(api_version):
                self._add_custom_resources(text, outline, kind)

    def _add_custom_resources(self, text: JsonBytes, outline: _MappingOutline, kind: str) -> None:
        """Adds one custom resource, or a typed list of them. What is neither is passed over."""
        from unpend.sources.formats.custom_resources import decode_custom_resource

        texts = [text]
        if kind.endswith("List") and isinstance(outline.items, list):
            kind, texts = kind.removesuffix("List"), list(outline.items)
        for item in texts:
            if resource := decode_custom_resource(item, kind, _as_text(outline.api_version)):
                self._file.custom_resources[resource.key] = resource

    def _add_object(self, text: JsonBytes, outline: _MappingOutline, location: _Location, kind: str) -> None:
        try:
            self._store_object(api_objects.decode_api_object(text, kind), text)
        except InvalidObjectError as error:
            namespace = _get_text(outline.metadata, "namespace")
            name = _get_text(outline.metadata, "name")
            full_name = "/".join(filter(None, (namespace, name)))
            described = f"{kind} {full_name}".strip()
            if kind not in ON_DEMAND_KINDS:
                raise self._make_error((*location, described), str(error)) from None
            self._file.damaged_kinds[kind] = make_printable(f"the dump's {described} is malformed ({error})")

    def _add_list(self, outline: _MappingOutline, location: _Location, item_kind: str) -> None:
        try:
            self._add_list_items(outline, location, item_kind)
        except InputError:
            if item_kind not in ON_DEMAND_KINDS:
                raise
            self._file.damaged_kinds[item_kind] = f"the dump's list of {ALL_KINDS[item_kind].resource} is malformed"

    def _add_list_items(self, outline: _MappingOutline, location: _Location, item_kind: str) -> None:
        items = outline.items or []
        if not isinstance(items, list):
            raise self._make_error(location, "items: expected a list")
        self._add_items(items, location, item_kind)

        first_item = _outline_first_item(items)
        has_next_page = bool(_get_text(outline.metadata, "continue"))
        if not item_kind and has_next_page:
            item_kind = _as_text(first_item.kind)  # a tool that pages through one kind may still call each page a List
        if item_kind:
            namespace = _get_text(first_item.metadata, "namespace")
            resource_version = _get_text(outline.metadata, "resourceVersion")
            self._file.list_pages.append(ListPage(item_kind, namespace, resource_version, has_next_page))

    def _add_snapshot_header(self, text: JsonBytes) -> None:
        try:
            self._file.snapshot_headers.append(decode_snapshot_header(text))
        except InvalidObjectError as error:
            raise self._make_error((), str(error)) from None

    def _store_object(self, api_object: ApiObject, text: JsonBytes) -> None:
        kind = type(api_object).__name__
        if not is_supported_kind(kind, api_object.api_version):
            raise InvalidObjectError("is a custom resource")  # the slow path then reads it as one
        metadata = api_object.metadata
        if not metadata.name:
            raise InvalidObjectError("has no metadata.name")
        # As the API server would, fill in a missing namespace, and drop one from a kind that has none.
        if ALL_KINDS[kind].namespaced != bool(metadata.namespace):
            namespace = "" if metadata.namespace else "default"
            metadata = api_object.metadata = msgspec.structs.replace(metadata, namespace=namespace)
        self._objects[kind][metadata.namespace, metadata.name] = api_object
        if self._originals is not None:
            self._originals.record(api_object, text)

    def _reject_unrelated_value(self, location: _Location, item_kind: str | None) -> None:
        """Raises an error for a value that is no Kubernetes object. A lenient parser skips one outside a list."""
        is_in_list = item_kind is not None
        if self._lenient and not is_in_list:
            return
        if is_in_list or self._file.is_dump:
            raise self._make_error(location, "not a Kubernetes object: it has no kind")
        problem = "holds something that is not a Kubernetes object or list"
        if location:
            problem = f"{', '.join(location)}: {problem}"
        raise make_not_a_dump_error(self._content.name, problem)

    def _reject_if_mistake(self, outline: _MappingOutline, location: _Location, kind: str) -> None:
        """Raises an error if a kind that we do not read points to a mistake. Any other such kind is skipped."""
        api_version = _as_text(outline.api_version)
        if "List".startswith(kind) and isinstance(outline.items, list):  # cut off in the middle of "kind: List"
            raise self._make_error(location, _LIST_IS_CUT_SHORT)
        if intended_kind := api_objects.guess_misspelled_kind(kind, api_version):
            raise self._make_error(location, f"kind: {kind!r} must be spelled {intended_kind}")
        if (kind, api_version) == ("Status", "v1"):
            reason = make_printable(_as_text(outline.reason)) or "no reason given"
            raise make_not_a_dump_error(self._content.name, f"holds an error from the API server ({reason})")
        if (kind, api_version) == ("Table", "meta.k8s.io/v1"):
            raise make_not_a_dump_error(self._content.name, "holds a Table from the API server, not whole objects")
        if (kind, api_version) == ("Config", "v1") and not self._lenient:
            raise make_not_a_dump_error(self._content.name, "is a kubeconfig, which belongs after --kubeconfig")

    def _make_error(self, location: _Location, cause: str) -> InputError:
        parts = (self._content.name, ", ".join(location), cause)
        return InputError(make_printable(": ".join(filter(None, parts))))


def _find_item_kind(kind: str, api_version: str) -> str | None:
    """Returns `Pod` for a PodList, an empty string for a List, and None for anything but a list of what we read."""
    if kind == "List":
        return ""
    item_kind = kind.removesuffix("List")
    if kind.endswith("List") and is_supported_kind(item_kind, api_version):
        return item_kind
    return None


def _outline_first_item(items: list[msgspec.Raw]) -> _MappingOutline:
    """Returns the outline of the first item, or an empty outline if there is no such mapping."""
    outline = _OUTLINE_DECODER.decode(items[0]) if items else None
    return outline if isinstance(outline, _MappingOutline) else _MappingOutline()


def _as_text(value: object) -> str:
    """Returns the value if it is text, cut to a length that an error can quote. Anything else counts as empty."""
    return value[:_MAX_TEXT_LENGTH] if isinstance(value, str) else ""


def _get_text(mapping: object, key: str) -> str:
    """Returns the text under `key`, or an empty string if there is no such text or no mapping."""
    return _as_text(mapping.get(key)) if isinstance(mapping, dict) else ""
