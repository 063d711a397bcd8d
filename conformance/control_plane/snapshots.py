"""Saves and restores a cluster as the bytes that etcd holds, so that UIDs and statuses survive."""

import http.client
import json
from base64 import b64decode, b64encode
from contextlib import closing

from conformance.control_plane.processes import TIMEOUT_SECONDS

Snapshot = dict[str, str]

# The API server writes these on its own schedule.
_SERVERS_OWN = ("configmaps", "ipaddresses", "leases", "masterleases", "ranges", "servicecidrs", "services")
_MOST_OPERATIONS = 128  # etcd's limit for one transaction


class Snapshots:
    """Whatever exists when this is made is left alone from then on."""

    def __init__(self, etcd_port: int):
        self._port = etcd_port
        self._first_revision = self.revision() + 1

    def revision(self) -> int:
        """Grows with every write to the cluster."""
        return int(self._call("range", {"key": _encode("/"), "count_only": True})["header"]["revision"])

    def take(self) -> Snapshot:
        everything = {"key": _encode("/registry/"), "range_end": _encode("/registry0")}
        entries = self._call("range", everything | {"min_create_revision": self._first_revision}).get("kvs", [])
        values = {b64decode(entry["key"]).decode(): entry["value"] for entry in entries}
        return {key: value for key, value in values.items() if key.split("/")[2] not in _SERVERS_OWN}

    def restore(self, wanted: Snapshot) -> None:
        # Repeats, since the last request of a program that was just stopped may land late.
        while (present := self.take()) != wanted:
            operations = [{"request_delete_range": {"key": _encode(key)}} for key in present.keys() - wanted.keys()]
            operations += [
                {"request_put": {"key": _encode(key), "value": value}}
                for key, value in wanted.items()
                if present.get(key) != value
            ]
            for start in range(0, len(operations), _MOST_OPERATIONS):
                self._call("txn", {"success": operations[start : start + _MOST_OPERATIONS]})

    def _call(self, method: str, body: dict) -> dict:
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("POST", f"/v3/kv/{method}", json.dumps(body))
            response = connection.getresponse()
            if response.status != http.HTTPStatus.OK:
                raise RuntimeError(f"etcd refused a {method}: {response.read().decode()}")
            return json.load(response)


def _encode(text: str) -> str:
    return b64encode(text.encode()).decode()
