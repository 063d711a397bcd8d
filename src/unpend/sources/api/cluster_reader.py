"""Reads a live cluster: every kind that bears on a verdict, as far as the user's rights go."""

import threading
from collections.abc import Callable, Iterator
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
from unpend.sources.api.transport import MAX_CONNECTIONS


class PodsForbiddenError(ClusterError):
    """The server works, but not for this user."""


class _Reading(NamedTuple):
    kind: KindInfo
    objects: list[ApiObject]
    gap: UnreadKind | None = None


class _Version(msgspec.Struct, rename="camel"):
    git_version: str


def read_live_cluster(api: ApiClient, namespace: str | None, progress: ProgressCallback | None = None) -> Inventory:
    """`namespace` is the one asked about, or None for all. `progress` is called from several threads."""
    inventory = Inventory(server_version=_server_version(api))
    report = progress or (lambda *_: None)
    readings = {one.kind.name: one for one in _for_each_kind(lambda kind: _read_kind(api, kind, namespace, report))}
    for name in REQUIRED_KINDS:  # the order in which threads finish must not reach the report
        _, objects, gap = readings[name]
        if objects:
            inventory.objects[name] = objects
        if gap:
            inventory.unread_kinds[name] = gap
        else:
            inventory.listed_kinds.add(name)
    inventory.now = api.server_time
    return inventory


def _server_version(api: ApiClient) -> str | None:
    try:
        return msgspec.json.decode(api.get("/version"), type=_Version).git_version
    except (ApiStatusError, msgspec.DecodeError, UnicodeError):
        return None  # if more is wrong than a hidden version, the list of pods will say what


def _read_kind(api: ApiClient, kind: KindInfo, namespace: str | None, progress: ProgressCallback) -> _Reading:
    own = namespace if kind.namespaced else None
    scopes = [None, own] if own and kind.needs_all_namespaces else [own]
    for scope in scopes:
        try:
            objects = list_objects(api, kind, scope, progress)
        except ApiStatusError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            said = error.server_message
        else:
            if scope and kind.needs_all_namespaces:
                gap = UnreadKind(f"you may not list {kind.resource} in other namespaces", frozenset({scope}))
                return _Reading(kind, objects, gap)
            return _Reading(kind, objects)
    if kind.type is Pod:
        raise PodsForbiddenError(_pods_refused(api, namespace, said))
    return _Reading(kind, [], UnreadKind(f"you may not list {kind.resource}"))


def _pods_refused(api: ApiClient, namespace: str | None, said: str) -> str:
    if "cannot list" not in said:  # not RBAC on pods: impersonation, say, or a gateway
        return f"{api.address} refuses to list pods (403): {said}"
    who = said.partition("forbidden: ")[2].partition(" cannot list")[0].replace("User", "user", 1) or "you"
    if namespace is None:
        return f"{who} may not list pods in all namespaces; ask about one, with -n NAMESPACE"
    return f"{who} may not list pods in namespace {namespace!r}; choose another with -n, or ask for that right"


def _for_each_kind(read: Callable[[KindInfo], _Reading]) -> Iterator[_Reading]:
    """Daemon threads: an executor's are joined at exit, so Ctrl-C or a failure would wait for a slow request."""
    waiting: SimpleQueue[KindInfo] = SimpleQueue()
    finished: SimpleQueue[_Reading | Exception] = SimpleQueue()
    abandoned = threading.Event()

    def work() -> None:
        try:
            with suppress(Empty):
                while not abandoned.is_set():
                    finished.put(read(waiting.get_nowait()))
        except Exception as error:  # noqa: BLE001 - raised again below
            finished.put(error)

    for kind in REQUIRED_KINDS.values():
        waiting.put(kind)
    try:
        for _ in range(MAX_CONNECTIONS):
            threading.Thread(target=work, name="read_live", daemon=True).start()
        for _ in REQUIRED_KINDS:
            outcome = finished.get()
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome
    finally:
        abandoned.set()
