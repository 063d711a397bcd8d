"""Tells what a chart sees as `.Capabilities` in a cluster. `helm template` alone knows no cluster's."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from unpend.catalog.helm_releases import ALWAYS_SERVED_KINDS
from unpend.cluster.cluster import Cluster
from unpend.errors import ClusterError
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.kinds import ALL_KINDS
from unpend.model.kube_versions import KubeVersion


class Capabilities(NamedTuple):
    """What a chart can tell of the cluster."""

    kube_version: str
    # Both `GROUP/VERSION` and `GROUP/VERSION/KIND`, since charts ask for either.
    api_versions: tuple[str, ...]
    # Whether the release exists already, which a chart sees as `.Release.IsUpgrade`.
    is_upgrade: bool = False


def read_capabilities(cluster: Cluster, live_connection: ConnectionFlags | None) -> Capabilities:
    """Asks a live server for its APIs. Without one, or if it does not answer, the objects that were read tell some."""
    kinds = {*ALWAYS_SERVED_KINDS, *_list_seen_kinds(cluster)}
    if live_connection is not None:
        from unpend.sources.api.connection import connect_to_cluster
        from unpend.sources.api.discovery import list_served_kinds

        with suppress(ClusterError):
            kinds.update(list_served_kinds(connect_to_cluster(live_connection)))
    api_versions = {name for api_version, kind in kinds for name in (api_version, f"{api_version}/{kind}")}
    return Capabilities(_choose_version(cluster), tuple(sorted(api_versions)))


def _choose_version(cluster: Cluster) -> str:
    """The server's own spelling, from whose suffix charts tell the provider, unless --kube-version names another."""
    server_version = cluster.inventory.server_version
    if server_version and KubeVersion.parse(server_version) == cluster.kube_version:
        return server_version
    return str(cluster.kube_version)


def _list_seen_kinds(cluster: Cluster) -> Iterator[tuple[str, str]]:
    """Yields the API version and the kind of the objects, and of the owners that they name."""
    inventory = cluster.inventory
    for item in chain(inventory.custom_resources, *inventory.objects.values()):
        if item.api_version:
            yield item.api_version, item.kind
        for owner in item.metadata.owner_references:
            if owner.api_version and owner.kind not in ALL_KINDS:
                yield owner.api_version, owner.kind
