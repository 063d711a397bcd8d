"""Reads the Workloads of pods that Kueue has admitted. Only a Workload tells what Kueue added to a Job's template."""

from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

from unpend.catalog.kueue import KUEUE_GROUP, KUEUE_VERSIONS
from unpend.cluster.inventory import Inventory
from unpend.errors import ClusterError
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.sources.formats.custom_resources import decode_custom_resource

_MAX_WORKLOADS = 20


def read_kueue_workloads(api: ApiClient, inventory: Inventory, names: Iterable[tuple[str, str]]) -> None:
    """`names` holds the namespace and the name of each. No verdict needs them, so the first failure ends it quietly."""
    with suppress(ClusterError):
        for namespace, name in sorted(names)[:_MAX_WORKLOADS]:
            _read_workload(api, inventory, namespace, name)


def _read_workload(api: ApiClient, inventory: Inventory, namespace: str, name: str) -> None:
    for version in KUEUE_VERSIONS:
        api_version = f"{KUEUE_GROUP}/{version}"
        try:
            text = api.get(
                f"/apis/{api_version}/namespaces/{quote(namespace, safe='')}/workloads/{quote(name, safe='')}"
            )
        except ApiStatusError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            continue
        workload = decode_custom_resource(text, "Workload", api_version)
        if workload and all(known.key != workload.key for known in inventory.custom_resources):
            inventory.custom_resources.append(workload)
        return
