"""A proxy on loopback in front of the API server, with which a test makes chosen requests fail."""

import http.client
import json
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple, Self

from conformance.control_plane.plane import ADMIN, ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS

_HOP_HEADERS = ("connection", "content-length", "transfer-encoding")


class Answer(NamedTuple):
    """What the client is sent."""

    status: int
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""


class Request(NamedTuple):
    """A request that has reached the proxy. The server sees it only if `forward` is called."""

    method: str
    # With the query.
    path: str
    body: bytes
    forward: Callable[[], Answer]

    @property
    def is_write(self) -> bool:
        """A deletion asks for a dry run in its body."""
        return self.method != "GET" and "dryRun" not in self.path and b'"dryRun"' not in self.body


class Proxy(ThreadingHTTPServer):
    """Runs for the length of a `with` block, with the server's own certificate. It cannot pass on a watch.

    `answer` decides about each request. If it returns None, the connection is closed without an answer.
    """

    request_queue_size = 32

    def __init__(self, plane: ControlPlane):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plane = plane
        self.answer: Callable[[Request], Answer | None] = lambda request: request.forward()
        self.client_context = ssl.create_default_context(cafile=plane.certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(plane.certificate, plane.certificate.with_suffix(".key"))
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self.shutdown()
        self.server_close()

    def kubeconfig(self, path: Path, user: str = ADMIN) -> Path:
        """Writes a kubeconfig that leads through the proxy."""
        config = json.loads(self.plane.kubeconfig(user, path=path).read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.server_port}"
        path.write_text(json.dumps(config))
        return path


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.upstream = http.client.HTTPSConnection(
            "127.0.0.1", self.server.plane.port, context=self.server.client_context, timeout=TIMEOUT_SECONDS
        )
        with closing(self.upstream), suppress(OSError):  # an interrupted client hangs up
            super().handle()

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        answer = self.server.answer(Request(self.command, self.path, body, lambda: self._forward(body)))
        if answer is None:
            self.close_connection = True
            return
        self.send_response_only(answer.status)
        for name, value in (*answer.headers, ("Content-Length", len(answer.body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_PATCH = do_POST = do_DELETE = do_GET  # noqa: N815

    def _forward(self, body: bytes) -> Answer:
        self.upstream.request(self.command, self.path, body or None, dict(self.headers))
        response = self.upstream.getresponse()
        headers = tuple((name, value) for name, value in response.getheaders() if name.lower() not in _HOP_HEADERS)
        return Answer(response.status, headers, response.read())
