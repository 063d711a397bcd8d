"""The way to an API server: its address, TLS and proxy, and one exchange over them."""

import os
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
import urllib3
from urllib3 import exceptions
from urllib3.util import Url, parse_url

from unpend.errors import ClusterError, InputError
from unpend.sources.api import proxy_env
from unpend.sources.api.kubeconfig import Cluster

# Room for the pods of the largest cluster in one piece, from a server that does not page.
LARGEST_ANSWER = 2 << 30
MAX_CONNECTIONS = 6
# Without --request-timeout, an answer may take any time as long as it is never silent for this long.
STALL_SECONDS = 30.0


class Credential(msgspec.Struct, frozen=True):
    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""
    origin: str = ""
    # What to do once the server rejects it.
    renewal_advice: str = "log in again"

    def __repr__(self) -> str:
        return f"<credential of {self.origin}>"


class HttpRequest(NamedTuple):
    method: str
    path: str
    headers: list[tuple[str, str]]
    body: bytes | None = None


class HttpResponse(NamedTuple):
    status: int
    headers: urllib3.HTTPHeaderDict
    body: bytes


class ConnectionLostError(ClusterError):
    """The one fault of the network that is worth another try."""


class ServerEndpoint:
    def __init__(self, cluster: Cluster, timeout: float | None) -> None:
        self.cluster = cluster
        self.timeout = timeout
        secured = (
            cluster.certificate_authority or cluster.certificate_authority_data or cluster.insecure_skip_tls_verify
        )
        self.server = _url(cluster.server, "https" if secured else "http", (), f"{cluster.origin}: server")
        self.proxy = None
        if proxy := cluster.proxy_url or proxy_env.find_proxy_in_environment(self.server):
            field = f"{cluster.origin}: proxy-url" if cluster.proxy_url else f"{self.server.scheme}_proxy".upper()
            self.proxy = _url(proxy, "http", ("socks5", "socks5h"), field)
        self.address = _public(self.server).rstrip("/")

    def __str__(self) -> str:
        return f"{self.address} (through the proxy {_public(self.proxy)})" if self.proxy else self.address

    @property
    def can_send_credentials(self) -> bool:
        """Whether credentials can be sent without crossing a network in the clear."""
        return self.server.scheme == "https" or (proxy_env.is_loopback(self.server) and not self.proxy)


class HttpSession:
    """Kept-alive connections that carry one credential. Safe to use from several threads."""

    def __init__(self, route: ServerEndpoint, credential: Credential) -> None:
        self.credential = credential
        self._route = route
        self._pool = _manager(route, credential).connection_from_url(route.address)
        # Only a proxy that forwards plain HTTP is told the whole URL.
        forwarded = route.proxy and route.proxy.scheme in ("http", "https") and route.server.scheme == "http"
        self._root = route.address if forwarded else (route.server.path or "").rstrip("/")

    def send(self, request: HttpRequest) -> HttpResponse:
        sent = urllib3.HTTPHeaderDict(request.headers)
        if self.credential.authorization:
            sent["Authorization"] = self.credential.authorization
        try:
            return self._exchange(request, sent)
        except (exceptions.HTTPError, HTTPException, OSError) as error:
            raise _explained(error, self._route) from None

    def _exchange(self, request: HttpRequest, headers: urllib3.HTTPHeaderDict) -> HttpResponse:
        started, limit = time.monotonic(), self._route.timeout
        response = self._pool.urlopen(
            request.method,
            self._root + request.path,
            request.body,
            headers,
            retries=False,
            redirect=False,
            assert_same_host=False,
            preload_content=False,
        )
        chunks, size = [], 0
        while chunk := response.read1(1 << 20, decode_content=True):
            chunks.append(chunk)
            if (size := size + len(chunk)) > LARGEST_ANSWER:
                response.close()
                raise ClusterError(f"{self._route} sends an answer over {LARGEST_ANSWER >> 30} GiB, which is the limit")
            if limit and time.monotonic() - started > limit:
                response.close()
                raise TimeoutError
        return HttpResponse(response.status, response.headers, b"".join(chunks))


