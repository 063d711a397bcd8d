"""Reads and writes etcd directly, for what the API forbids or does slowly."""

import http.client
import json
from base64 import b64decode, b64encode
from contextlib import closing

from conformance.control_plane.processes import TIMEOUT_SECONDS

# The value of each key, in base64.
Snapshot = dict[str, str]

# The API server writes these on its own schedule.
_SERVER_RESOURCES = ("configmaps", "ipaddresses", "leases", "masterleases", "ranges", "servicecidrs", "services")
_MAX_OPERATIONS = 128  # etcd's limit for one transaction


class Etcd:
    """A client of the control plane's etcd."""

    def __init__(self, port: int):
        self._port = port

    def put(self, key: str, value: dict) -> None:
        self.call("put", {"key": _encode(key), "value": _encode(json.dumps(value))})

    def delete(self, key: str) -> None:
        self.call("deleterange", {"key": _encode(key)})

    def delete_under(self, folder: str) -> None:
        self.call("deleterange", _make_range(folder))

    def read_revision(self) -> int:
        """Returns a number that grows with every write to the cluster."""
        return int(self.call("range", {"key": _encode("/"), "count_only": True})["header"]["revision"])

    def call(self, method: str, body: dict) -> dict:
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("POST", f"/v3/kv/{method}", json.dumps(body))
            response = connection.getresponse()
            if response.status != http.HTTPStatus.OK:
                raise RuntimeError(f"etcd refused a {method}: {response.read().decode()}")
            return json.load(response)


class Snapshots:
    """Saves and restores a cluster as the bytes that etcd holds, so that UIDs and statuses survive.

    Whatever exists when this object is made is left alone from then on.
    """

    def __init__(self, etcd: Etcd):
        self._etcd = etcd
        self._first_revision = etcd.read_revision() + 1

    def take(self) -> Snapshot:
        request = _make_range("/registry") | {"min_create_revision": self._first_revision}
        entries = self._etcd.call("range", request).get("kvs", [])
        values = {b64decode(entry["key"]).decode(): entry["value"] for entry in entries}
        return {key: value for key, value in values.items() if key.split("/")[2] not in _SERVER_RESOURCES}

    def restore(self, snapshot: Snapshot) -> None:
        # This repeats, since the last request of a program that was just stopped may land late.
        while (current := self.take()) != snapshot:
            operations = [{"request_delete_range": {"key": _encode(key)}} for key in current.keys() - snapshot.keys()]
            operations += [
                {"request_put": {"key": _encode(key), "value": value}}
                for key, value in snapshot.items()
                if current.get(key) != value
            ]
            for start in range(0, len(operations), _MAX_OPERATIONS):
                self._etcd.call("txn", {"success": operations[start : start + _MAX_OPERATIONS]})


def _make_range(folder: str) -> dict:
    return {"key": _encode(f"{folder}/"), "range_end": _encode(f"{folder}0")}  # "0" follows "/"


def _encode(text: str) -> str:
    return b64encode(text.encode()).decode()
