"""Reads a live cluster: every kind that bears on a verdict, as far as the user's rights go."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from queue import Empty, SimpleQueue
from typing import NamedTuple

import msgspec

from unpend.errors import ClusterError
from unpend.model.inventory import Gap, Inventory
from unpend.model.kinds import KINDS, Kind
from unpend.model.meta import Object
from unpend.model.pods import Pod
from unpend.sources.api import Api, StatusError
from unpend.sources.api_transport import CONNECTIONS
from unpend.sources.live_lists import Progress, read_list


class PodsRefusedError(ClusterError):
    """The server works, but not for this user."""


class _Reading(NamedTuple):
    kind: Kind
    objects: list[Object]
    gap: Gap | None = None


class _Version(msgspec.Struct, rename="camel"):
    git_version: str


def read_live(api: Api, namespace: str | None, progress: Progress | None = None) -> Inventory:
    """`namespace` is the one asked about, or None for all. `progress` is called from several threads."""
    inventory = Inventory(server_version=_server_version(api))
    report = progress or (lambda *_: None)
    readings = {one.kind.name: one for one in _for_each_kind(lambda kind: _read_kind(api, kind, namespace, report))}
    for name in KINDS:  # the order in which threads finish must not reach the report
        _, objects, gap = readings[name]
        if objects:
            inventory.objects[name] = objects
        if gap:
            inventory.gaps[name] = gap
        else:
            inventory.listed.add(name)
    inventory.now = api.server_time
    return inventory


def _server_version(api: Api) -> str | None:
    try:
        return msgspec.json.decode(api.get("/version"), type=_Version).git_version
    except (StatusError, msgspec.DecodeError, UnicodeError):
        return None  # if more is wrong than a hidden version, the list of pods will say what


def _read_kind(api: Api, kind: Kind, namespace: str | None, progress: Progress) -> _Reading:
    own = namespace if kind.namespaced else None
    scopes = [None, own] if own and kind.cluster_wide else [own]
    for scope in scopes:
        try:
            objects = read_list(api, kind, scope, progress)
        except StatusError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            said = error.said
        else:
            if scope and kind.cluster_wide:
                gap = Gap(f"you may not list {kind.resource} in other namespaces", frozenset({scope}))
                return _Reading(kind, objects, gap)
            return _Reading(kind, objects)
    if kind.type is Pod:
        raise PodsRefusedError(_pods_refused(api, namespace, said))
    return _Reading(kind, [], Gap(f"you may not list {kind.resource}"))


def _pods_refused(api: Api, namespace: str | None, said: str) -> str:
    if "cannot list" not in said:  # not RBAC on pods: impersonation, say, or a gateway
        return f"{api.address} refuses to list pods (403): {said}"
    who = said.partition("forbidden: ")[2].partition(" cannot list")[0].replace("User", "user", 1) or "you"
    if namespace is None:
        return f"{who} may not list pods in all namespaces; ask about one, with -n NAMESPACE"
    return f"{who} may not list pods in namespace {namespace!r}; choose another with -n, or ask for that right"


def _for_each_kind(read: Callable[[Kind], _Reading]) -> Iterator[_Reading]:
    """Daemon threads: an executor's are joined at exit, so Ctrl-C or a failure would wait for a slow request."""
    waiting: SimpleQueue[Kind] = SimpleQueue()
    finished: SimpleQueue[_Reading | Exception] = SimpleQueue()
    abandoned = threading.Event()

    def work() -> None:
        try:
            with suppress(Empty):
                while not abandoned.is_set():
                    finished.put(read(waiting.get_nowait()))
        except Exception as error:  # noqa: BLE001 - raised again below
            finished.put(error)

    for kind in KINDS.values():
        waiting.put(kind)
    try:
        for _ in range(CONNECTIONS):
            threading.Thread(target=work, name="read_live", daemon=True).start()
        for _ in KINDS:
            outcome = finished.get()
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome
    finally:
        abandoned.set()
