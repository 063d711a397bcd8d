"""Reads a live cluster: every kind that bears on a verdict, as far as the user's rights go."""

import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from queue import Empty, SimpleQueue
from typing import NamedTuple

import msgspec

from unpend.cluster.inventory import Inventory, UnreadKind
from unpend.errors import ClusterError
from unpend.model.kinds import REQUIRED_KINDS, KindInfo
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.sources.api.paged_lists import ProgressCallback, list_objects
from unpend.sources.api.transport import MAX_CONNECTIONS, ResponseTimeoutError

READER_THREAD_NAME = "read_live"


class PodsForbiddenError(ClusterError):
    """The server works, but this user may not list the pods that were asked about."""


class _ListResult(NamedTuple):
    kind: KindInfo
    objects: list[ApiObject]
    # Set if the kind could not be listed in full.
    unread: UnreadKind | None = None


class _VersionInfo(msgspec.Struct, rename="camel"):
    git_version: str


def read_live_cluster(api: ApiClient, namespace: str | None, progress: ProgressCallback | None = None) -> Inventory:
    """Lists all required kinds. One that is refused, hidden or fails is noted as unread, but for pods that is an error.

    `namespace` is the one asked about, or None for all. `progress` is called from several threads.
    """
    inventory = Inventory(server_version=_read_server_version(api))
    results = _read_kinds_in_parallel(lambda kind: _read_kind(api, kind, namespace, progress))
    for kind_name in REQUIRED_KINDS:  # the order in which threads finish must not reach the report
        result = results[kind_name]
        if result.objects:
            inventory.objects[kind_name] = result.objects
        if result.unread:
            inventory.unread_kinds[kind_name] = result.unread
        else:
            inventory.listed_kinds.add(kind_name)
    inventory.now = api.server_time
    return inventory


def _read_server_version(api: ApiClient) -> str | None:
    try:
        return msgspec.json.decode(api.get("/version"), type=_VersionInfo).git_version
    except (ApiStatusError, msgspec.DecodeError, UnicodeError):
        return None  # if more is wrong than a hidden version, the list of pods will say what


def _read_kind(api: ApiClient, kind: KindInfo, namespace: str | None, progress: ProgressCallback | None) -> _ListResult:
    for scope in _choose_scopes(kind, namespace):
        try:
            objects = list_objects(api, kind, scope, progress)
        except ResponseTimeoutError:
            if kind.type is Pod:
                raise
            return _ListResult(kind, [], UnreadKind(f"the server took too long to list {kind.resource}"))
        except ApiStatusError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                server_message = error.server_message
                continue
            if kind.type is Pod or not _is_failure_of_one_kind(error.status):
                raise
            return _ListResult(
                kind, [], UnreadKind(f"the server answers {error.status} when asked for {kind.resource}")
            )
        if scope and kind.needs_all_namespaces:
            unread = UnreadKind(f"you may not list {kind.resource} in other namespaces", frozenset({scope}))
            return _ListResult(kind, objects, unread)
        return _ListResult(kind, objects)
    if kind.type is Pod:
        raise PodsForbiddenError(_explain_forbidden_pods(api, namespace, server_message))
    return _ListResult(kind, [], UnreadKind(f"you may not list {kind.resource}"))


def _is_failure_of_one_kind(status: int) -> bool:
    """A gateway may pass only some paths, and in an outage one list may fail while the others are served."""
    return status in (HTTPStatus.NOT_FOUND, HTTPStatus.TOO_MANY_REQUESTS) or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _choose_scopes(kind: KindInfo, namespace: str | None) -> list[str | None]:
    """Returns where to list a kind, in the order to try. A scope is a namespace, or None for the whole cluster."""
    if not (namespace and kind.namespaced):
        return [None]
    if kind.needs_all_namespaces:
        return [None, namespace]
    return [namespace]


def _explain_forbidden_pods(api: ApiClient, namespace: str | None, server_message: str) -> str:
    if "cannot list" not in server_message:  # not RBAC on pods: impersonation, say, or a gateway
        return f"{api.address} refuses to list pods (403): {server_message}"
    # RBAC writes: pods is forbidden: User "alice" cannot list resource "pods"
    subject = server_message.partition("forbidden: ")[2].partition(" cannot list")[0]
    user = subject.replace("User", "user", 1) or "you"
    if namespace is None:
        return f"{user} may not list pods in all namespaces; ask about one, with -n NAMESPACE"
    return f"{user} may not list pods in namespace {namespace!r}; choose another with -n, or ask for that right"


def _read_kinds_in_parallel(read_kind: Callable[[KindInfo], _ListResult]) -> dict[str, _ListResult]:
    """Reads every required kind, and returns the results by kind. The first failure is raised at once.

    It uses daemon threads. An executor's are joined at exit, so Ctrl-C or a failure would wait for a slow request.
    """
    waiting_kinds: SimpleQueue[KindInfo] = SimpleQueue()
    outcomes: SimpleQueue[_ListResult | Exception] = SimpleQueue()
    stopped = threading.Event()

    def read_waiting_kinds() -> None:
        try:
            with suppress(Empty):
                while not stopped.is_set():
                    outcomes.put(read_kind(waiting_kinds.get_nowait()))
        except Exception as error:  # noqa: BLE001 - raised again below
            outcomes.put(error)

    for kind in REQUIRED_KINDS.values():
        waiting_kinds.put(kind)
    results = {}
    try:
        for _ in range(MAX_CONNECTIONS):
            threading.Thread(target=read_waiting_kinds, name=READER_THREAD_NAME, daemon=True).start()
        for _ in REQUIRED_KINDS:
            outcome = outcomes.get()
            if isinstance(outcome, Exception):
                raise outcome
            results[outcome.kind.name] = outcome
    finally:
        stopped.set()
    return results
