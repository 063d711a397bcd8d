"""Asks the API server which kinds it serves."""

from collections.abc import Collection, Iterator
from urllib.parse import quote

import msgspec

from unpend.errors import ClusterError
from unpend.model.objects.custom_resources import CustomKind
from unpend.sources.api.client import JSON_TYPE, ApiClient

# A server that knows one of the first two sends all its kinds at once. An older one sends only its groups.
_ACCEPTED_TYPES = ",".join(
    (
        *(f"{JSON_TYPE};g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")),
        JSON_TYPE,
    )
)


class _Named(msgspec.Struct):
    name: str = ""
    kind: str = ""


class _Resource(msgspec.Struct, rename="camel"):
    """A resource in either form of discovery, which have different names for the same things."""

    resource: str = ""
    name: str = ""
    response_kind: _Named | None = None
    kind: str = ""
    scope: str = ""
    namespaced: bool = False
    singular_resource: str = ""
    singular_name: str = ""
    short_names: list[str] | None = None
    verbs: list[str] | None = None

    @property
    def kind_name(self) -> str:
        return self.response_kind.kind if self.response_kind else self.kind


class _Version(msgspec.Struct):
    version: str = ""
    resources: list[_Resource] | None = None


class _Group(msgspec.Struct):
    name: str = ""
    metadata: _Named | None = None
    # The preferred one comes first.
    versions: list[_Version] | None = None


class _Groups(msgspec.Struct):
    # In the new form, and in the old.
    items: list[_Group] | None = None
    groups: list[_Group] | None = None


def discover_kinds(api: ApiClient, groups: Collection[str] | None = None) -> list[CustomKind]:
    """Lists the kinds that can be listed, each in its preferred version. Raises ClusterError.

    The core group is left out, so that nothing here leads to a Secret. An old server takes a request for each group,
    and is then asked only for `groups`, if they are given.
    """
    kinds: dict[tuple[str, str], CustomKind] = {}
    for group, version, resources in _list_group_versions(api, "/apis", groups):
        for kind in _convert_resources(group, version, resources):
            kinds.setdefault((kind.group, kind.kind), kind)
    return list(kinds.values())


def list_served_kinds(api: ApiClient) -> Iterator[tuple[str, str]]:
    """Yields the API version and the name of each kind, in every version that is served. Raises ClusterError."""
    for path in ("/apis", "/api"):
        for group, version, resources in _list_group_versions(api, path):
            yield from ((f"{group}/{version}".lstrip("/"), resource.kind_name) for resource in resources)


def _list_group_versions(
    api: ApiClient, path: str, groups: Collection[str] | None = None
) -> Iterator[tuple[str, str, list[_Resource]]]:
    try:
        served = msgspec.json.decode(api.get(path, _ACCEPTED_TYPES), type=_Groups)
    except (msgspec.DecodeError, UnicodeError):
        raise ClusterError(f"{api.address} did not answer with a list of API groups") from None
    for group in served.items or served.groups or ():
        name = group.metadata.name if group.metadata else group.name
        if served.groups and (not name or (groups is not None and name not in groups)):
            continue
        for version in group.versions or ():
            resources = _read_resources(api, name, version.version) if served.groups else version.resources
            yield name, version.version, resources or []


def build_group_path(group: str, version: str) -> str:
    return f"/apis/{quote(group, safe='')}/{quote(version, safe='')}"


def _read_resources(api: ApiClient, group: str, version: str) -> list[_Resource] | None:
    """A group that an add-on serves fails while that add-on is down, which must not hide the other groups."""
    try:
        return msgspec.json.decode(api.get(build_group_path(group, version)), type=_Version).resources
    except (ClusterError, msgspec.DecodeError, UnicodeError):
        return None


def _convert_resources(group: str, version: str, resources: list[_Resource]) -> Iterator[CustomKind]:
    for resource in resources:
        plural = resource.resource or resource.name
        kind = resource.kind_name
        if group and kind and "/" not in plural and "list" in (resource.verbs or ()):
            other_names = (resource.singular_resource, resource.singular_name, *(resource.short_names or ()))
            is_namespaced = resource.namespaced or resource.scope == "Namespaced"
            yield CustomKind(kind, group, plural, tuple(filter(None, other_names)), version, is_namespaced)
