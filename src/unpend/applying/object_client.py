"""Reads whole objects of any kind from the API server, and sends every request that changes one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from unpend.errors import ClusterError
from unpend.model.documents import from_document
from unpend.model.fixes import Reference
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.objects.pods import Pod
from unpend.model.patches import PatchOperation
from unpend.sources.api.client import JSON_TYPE, ApiClient, ApiStatusError
from unpend.sources.api.paged_lists import PAGE_SIZE

Document = dict[str, Any]

FIELD_MANAGER = "unpend"
# A read that fails between a deletion and a creation would leave the object deleted.
_BUSY_RETRIES = 3


class ObjectClient:
    """Reads and writes objects. With `dry_run`, the server checks each write in full and stores nothing."""

    def __init__(
        self, api: ApiClient, on_warning: Callable[[str], None] | None = None, *, dry_run: bool = False
    ) -> None:
        self._api = api
        self._on_warning = on_warning
        self._dry_run = dry_run
        self._write_query = f"?fieldManager={FIELD_MANAGER}&fieldValidation=Strict"
        if dry_run:
            self._write_query += "&dryRun=All"

    def fetch(self, target: Reference) -> Document | None:
        """Returns None if there is no such object."""
        return self._get_if_present(self._find_object_path(target))

    def list_pods(self, namespace: str, labels: Mapping[str, str]) -> list[Pod]:
        return [from_document(pod, Pod) for pod in self.list_objects(Reference("v1", "Pod", namespace, ""), labels)]

    def list_objects(self, example: Reference, labels: Mapping[str, str]) -> Iterator[Document]:
        """Yields the objects that have these labels, and the example's kind and namespace."""
        path = self._find_collection_path(example)
        query = {"limit": PAGE_SIZE, "labelSelector": ",".join(f"{key}={value}" for key, value in labels.items())}
        while True:
            page = self._get(f"{path}?{urlencode(query)}")
            yield from page.get("items") or ()
            token = page.get("metadata", {}).get("continue")
            if not token:
                return
            query["continue"] = token

    def patch(self, target: Reference, patch: Sequence[PatchOperation], resource_version: str | None) -> Document:
        """Returns the patched object. If `resource_version` is given and is not the latest, the server answers 409."""
        operations = list(patch)
        if resource_version:
            # A `test` would not do: the server answers its failure as it does any bad patch.
            operations.insert(0, {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version})
        path = self._find_object_path(target) + self._write_query
        return self._decode(self._write("PATCH", path, operations, "application/json-patch+json"))

    def create(self, target: Reference, manifest: Document) -> Document:
        path = self._find_collection_path(target) + self._write_query
        return self._decode(self._write("POST", path, manifest))

    def delete(self, target: Reference, preconditions: Mapping[str, str]) -> None:
        options = self._build_delete_options(preconditions)
        # A StatefulSet's pods run on, and its replacement adopts them.
        options["propagationPolicy"] = "Orphan" if target.kind == "StatefulSet" else "Background"
        self._write("DELETE", self._find_object_path(target), options)

    def evict(self, target: Reference, preconditions: Mapping[str, str]) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": target.name, "namespace": target.namespace},
            "deleteOptions": self._build_delete_options(preconditions),
        }
        self._write("POST", f"{self._find_object_path(target)}/eviction{self._write_query}", eviction)

    def _write(self, method: str, path: str, body: object, content_type: str = JSON_TYPE) -> bytes:
        try:
            response = self._api.mutate(method, path, body, content_type, is_dry_run=self._dry_run)
        except ApiStatusError as refusal:
            # The dry run of a recreated object always ends as "already exists".
            self._pass_on_warnings(refusal.warnings)
            raise
        self._pass_on_warnings(response.warnings)
        return response.body

    def _pass_on_warnings(self, warnings: Sequence[str]) -> None:
        if self._on_warning:
            for warning in warnings:
                self._on_warning(warning)

    def _build_delete_options(self, preconditions: Mapping[str, str]) -> Document:
        options: Document = {"preconditions": preconditions}
        if self._dry_run:
            # The server ignores the query of a deletion that has a body, so the dry run is asked for here.
            options["dryRun"] = ["All"]
        return options

    def _find_object_path(self, target: Reference) -> str:
        return f"{self._find_collection_path(target)}/{quote(target.name, safe='')}"

    def _find_collection_path(self, target: Reference) -> str:
        prefix = "apis" if "/" in target.api_version else "api"
        group_path = f"/{prefix}/{quote(target.api_version)}"
        resource = self._find_resource_name(group_path, target)
        if target.namespace:
            return f"{group_path}/namespaces/{quote(target.namespace, safe='')}/{resource}"
        return f"{group_path}/{resource}"

    def _find_resource_name(self, group_path: str, target: Reference) -> str:
        """Returns the kind's plural. For a kind that unpend does not read, it asks the server."""
        if target.kind in REQUIRED_KINDS:
            return REQUIRED_KINDS[target.kind].resource
        discovery = self._get_if_present(group_path) or {}
        for resource in discovery.get("resources") or ():
            # A name with a slash is that of a subresource, such as `status`.
            if resource.get("kind") == target.kind and "/" not in resource["name"]:
                return quote(resource["name"])
        raise ClusterError(f"{self._api.address} does not serve {target.kind} in {target.api_version}")

    def _get_if_present(self, path: str) -> Document | None:
        try:
            return self._get(path)
        except ApiStatusError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def _get(self, path: str) -> Document:
        return self._decode(self._api.get(path, busy_retries=_BUSY_RETRIES))

    def _decode(self, body: bytes) -> Document:
        try:
            return msgspec.json.decode(body, type=Document)
        except (msgspec.DecodeError, UnicodeError):
            raise ClusterError(f"{self._api.address} did not answer with a Kubernetes object") from None
