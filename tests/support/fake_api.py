"""A stand-in for the API server, and for the proxies before it, on loopback."""

import base64
import gzip
import json
import select
import socket
import socketserver
import ssl
import threading
from collections import defaultdict, deque
from contextlib import suppress
from email.message import Message
from functools import cache
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import trustme

from unpend.model.kinds import CONFIG_MAP_KIND, HPA_KIND, REQUIRED_KINDS
from unpend.model.patches import apply_patch

DATE = "Tue, 03 Mar 2026 10:00:00 GMT"
_BY_RESOURCE = {kind.resource: kind for kind in (*REQUIRED_KINDS.values(), CONFIG_MAP_KIND, HPA_KIND)}


@cache
def authority() -> trustme.CA:
    return trustme.CA()


def encoded(blob: trustme.Blob) -> str:
    return base64.b64encode(blob.bytes()).decode()


def pods(count, namespace="shop"):
    return [{"metadata": {"name": f"pod-{number}", "namespace": namespace}} for number in range(count)]


def write_kubeconfig(path, cluster, user=None, **context):
    config = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"} | context}],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(config))
    return str(path)


class Request(NamedTuple):
    path: str
    query: dict
    headers: Message
    client_name: str | None
    method: str = "GET"
    body: object = None

    @property
    def dry(self):
        return "dryRun" in (self.body if self.method == "DELETE" else self.query)


def reply(status, body="", **headers):
    """A fault: this answer in place of the right one. `Retry_After` stands for `Retry-After`."""
    return lambda handler: handler.answer(status, body, {name.replace("_", "-"): v for name, v in headers.items()})


def failure(status, message):
    return reply(status, {"kind": "Status", "message": message, "code": status})


def as_usual(handler):
    handler.serve()


def hang_up(handler):
    handler.close_connection = True


