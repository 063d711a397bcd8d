"""A small Kubernetes API client that works on plain dictionaries."""

import http.client
import json
import ssl
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

from conformance.control_plane.processes import TIMEOUT_SECONDS


class ApiError(Exception):
    """The API server refused a request. `status` is the HTTP status code."""

    def __init__(self, status: int, message: str):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    """A client of one API server. It keeps one connection alive, so several threads cannot share it."""

    def __init__(self, port: int, certificate: Path, token: str):
        context = ssl.create_default_context(cafile=certificate)
        self._connection = http.client.HTTPSConnection("127.0.0.1", port, context=context, timeout=TIMEOUT_SECONDS)
        self._token = token
        self._resources = {}

    def close(self) -> None:
        self._connection.close()

    def request(self, method: str, path: str, body=None, content_type: str = "application/json"):
        """Returns the decoded answer, or its text if it is not JSON."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        payload = None if body is None else json.dumps(body).encode()
        try:
            response = self._send(method, path, payload, headers)
        except (ConnectionError, ssl.SSLEOFError):  # the server closes idle connections
            response = self._send(method, path, payload, headers)
        text = response.read().decode()
        answer = json.loads(text) if response.getheader("Content-Type") == "application/json" else text
        if response.status >= HTTPStatus.BAD_REQUEST:
            message = answer.get("message") if isinstance(answer, dict) else answer
            raise ApiError(response.status, f"{method} {path}: {message}")
        return answer

    def _send(self, method, path, payload, headers):
        try:
            self._connection.request(method, path, payload, headers)
            return self._connection.getresponse()
        except OSError:
            self._connection.close()
            raise

    def create(self, manifest: dict) -> dict:
        """Creates the object, then lays the manifest's status over the one that the server gave it."""
        path = self.path(manifest["apiVersion"], manifest["kind"], manifest["metadata"].get("namespace"))
        created = self.request("POST", f"{path}?fieldValidation=Strict", manifest)
        created |= {"apiVersion": manifest["apiVersion"], "kind": manifest["kind"]}
        status = manifest.get("status", {})
        if all(created.get("status", {}).get(key) == value for key, value in status.items()):
            return created
        return self.patch(created, {"status": status}, subresource="status")

    def get(self, manifest: dict) -> dict:
        return self.request("GET", self.path_of(manifest))

    def patch(self, manifest: dict, changes: dict, subresource: str = "") -> dict:
        path = f"{self.path_of(manifest)}/{subresource}".rstrip("/")
        return self.request("PATCH", f"{path}?fieldValidation=Strict", changes, "application/merge-patch+json")

    def replace_spec(self, manifest: dict) -> None:
        operation = {"op": "replace", "path": "/spec", "value": manifest["spec"]}
        self.request("PATCH", self.path_of(manifest), [operation], "application/json-patch+json")

    def delete(self, manifest: dict, grace_seconds: int = 0) -> None:
        self.request("DELETE", f"{self.path_of(manifest)}?gracePeriodSeconds={grace_seconds}")

    def items(self, api_version: str, kind: str, namespace: str | None = None) -> list[dict]:
        """Returns every object of a kind, each with its `apiVersion` and `kind` as kubectl prints them."""
        listed = self.request("GET", self.path(api_version, kind, namespace))
        return [{"apiVersion": api_version, "kind": kind} | item for item in listed["items"]]

    def dump(self, api_version: str, kind: str) -> list[dict]:
        """Returns the items that `kubectl get -A -o json` would print, which have no `managedFields`."""
        objects = self.items(api_version, kind)
        for manifest in objects:
            manifest["metadata"].pop("managedFields", None)
        return objects

    def read_resource_version(self) -> str:
        """Returns the cluster's current version, from which a watch can start."""
        return self.request("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]

    def watch(self, api_version: str, kind: str, since: str, seconds: int) -> Iterator[dict]:
        """Yields each state that objects of a kind take after version `since`. Close it before the next request."""
        path = f"{self.path(api_version, kind)}?watch=true&resourceVersion={since}&timeoutSeconds={seconds}"
        try:
            for line in self._send("GET", path, None, {"Authorization": f"Bearer {self._token}"}):
                event = json.loads(line)
                if event.get("type", "ERROR") == "ERROR":
                    status = event.get("object", event)
                    raise ApiError(status["code"], f"GET {path}: {status['message']}")
                yield event["object"]
        finally:
            self._connection.close()

    def path(self, api_version: str, kind: str, namespace: str | None = None) -> str:
        """Returns the URL path of a kind's collection."""
        root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        if (api_version, kind) not in self._resources:
            for resource in self.request("GET", root)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource["name"]
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{root}{scope}/{self._resources[api_version, kind]}"

    def path_of(self, manifest: dict) -> str:
        metadata = manifest["metadata"]
        return f"{self.path(manifest['apiVersion'], manifest['kind'], metadata.get('namespace'))}/{metadata['name']}"
