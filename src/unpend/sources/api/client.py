"""Makes requests to the API server. Reads and dry runs are retried as client-go retries them; writes are not."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from http import HTTPStatus
from time import sleep
from typing import NamedTuple

import msgspec

from unpend.errors import ClusterError, to_one_line
from unpend.sources.api.authentication import Credential
from unpend.sources.api.endpoint import ServerEndpoint
from unpend.sources.api.transport import ConnectionLostError, HttpRequest, HttpResponse, HttpSession
from unpend.sources.formats.api_objects import OriginalJson
from unpend.version import __version__

JSON_TYPE = "application/json"
THROTTLED_RETRIES = 10
CONNECTION_LOST_RETRIES = 3
MAX_RETRY_AFTER_SECONDS = 60
_BUSY_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
# A Warning header is a code, an agent and a quoted text. A proxy may join several with commas.
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class ApiStatusError(ClusterError):
    """The server answered with a status other than success. To some callers a 403 or a 404 is a fact, not a failure."""

    def __init__(self, text: str, response: HttpResponse, server_message: str) -> None:
        super().__init__(text)
        self.status = response.status
        self.server_message = server_message
        # The seconds after which the server asks for the request to be sent again, if it does.
        self.retry_after = _parse_retry_after(response)
        self.warnings = _parse_warnings(response)


class WriteResponse(NamedTuple):
    """The body of the answer to a write, and the texts of its Warning headers."""

    body: bytes
    warnings: list[str]


class _Status(msgspec.Struct):
    message: str


class ApiClient:
    """A client for one cluster, as one user. It is safe to use from several threads.

    When the server rejects the credential, the client loads it again and repeats the request once.
    """

    def __init__(
        self,
        endpoint: ServerEndpoint,
        load_credential: Callable[[], Credential],
        headers: list[tuple[str, str]],
        context: str | None,
        namespace: str,
    ) -> None:
        self.context = context
        self.namespace = namespace
        self.address = endpoint.address
        # The server's clock at its latest response.
        self.server_time: datetime | None = None
        # If set, it is given the whole text of each object that is read.
        self.originals: OriginalJson | None = None
        self._endpoint = endpoint
        self._load_credential = load_credential
        self._headers = [
            *headers,
            ("Accept-Encoding", "identity" if endpoint.cluster.disable_compression else "gzip"),
            ("User-Agent", f"unpend/{__version__}"),
        ]
        self._session = HttpSession(endpoint, self._load_sendable_credential())
        self._renewal_lock = threading.Lock()
        # A renewed credential must work once before it is renewed again, or each thread would prompt for a login.
        self._unproven_session: HttpSession | None = None

    def get(self, path: str, accept: str = JSON_TYPE, *, busy_retries: int = 0) -> bytes:
        """Returns the body of a 200. A redirect is never followed, since it could lead the credentials elsewhere.

        `busy_retries` is how often to ask again after a 429 or a 503 that has no Retry-After.
        """
        request = HttpRequest("GET", path, [*self._headers, ("Accept", accept)])
        response = self._send_authenticated(request, partial(_send_with_retries, busy_retries=busy_retries))
        self._check_status(request, response, (HTTPStatus.OK,))
        return response.body

    def get_once(self, path: str) -> bytes:
        """Like `get`, for what is not worth waiting for: nothing is retried. The body may be of any type."""
        request = HttpRequest("GET", path, [*self._headers, ("Accept", f"{JSON_TYPE}, */*")])
        response = self._send_authenticated(request, HttpSession.send)
        self._check_status(request, response, (HTTPStatus.OK,))
        return response.body

    def mutate(
        self, method: str, path: str, body: object, content_type: str = JSON_TYPE, *, is_dry_run: bool = False
    ) -> WriteResponse:
        """Sends a write. Only `applying` may call this.

        Unless it is a dry run, it is sent again only after a 401. Only the caller can find out whether a write that
        failed in another way has taken effect.
        """
        headers = [*self._headers, ("Accept", JSON_TYPE), ("Content-Type", content_type)]
        request = HttpRequest(method, path, headers, msgspec.json.encode(body))
        response = self._send_authenticated(request, _send_with_retries if is_dry_run else HttpSession.send)
        self._check_status(request, response, (HTTPStatus.OK, HTTPStatus.CREATED, HTTPStatus.ACCEPTED))
        return WriteResponse(response.body, _parse_warnings(response))

    def _load_sendable_credential(self) -> Credential:
        """Loads the user's credential, or gives an empty one if it would cross a network in the clear."""
        return self._load_credential() if self._endpoint.can_send_credentials else Credential()

    def _send_authenticated(
        self, request: HttpRequest, send: Callable[[HttpSession, HttpRequest], HttpResponse]
    ) -> HttpResponse:
        """Sends the request, and after a 401 sends it once more with a renewed credential."""
        session = self._session
        response = send(session, request)
        if response.status == HTTPStatus.UNAUTHORIZED and self._renew_session(session):
            session = self._session
            response = send(session, request)
        if response.status == HTTPStatus.UNAUTHORIZED:
            raise ClusterError(self._explain_unauthorized(session.credential))
        if self._unproven_session is session:
            self._unproven_session = None
        self._record_server_time(response)
        return response

    def _renew_session(self, rejected_session: HttpSession) -> bool:
        """Loads the credential again, unless another thread has done so. Tells whether there is a new one to try."""
        with self._renewal_lock:
            if self._session is rejected_session and self._unproven_session is not rejected_session:
                # Set first, so that no other thread tries again if loading fails or gives the same credential.
                self._unproven_session = rejected_session
                credential = self._load_sendable_credential()
                if credential != rejected_session.credential:
                    self._session = self._unproven_session = HttpSession(self._endpoint, credential)
            return self._session is not rejected_session

    def _explain_unauthorized(self, credential: Credential) -> str:
        if credential.authorization or credential.certificate:
            return f"{self.address} rejects the credentials (401), which may have expired; {credential.renewal_advice}"
        reason = "the context has none" if self._endpoint.can_send_credentials else "none are sent over plain http"
        return f"{self.address} asks for credentials (401), and {reason}"

    def _record_server_time(self, response: HttpResponse) -> None:
        with suppress(KeyError, ValueError):
            date = parsedate_to_datetime(response.headers["Date"])
            self.server_time = date if date.tzinfo else date.replace(tzinfo=UTC)

    def _check_status(self, request: HttpRequest, response: HttpResponse, expected: tuple[int, ...]) -> None:
        if response.status in expected:
            return
        path = request.path.partition("?")[0]
        server_message = _extract_server_message(response)
        text = f"{self._endpoint} answered {response.status} to {request.method} {path}: {server_message}"
        raise ApiStatusError(text, response, server_message)


