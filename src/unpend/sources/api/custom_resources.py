"""Lists custom resources on a live cluster."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

from unpend.cluster.inventory import Inventory
from unpend.errors import ClusterError
from unpend.model.objects.custom_resources import CustomKind, CustomResource
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.sources.api.discovery import build_group_path
from unpend.sources.api.optional_resources import explain_failed_list
from unpend.sources.api.paged_lists import list_raw_objects
from unpend.sources.formats.custom_resources import decode_custom_resource
from unpend.sources.formats.json_or_yaml import JsonBytes

_MAX_SINGLE_READS = 3


def read_custom_kind(
    api: ApiClient, inventory: Inventory, kind: CustomKind, namespace: str | None, name: str | None = None
) -> None:
    """Adds the objects of a kind that discovery has told, or only those of one name. A failure is recorded."""
    inventory.custom_kinds.append(kind)
    try:
        _read_resources(api, inventory, kind, namespace, name)
    except ClusterError as error:
        inventory.unread_custom_kinds[kind.group, kind.kind] = explain_failed_list(error, kind.resource)


def read_custom_owners(
    api: ApiClient, inventory: Inventory, kind: CustomKind, namespace: str | None, names: Collection[str]
) -> None:
    """Adds the objects of these names, and perhaps the others of their kind. No verdict hangs on a failure."""
    with suppress(ClusterError):
        for name in sorted(names) if len(names) <= _MAX_SINGLE_READS else [None]:
            _read_resources(api, inventory, kind, namespace, name)


def _read_resources(
    api: ApiClient, inventory: Inventory, kind: CustomKind, namespace: str | None, name: str | None
) -> None:
    path = build_group_path(kind.group, kind.version)
    if namespace and kind.namespaced:
        path += f"/namespaces/{_quote(namespace)}"
    path += f"/{_quote(kind.plural)}"
    is_one_object = name is not None and bool(namespace or not kind.namespaced)
    texts = _read_texts(api, path, kind, name, is_one_object=is_one_object)
    resources = (decode_custom_resource(text, kind.kind, f"{kind.group}/{kind.version}") for text in texts)
    _add_resources(inventory, filter(None, resources))


def _read_texts(
    api: ApiClient, path: str, kind: CustomKind, name: str | None, *, is_one_object: bool
) -> list[JsonBytes]:
    """One object is listed by its name too, since that takes no other right. A user may also have only `get`."""
    try:
        return list(list_raw_objects(api, path, kind.plural, name))
    except ApiStatusError as error:
        if error.status != HTTPStatus.FORBIDDEN or not is_one_object:
            raise
    try:
        return [api.get(f"{path}/{_quote(name or '')}")]
    except ApiStatusError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
    return []


def _add_resources(inventory: Inventory, resources: Iterable[CustomResource]) -> None:
    by_key = {resource.key: resource for resource in (*inventory.custom_resources, *resources)}
    inventory.custom_resources = list(by_key.values())


def _quote(segment: str) -> str:
    return quote(segment, safe="", errors="replace")
