"""Requests to the API server. Reads are retried as client-go retries them; writes are not."""

import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import sleep

import msgspec

from unpend import __version__
from unpend.errors import ClusterError
from unpend.sources.api.transport import (
    ConnectionLostError,
    Credential,
    HttpRequest,
    HttpResponse,
    HttpSession,
    ServerEndpoint,
    to_one_line,
)
from unpend.sources.formats.api_objects import OriginalJson

THROTTLED_RETRIES = 10
CONNECTION_LOST_RETRIES = 3
MAX_RETRY_AFTER_SECONDS = 60


class ApiStatusError(ClusterError):
    """An answer other than success. The caller knows which of them are facts, not faults."""

    def __init__(self, text: str, status: int, said: str) -> None:
        super().__init__(text)
        self.status = status
        self.server_message = said


class _Status(msgspec.Struct):
    message: str


class ApiClient:
    """One cluster, as one user. Safe to use from several threads."""

    def __init__(
        self,
        route: ServerEndpoint,
        login: Callable[[], Credential],
        headers: list[tuple[str, str]],
        context: str | None,
        namespace: str,
    ) -> None:
        self.context = context
        self.namespace = namespace
        self.address = route.address
        # The server's clock at its latest answer.
        self.server_time: datetime | None = None
        # If set, it is given each object that is read.
        self.originals: OriginalJson | None = None
        self._route = route
        self._login = login if route.can_send_credentials else Credential
        self._headers = [
            *headers,
            ("Accept", "application/json"),
            ("Accept-Encoding", "identity" if route.cluster.disable_compression else "gzip"),
            ("User-Agent", f"unpend/{__version__}"),
        ]
        self._channel = HttpSession(route, self._login())
        self._renewal = threading.Lock()
        # A renewed credential must work once before it is renewed again, or each thread would prompt for a login.
        self._unproven: HttpSession | None = None

    def get(self, path: str) -> bytes:
        """The body of a 200. A redirect is never followed: it could lead the credentials elsewhere."""
        return self._ask(HttpRequest("GET", path, self._headers), _send_patiently, (HTTPStatus.OK,))

    def mutate(self, method: str, path: str, body: object, content_type: str = "application/json") -> bytes:
        """For `applying` alone. Sent again only after a 401: any other failure may have taken effect."""
        request = HttpRequest(method, path, [*self._headers, ("Content-Type", content_type)], msgspec.json.encode(body))
        return self._ask(request, HttpSession.send, (HTTPStatus.OK, HTTPStatus.CREATED, HTTPStatus.ACCEPTED))

    def _ask(
        self, request: HttpRequest, send: Callable[[HttpSession, HttpRequest], HttpResponse], good: tuple[int, ...]
    ) -> bytes:
        channel = self._channel
        answer = send(channel, request)
        if answer.status == HTTPStatus.UNAUTHORIZED and self._renewed(channel):
            channel = self._channel
            answer = send(channel, request)
        if answer.status == HTTPStatus.UNAUTHORIZED:
            raise ClusterError(self._rejection(channel.credential))
        if self._unproven is channel:
            self._unproven = None
        with suppress(KeyError, ValueError):
            dated = parsedate_to_datetime(answer.headers["Date"])
            self.server_time = dated if dated.tzinfo else dated.replace(tzinfo=UTC)
        if answer.status not in good:
            said = _said(answer)
            text = (
                f"{self._route} answered {answer.status} to {request.method} {request.path.partition('?')[0]}: {said}"
            )
            raise ApiStatusError(text, answer.status, said)
        return answer.body

    def _renewed(self, rejected: HttpSession) -> bool:
        with self._renewal:
            if self._channel is rejected and self._unproven is not rejected:
                self._unproven = rejected
                if (credential := self._login()) != rejected.credential:
                    self._channel = self._unproven = HttpSession(self._route, credential)
            return self._channel is not rejected

    def _rejection(self, credential: Credential) -> str:
        if credential.authorization or credential.certificate:
            return f"{self.address} rejects the credentials (401), which may have expired; {credential.renewal_advice}"
        lack = "the context has none" if self._route.can_send_credentials else "none are sent over plain http"
        return f"{self.address} asks for credentials (401), and {lack}"


def _send_patiently(channel: HttpSession, request: HttpRequest) -> HttpResponse:
    cuts = throttles = 0
    while True:
        try:
            answer = channel.send(request)
        except ConnectionLostError:
            if cuts == CONNECTION_LOST_RETRIES:
                raise
            sleep(cuts / 2)  # the first is often just an idle connection that the server closed
            cuts += 1
            continue
        pause = _pause_asked_for(answer)
        if pause is None or throttles == THROTTLED_RETRIES:
            return answer
        sleep(pause)
        throttles += 1


def _pause_asked_for(answer: HttpResponse) -> int | None:
    if answer.status == HTTPStatus.TOO_MANY_REQUESTS or answer.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        with suppress(KeyError, ValueError):
            seconds = int(answer.headers["Retry-After"])
            return seconds if 0 <= seconds <= MAX_RETRY_AFTER_SECONDS else None
    return None


def _said(answer: HttpResponse) -> str:
    if HTTPStatus.MULTIPLE_CHOICES <= answer.status < HTTPStatus.BAD_REQUEST:
        return "a redirect, which is not followed; is the server in the kubeconfig a login page?"
    with suppress(msgspec.DecodeError, UnicodeError):
        return to_one_line(msgspec.json.decode(answer.body, type=_Status).message)
    text = to_one_line(answer.body[:400].decode(errors="replace"))
    return "a web page, not an answer from Kubernetes" if text.startswith("<") else text or "no reason given"