def to_one_line(text: str) -> str:
    """Someone else's text, made fit for an error message."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:400]).split())


def _url(written: str, default_scheme: str, more_schemes: tuple[str, ...], field: str) -> Url:
    schemes = ("https", "http", *more_schemes)
    try:
        url = parse_url(written if "://" in written else f"{default_scheme}://{written}")
    except ValueError:
        url = Url()
    if not url.host or url.scheme not in schemes:
        raise InputError(f"{field} is not a URL that begins with {' or '.join(schemes)}")
    return url


def _public(url: Url) -> str:
    return Url(url.scheme, None, url.host, url.port, url.path).url


def _manager(route: ServerEndpoint, credential: Credential) -> urllib3.PoolManager:
    cluster, proxy = route.cluster, route.proxy
    options: dict[str, Any] = {"maxsize": MAX_CONNECTIONS, "timeout": route.timeout or STALL_SECONDS}
    if route.server.scheme == "https":
        options["ssl_context"] = _presenting(credential, _trusting(cluster))
        options["server_hostname"] = cluster.tls_server_name or None
    if cluster.insecure_skip_tls_verify:
        options["cert_reqs"] = ssl.CERT_NONE
        urllib3.disable_warnings(exceptions.InsecureRequestWarning)
    if not proxy:
        return urllib3.PoolManager(**options)
    if proxy.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # kubectl lets the proxy resolve the name, which urllib3 spells socks5h.
        return SOCKSProxyManager(proxy._replace(scheme="socks5h").url, **options)
    if proxy.auth:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth))
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = _trusting(cluster)
        options["proxy_ssl_context"].load_default_certs()
    return urllib3.ProxyManager(_public(proxy), **options)


def _trusting(cluster: Cluster) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, the authority need not be a root
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority := cluster.read_certificate_authority():
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise InputError(f"{cluster.origin}: certificate-authority holds no PEM certificate") from None
    else:
        context.load_default_certs()
    return context


def _presenting(credential: Credential, context: ssl.SSLContext) -> ssl.SSLContext:
    if credential.certificate:
        with _as_file(credential.certificate) as certificate, _as_file(credential.key) as key:
            try:
                context.load_cert_chain(certificate, key, password="")  # without one, OpenSSL would prompt
            except ssl.SSLError:
                problem = "the client certificate and key are not a matching, unencrypted PEM pair"
                raise InputError(f"{credential.origin}: {problem}") from None
    return context


@contextmanager
def _as_file(secret: bytes) -> Iterator[str]:
    """The ssl module takes a key only by file name. A pipe has one, and keeps the key off the disk."""
    with ExitStack() as cleanup:
        reading, writing = os.pipe()
        cleanup.callback(os.close, reading)
        path = Path(f"/dev/fd/{reading}")
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            if path.exists():
                os.set_blocking(writing, False)  # what overflows the pipe is no key, and must not hang us
                pipe.write(secret)
            else:  # Windows
                import tempfile

                path = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "pem"
                path.write_bytes(secret)
        yield str(path)


def _explained(error: BaseException, route: ServerEndpoint) -> ClusterError:
    chain = [error]
    while inner := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(inner)
    root = chain[-1]
    cause = to_one_line(getattr(root, "strerror", None) or str(root))
    if isinstance(root, ssl.SSLCertVerificationError):
        return ClusterError(
            f"cannot trust the certificate of {route}: {root.verify_message.rstrip('.')}; "
            "check certificate-authority and tls-server-name in the kubeconfig"
        )
    if any(isinstance(link, TimeoutError) for link in chain):
        seconds = route.timeout or STALL_SECONDS
        return ClusterError(f"{route} did not answer within {seconds:g}s; to wait longer, give --request-timeout")
    if isinstance(root, (ConnectionResetError, ConnectionAbortedError, BrokenPipeError, ssl.SSLEOFError)) or any(
        isinstance(link, IncompleteRead) for link in chain
    ):
        return ConnectionLostError(f"the connection to {route} keeps being cut before an answer is complete")
    if isinstance(root, ssl.SSLError):
        return ClusterError(f"TLS with {route} failed: {str(root.reason).lower().replace('_', ' ')}")
    if isinstance(root, OSError):
        return ClusterError(f"cannot reach {route}: {cause}")
    return ClusterError(f"{route} does not answer as a Kubernetes API server does: {cause}")