def cut_short(handler):
    handler.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n{"kind":"PodList","items":[')
    hang_up(handler)


def cut_between_chunks(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n")
    hang_up(handler)


def stall(handler):
    handler.server.stalled.set()
    handler.server.closed.wait()
    hang_up(handler)


def trickle(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 900000\r\n\r\n")
    while not handler.server.closed.wait(0.002):
        handler.wfile.write(b" ")


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 32

    def __init__(self, handler, certified_as):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.url = f"{'https' if certified_as else 'http'}://127.0.0.1:{self.port}"
        self.requests = []
        self.closed = threading.Event()
        if certified_as:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.verify_mode = ssl.CERT_OPTIONAL
            authority().configure_trust(context)
            authority().issue_cert(certified_as).configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        for thread in threading.enumerate():  # a read that failed leaves requests under way
            if thread.name == "read_live":
                thread.join()
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with suppress(OSError):  # clients hang up on purpose
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            super().finish_request(request, client_address)


class FakeApi(_Server):
    """Serves `objects` by resource. Each entry of `faults[path]` takes over one request for that path.

    For a write the key is `METHOD path`, and for its dry run `dry METHOD path`.
    """

    def __init__(self, certified_as="127.0.0.1", prefix=""):
        super().__init__(_ApiHandler, certified_as)
        self.prefix = prefix
        self.cluster = {"server": self.url + prefix, "certificate-authority-data": encoded(authority().cert_pem)}
        self.objects = {}
        self.faults = defaultdict(deque)
        self.stalled = threading.Event()
        self.forbids = lambda _resource, _namespace: False
        self.accepts = lambda _authorization: True
        self.unserved = set()
        # Stands in for the controllers and the scheduler.
        self.after_write = lambda: None

    def asked(self, path):
        return [request for request in self.requests if request.path == path]

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET" and not request.dry]

    def find(self, resource, name):
        return next((item for item in self.objects.get(resource, []) if item["metadata"]["name"] == name), None)


class _ApiHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        peer = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        name = peer["subjectAltName"][0][1] if peer else None
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        self.asked = Request(url.path, dict(parse_qsl(url.query)), self.headers, name, self.command, body)
        self.server.requests.append(self.asked)
        verb = "" if self.command == "GET" else f"{'dry ' if self.asked.dry else ''}{self.command} "
        faults = self.server.faults[verb + url.path]
        (faults.popleft() if faults else as_usual)(self)

    do_PATCH = do_POST = do_DELETE = do_GET  # noqa: N815

    def serve(self):
        api = self.server
        path = self.asked.path.removeprefix(api.prefix)
        *parents, resource = path.split("/")
        namespace = parents[-1] if "namespaces" in parents else None
        if not api.accepts(self.headers["Authorization"]):
            failure(401, "Unauthorized")(self)
        elif path == "/version":
            self.answer(200, {"gitVersion": "v1.33.4-eks-1"})
        elif self.command != "GET":
            self.answer(*self._write(*path.removesuffix("/eviction").split("/")[-2:]))
        elif parents[-1] in _BY_RESOURCE:
            found = api.find(parents[-1], resource)
            self.answer(200 if found else 404, found or {"message": "not found"})
        elif api.forbids(resource, namespace):
            failure(403, f'{resource} is forbidden: User "alice" cannot list resource "{resource}"')(self)
        elif "/".join(parents[2:4]) in api.unserved or resource not in _BY_RESOURCE:
            self.answer(404, "404 page not found")
        else:
            self.answer(200, self._page(resource, namespace))

    def _write(self, parent, last):
        api, request = self.server, self.asked
        creating = request.method == "POST" and not request.path.endswith("/eviction")
        resource, name = (last, request.body["metadata"]["name"]) if creating else (parent, last)
        old, new = api.find(resource, name), None
        if creating == bool(old):
            return (409, {"message": f'"{name}" already exists'}) if old else (404, {"message": "not found"})
        if creating:
            new, expected = request.body | {"metadata": request.body["metadata"] | {"uid": "new"}}, {}
        elif request.method == "PATCH":
            new = apply_patch(old, request.body)
            expected = {"resourceVersion": new["metadata"]["resourceVersion"]}
        else:
            expected = request.body.get("deleteOptions", request.body)["preconditions"]
        if any(old["metadata"][key] != value for key, value in expected.items()):
            return 409, {"message": "the object has been modified"}
        if not request.dry:
            api.objects[resource] = [item for item in api.objects.get(resource, []) if item is not old]
            if new:
                new["metadata"] = new["metadata"] | {"resourceVersion": str(len(api.requests))}
                api.objects[resource].append(new)
            api.after_write()
        return 201 if request.method == "POST" else 200, new or {"kind": "Status"}

    def _page(self, resource, namespace):
        stored = self.server.objects.get(resource, [])
        items = [item for item in stored if namespace in (None, item["metadata"].get("namespace"))]
        start = int(self.asked.query.get("continue", "from+0").removeprefix("from+"))
        end = start + int(self.asked.query.get("limit", len(items)))
        metadata = {"continue": f"from+{end}", "remainingItemCount": len(items) - end} if end < len(items) else {}
        return {"kind": f"{_BY_RESOURCE[resource].name}List", "metadata": metadata, "items": items[start:end] or None}

    def answer(self, status, body, headers=None):
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        headers = {"Date": DATE} | (headers or {})
        if self.headers["Accept-Encoding"] == "gzip":
            payload, headers["Content-Encoding"] = gzip.compress(payload), "gzip"
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": len(payload)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)


class FakeProxy(_Server):
    """Speaks HTTP or SOCKS5. It notes what is asked for, and leads every connection to `api`, whatever its name."""

    def __init__(self, scheme, api):
        super().__init__(_ProxyHandler, "127.0.0.1" if scheme == "https" else None)
        self.scheme, self.api = scheme, api
        self.url = f"{scheme}://127.0.0.1:{self.port}"


class _ProxyHandler(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        with socket.create_connection(self.server.api.server_address) as upstream:
            opening = client.recv(65536)
            if self.server.scheme == "socks5":
                client.sendall(b"\x05\x00")
                opening = client.recv(65536)
            self.server.requests.append(opening.decode("latin-1"))
            if self.server.scheme == "socks5":
                client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            elif opening.startswith(b"CONNECT"):
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.sendall(opening)
            while True:
                source = select.select([client, upstream], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (upstream if source is client else client).sendall(data)
