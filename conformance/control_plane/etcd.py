"""Direct writes to etcd, for what the API forbids or does slowly."""

import http.client
import json
from base64 import b64encode
from contextlib import closing

from conformance.control_plane.processes import TIMEOUT_SECONDS


class Etcd:
    def __init__(self, port: int):
        self._port = port

    def put(self, key: str, value: dict) -> None:
        self._call("put", key=key, value=json.dumps(value))

    def delete(self, key: str) -> None:
        self._call("deleterange", key=key)

    def delete_under(self, folder: str) -> None:
        self._call("deleterange", key=f"{folder}/", range_end=f"{folder}0")  # "0" follows "/"

    def _call(self, method: str, **fields: str) -> None:
        body = json.dumps({name: b64encode(text.encode()).decode() for name, text in fields.items()})
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("POST", f"/v3/kv/{method}", body)
            response = connection.getresponse()
            if response.status != http.HTTPStatus.OK:
                raise RuntimeError(f"etcd refused to {method} {fields['key']}: {response.read().decode()}")
