"""Whole objects of any kind on the API server: reading them, and the four ways to write one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from unpend.errors import ClusterError
from unpend.model.fixes import Reference
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.patches import PatchOperation
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.sources.api.paged_lists import PAGE_SIZE

Document = dict[str, Any]


class ObjectClient:
    """With `dry_run`, the server checks each write in full and stores nothing."""

    def __init__(self, api: ApiClient, *, dry_run: bool = False) -> None:
        self._api = api
        self._dry_run = dry_run

    def fetch(self, target: Reference) -> Document | None:
        try:
            return self._get(self._path(target))
        except ApiStatusError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def list_pods(self, namespace: str, labels: Mapping[str, str]) -> Iterator[Document]:
        path = self._collection(Reference("v1", "Pod", namespace, ""))
        query = {"limit": PAGE_SIZE, "labelSelector": ",".join(f"{key}={value}" for key, value in labels.items())}
        while True:
            page = self._get(f"{path}?{urlencode(query)}")
            yield from page.get("items") or ()
            if not (token := page.get("metadata", {}).get("continue")):
                return
            query["continue"] = token

    def patch(self, target: Reference, patch: Sequence[PatchOperation], version: str | None) -> Document:
        # The server answers a stale `replace` with 409, and a failed `test` as it does any bad patch.
        guard = [{"op": "replace", "path": "/metadata/resourceVersion", "value": version}] if version else []
        path = self._path(target) + self._query
        return self._decoded(self._api.mutate("PATCH", path, [*guard, *patch], "application/json-patch+json"))

    def create(self, target: Reference, manifest: Document) -> Document:
        return self._decoded(self._api.mutate("POST", self._collection(target) + self._query, manifest))

    def delete(self, target: Reference, preconditions: Mapping[str, str]) -> None:
        # A StatefulSet's pods run on, and its successor adopts them.
        policy = "Orphan" if target.kind == "StatefulSet" else "Background"
        self._api.mutate("DELETE", self._path(target), self._deleting(preconditions) | {"propagationPolicy": policy})

    def evict(self, target: Reference, preconditions: Mapping[str, str]) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": target.name, "namespace": target.namespace},
            "deleteOptions": self._deleting(preconditions),
        }
        self._api.mutate("POST", f"{self._path(target)}/eviction{self._query}", eviction)

    @property
    def _query(self) -> str:
        return "?fieldManager=unpend&fieldValidation=Strict" + ("&dryRun=All" if self._dry_run else "")

    def _deleting(self, preconditions: Mapping[str, str]) -> Document:
        """The server ignores the query of a deletion that has a body, so the dry run is asked for here."""
        return {"preconditions": preconditions, **({"dryRun": ["All"]} if self._dry_run else {})}

    def _path(self, target: Reference) -> str:
        return f"{self._collection(target)}/{quote(target.name, safe='')}"

    def _collection(self, target: Reference) -> str:
        root = f"/{'apis' if '/' in target.api_version else 'api'}/{quote(target.api_version)}"
        scope = f"/namespaces/{quote(target.namespace, safe='')}" if target.namespace else ""
        resource = (
            REQUIRED_KINDS[target.kind].resource if target.kind in REQUIRED_KINDS else self._discovered(root, target)
        )
        return f"{root}{scope}/{resource}"

    def _discovered(self, root: str, target: Reference) -> str:
        try:
            served = self._get(root).get("resources") or ()
        except ApiStatusError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            served = ()
        for resource in served:
            if resource.get("kind") == target.kind and "/" not in resource["name"]:
                return quote(resource["name"])
        raise ClusterError(f"{self._api.address} does not serve {target.kind} in {target.api_version}")

    def _get(self, path: str) -> Document:
        return self._decoded(self._api.get(path))

    def _decoded(self, body: bytes) -> Document:
        with suppress(msgspec.DecodeError, UnicodeError):
            return msgspec.json.decode(body, type=Document)
        raise ClusterError(f"{self._api.address} did not answer with a Kubernetes object")
