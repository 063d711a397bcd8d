"""A scheduler extender that learns each verdict and refuses it, so that nothing is bound or evicted."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


class Extender(ThreadingHTTPServer):
    """Serves on loopback for the length of a `with` block. `config` is its entry in the scheduler's configuration."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.victims_by_pod: dict[str, dict[str, list[str]]] = {}
        """For each pod's UID, the UIDs of the victims on each candidate node, as first proposed."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self.shutdown()
        self.server_close()

    @property
    def config(self) -> dict:
        return {
            "urlPrefix": f"http://127.0.0.1:{self.server_port}",
            "filterVerb": "filter",
            "preemptVerb": "preempt",
            "nodeCacheCapable": True,
            "httpTimeout": "120s",
        }

    def filter(self, arguments: dict) -> dict:
        # The reasons end up in the pod's message, which ties them to one attempt.
        reasons = {node: f"feasible<{node}>" for node in arguments["NodeNames"]}
        return {"NodeNames": [], "FailedAndUnresolvableNodes": reasons}

    def preempt(self, arguments: dict) -> dict:
        candidates = arguments["NodeNameToMetaVictims"]
        victims = {node: [pod["UID"] for pod in candidate["Pods"]] for node, candidate in candidates.items()}
        self.victims_by_pod.setdefault(arguments["Pod"]["metadata"]["uid"], victims)
        return {"NodeNameToMetaVictims": {}}

    def handle_error(self, request, client_address) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a scheduler that was stopped during a call
            super().handle_error(request, client_address)


def find_feasible_nodes(message: str) -> list[str]:
    """Returns the nodes that passed every filter, which the extender has marked in the scheduler's message."""
    return sorted(set(re.findall(r"feasible<(.+?)>", message)))


def is_preemption_refused(message: str) -> bool:
    """Whether the scheduler found victims, and only the extender kept it from preempting them."""
    return message.endswith("no candidate node for preemption")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        request = self.rfile.read(length)
        if not request or len(request) < length:
            raise ConnectionAbortedError
        verb = {"/filter": self.server.filter, "/preempt": self.server.preempt}[self.path]
        body = json.dumps(verb(json.loads(request))).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_) -> None:
        pass