def _send_with_retries(session: HttpSession, request: HttpRequest, *, busy_retries: int = 0) -> HttpResponse:
    """Sends the request, and again if the connection is lost or the server asks for that with Retry-After."""
    times_lost = 0
    times_throttled = 0
    while True:
        try:
            response = session.send(request)
        except ConnectionLostError:
            if times_lost == CONNECTION_LOST_RETRIES:
                raise
            sleep(times_lost / 2)  # the first loss is often just an idle connection that the server closed
            times_lost += 1
            continue
        seconds: float | None = _parse_retry_after(response)
        if (
            "Retry-After" not in response.headers
            and response.status in _BUSY_STATUSES
            and times_throttled < busy_retries
        ):
            seconds = (times_throttled + 1) / 2
        if seconds is None or times_throttled == THROTTLED_RETRIES:
            return response
        sleep(seconds)
        times_throttled += 1


def _parse_retry_after(response: HttpResponse) -> int | None:
    """Returns the seconds that a 429 or a 5xx asks us to wait. Returns None if the request is not to be retried."""
    if response.status != HTTPStatus.TOO_MANY_REQUESTS and response.status < HTTPStatus.INTERNAL_SERVER_ERROR:
        return None
    try:
        seconds = int(response.headers["Retry-After"])
    except (KeyError, ValueError):
        return None
    return seconds if 0 <= seconds <= MAX_RETRY_AFTER_SECONDS else None


def _parse_warnings(response: HttpResponse) -> list[str]:
    # The server writes UTF-8, and http.client reads every header as Latin-1.
    headers = response.headers.get("Warning", "").encode("latin-1").decode(errors="replace")
    return [re.sub(r"\\(.)", r"\1", text) for text in _WARNING.findall(headers)]


def _extract_server_message(response: HttpResponse) -> str:
    """Returns the reason that a failed response gives, in one line, whether or not Kubernetes wrote it."""
    if HTTPStatus.MULTIPLE_CHOICES <= response.status < HTTPStatus.BAD_REQUEST:
        return "a redirect, which is not followed; is the server in the kubeconfig a login page?"
    with suppress(msgspec.DecodeError, UnicodeError):
        return to_one_line(msgspec.json.decode(response.body, type=_Status).message)
    text = to_one_line(response.body[:400].decode(errors="replace"))
    if text.startswith("<"):
        return "a web page, not an answer from Kubernetes"
    return text or "no reason given"
