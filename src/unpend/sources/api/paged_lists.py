"""Reads one list from the API server, page by page: all of it, or an error."""

from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, Generic, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from unpend.errors import ClusterError
from unpend.model import quantities
from unpend.model.kinds import KindInfo
from unpend.model.meta import ApiObject
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.sources.api.transport import to_one_line
from unpend.sources.formats import api_objects
from unpend.sources.formats.json_or_yaml import JsonBytes

# The resource's name, the objects read so far, and their total if the server tells it.
ProgressCallback = Callable[[str, int, int | None], None]

PAGE_SIZE = 500
PAGED_ATTEMPTS = 3

_Item = TypeVar("_Item")


class _Position(msgspec.Struct, rename="camel"):
    token: str | None = msgspec.field(default=None, name="continue")
    remaining_item_count: int | None = None


class _Page(msgspec.Struct, Generic[_Item]):
    # Required, so that some other server's JSON is not taken for an empty list.
    kind: Annotated[str, msgspec.Meta(pattern="List$")]
    items: list[_Item] | None = None
    metadata: _Position = msgspec.field(default_factory=_Position)


def list_objects(api: ApiClient, kind: KindInfo, namespace: str | None, progress: ProgressCallback) -> list[ApiObject]:
    """The objects of a kind, in the newest version that is served. A kind that is not served has none."""
    scope = f"/namespaces/{quote(namespace, safe='', errors='replace')}" if namespace and kind.namespaced else ""
    for version in kind.versions:
        root = f"/apis/{kind.group}/{version}" if kind.group else f"/api/{version}"
        try:
            return _read_restarting(api, kind, f"{root}{scope}/{kind.resource}", progress)
        except ApiStatusError as error:
            # Every cluster has the core group: without it, the address is wrong.
            if error.status != HTTPStatus.NOT_FOUND or not kind.group:
                raise
    return []


def _read_restarting(api: ApiClient, kind: KindInfo, path: str, progress: ProgressCallback) -> list[ApiObject]:
    """Pages form one snapshot, so when that expires, all are read again; in the end in one piece."""
    for _ in range(PAGED_ATTEMPTS):
        try:
            return _read_pages(api, kind, path, {"limit": PAGE_SIZE}, progress)
        except ApiStatusError as error:
            if error.status != HTTPStatus.GONE:
                raise
    return _read_pages(api, kind, path, {}, progress)


def _read_pages(
    api: ApiClient, kind: KindInfo, path: str, query: dict[str, object], progress: ProgressCallback
) -> list[ApiObject]:
    objects: list[ApiObject] = []
    tokens: set[str] = set()
    while True:
        try:
            page = _decode(api, kind, api.get(f"{path}?{urlencode(query)}" if query else path))
        except ApiStatusError as error:
            if tokens and error.status == HTTPStatus.NOT_FOUND:  # served a moment ago, so not "there are none"
                raise ClusterError(str(error)) from None
            raise
        objects += page.items or ()
        token = page.metadata.token
        remaining = page.metadata.remaining_item_count if token else 0
        progress(kind.resource, len(objects), None if remaining is None else len(objects) + remaining)
        if not token:
            return objects
        if token in tokens:
            raise ClusterError(f"{api.address} sends the same page of {kind.resource} again and again")
        tokens.add(token)
        query = query | {"continue": token}


def decode_live_object(api: ApiClient, kind: KindInfo, text: JsonBytes) -> ApiObject:
    found = api_objects.decode_api_object(text, kind.name)
    return found if api.originals is None else api.originals.record(found, text)


def _decode(api: ApiClient, kind: KindInfo, body: bytes) -> _Page[ApiObject]:
    page_type = _Page[kind.type]  # type: ignore[name-defined]
    try:
        with suppress(msgspec.ValidationError):
            if api.originals is None:
                return msgspec.json.decode(body, type=page_type, dec_hook=quantities.decode_quantity_cached)
        # The slow way, which allows the null that Go writes for some empty lists.
        page = msgspec.json.decode(body, type=_Page[msgspec.Raw])
        return _Page(page.kind, [decode_live_object(api, kind, item) for item in page.items or ()], page.metadata)
    except (msgspec.DecodeError, api_objects.InvalidObjectError, TypeError, UnicodeError, RecursionError) as error:
        cause = "a web page" if body[:100].lstrip().startswith(b"<") else to_one_line(str(error))
        raise ClusterError(f"{api.address} did not answer with a Kubernetes list of {kind.resource}: {cause}") from None
