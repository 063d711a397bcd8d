"""Stands in for the parts of a cluster that need machines: every node's kubelet, and a volume provisioner."""

import http.client
import queue
import random
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Self

from conformance.control_plane.api import Api, ApiError
from conformance.control_plane.plane import ADMIN, ControlPlane
from conformance.objects import SELECTED_NODE, ZONE, is_terminating, key_of, make, name_of, namespace_of

DRIVER = "disk.csi.example.com"
SHUTDOWN_SECONDS = 0.3
_PROVISIONER_ANNOTATION = "volume.kubernetes.io/storage-provisioner"
_WATCH_SECONDS = 60
# The object was deleted, or replaced by another of its name, since we saw it.
_STALE_STATUSES = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)


class Kubelet:
    """For the length of a `with` block, bound pods become Ready, deleted ones go, and claims for `DRIVER` get volumes.

    Claims need the controller manager too, which asks for each volume and binds it.
    """

    def __init__(self, plane: ControlPlane, *, seed: str = "", shutdown_seconds: float = SHUTDOWN_SECONDS):
        self._plane = plane
        self._seed = seed
        self._shutdown_seconds = shutdown_seconds

    def __enter__(self) -> Self:
        self._stopping = threading.Event()
        self._errors = []
        self._terminating = queue.SimpleQueue()
        self._watches = []
        self._threads = []
        self._watch("Pod", self._run_pod)
        self._watch("PersistentVolumeClaim", self._provision)
        self._start_thread(self._finish_deletions)
        return self

    def __exit__(self, *_) -> None:
        self._stopping.set()
        self._terminating.put(None)
        for thread in self._threads:
            while thread.is_alive():
                for watch in self._watches:
                    watch.interrupt()
                thread.join(0.02)
        self.check_running()

    def check_running(self) -> None:
        if self._errors:
            raise RuntimeError("the stand-in kubelet has stopped") from self._errors[0]

    def _connect(self) -> "_InterruptibleApi":
        return _InterruptibleApi(self._plane.port, self._plane.certificate, self._plane.tokens[ADMIN])

    def _start_thread(self, work: Callable[[Api], None]) -> None:
        """Runs `work` in a thread, with a connection of its own."""

        def run() -> None:
            try:
                with closing(self._connect()) as api:
                    work(api)
            except Exception as error:  # noqa: BLE001 - raised again in the owner's thread
                if not self._stopping.is_set():
                    self._errors.append(error)

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def _watch(self, kind: str, react: Callable[[Api, dict], None]) -> None:
        """Calls `react` for each state that an object of this kind takes."""
        watch = self._connect()
        self._watches.append(watch)

        def watch_until_stopped(api: Api) -> None:
            while not self._stopping.is_set():
                # Such a watch starts with every object there is, so a broken one loses nothing.
                changes = watch.watch("v1", kind, "0", _WATCH_SECONDS)
                with suppress(http.client.IncompleteRead), closing(changes):
                    for manifest in changes:
                        _call_unless_stale(react, api, manifest)

        self._start_thread(watch_until_stopped)

    def _run_pod(self, api: Api, pod: dict) -> None:
        if not pod["spec"].get("nodeName"):
            return
        if is_terminating(pod):
            if pod["metadata"].get("deletionGracePeriodSeconds"):
                self._terminating.put((time.monotonic() + self._shutdown_seconds, pod))
        elif pod["status"]["phase"] == "Pending":
            # If the pod has changed, the write is refused and the watch brings its newer state.
            api.request("PUT", f"{api.path_of(pod)}/status", pod | {"status": _make_running_status(pod)})

    def _finish_deletions(self, api: Api) -> None:
        for due_time, pod in iter(self._terminating.get, None):
            if self._stopping.wait(max(due_time - time.monotonic(), 0)):
                return
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            _call_unless_stale(api.request, "DELETE", api.path_of(pod), options)

    def _provision(self, api: Api, claim: dict) -> None:
        annotations = claim["metadata"].get("annotations", {})
        if claim["spec"].get("volumeName") or annotations.get(_PROVISIONER_ANNOTATION) != DRIVER:
            return
        storage_class = api.get(make("StorageClass", claim["spec"]["storageClassName"]))
        if SELECTED_NODE in annotations:
            zone = api.get(make("Node", annotations[SELECTED_NODE]))["metadata"].get("labels", {}).get(ZONE)
        elif storage_class["volumeBindingMode"] == "Immediate":
            zones = _list_allowed_zones(storage_class) or _list_node_zones(api)
            zone = random.Random(f"{self._seed}/{key_of(claim)}").choice(zones) if zones else None
        else:
            return
        api.request("POST", api.path("v1", "PersistentVolume"), _make_volume(claim, zone))


class _InterruptibleApi(Api):
    def interrupt(self) -> None:
        """Ends a watch that another thread is reading."""
        if connection := self._connection.sock:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # below TLS, whose state is the reader's


def _call_unless_stale(call: Callable, *arguments) -> None:
    try:
        call(*arguments)
    except ApiError as error:
        if error.status not in _STALE_STATUSES:
            raise


def _make_running_status(pod: dict) -> dict:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def make_container_status(container: dict, *, running: bool) -> dict:
        state = {"running": {"startedAt": now}} if running else {"terminated": {"exitCode": 0, "reason": "Completed"}}
        identity = {"name": container["name"], "image": container["image"], "imageID": ""}
        return identity | {"ready": True, "started": running, "restartCount": 0, "state": state}

    conditions = ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    return pod["status"] | {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": name, "status": "True", "lastTransitionTime": now} for name in conditions],
        "containerStatuses": [
            make_container_status(container, running=True) for container in pod["spec"]["containers"]
        ],
        "initContainerStatuses": [
            make_container_status(container, running=container.get("restartPolicy") == "Always")
            for container in pod["spec"].get("initContainers", [])
        ],
    }


def _list_node_zones(api: Api) -> list[str]:
    return sorted({node["metadata"].get("labels", {}).get(ZONE) for node in api.items("v1", "Node")} - {None})


def _list_allowed_zones(storage_class: dict) -> list[str]:
    zones = []
    for term in storage_class.get("allowedTopologies", []):
        for expression in term["matchLabelExpressions"]:
            if expression["key"] == ZONE:
                zones += expression["values"]
    return zones


def _make_volume(claim: dict, zone: str | None) -> dict:
    uid = claim["metadata"]["uid"]
    spec = {
        "capacity": claim["spec"]["resources"]["requests"],
        "accessModes": claim["spec"]["accessModes"],
        "volumeMode": claim["spec"]["volumeMode"],
        "storageClassName": claim["spec"]["storageClassName"],
        "csi": {"driver": DRIVER, "volumeHandle": uid},
        "claimRef": {"namespace": namespace_of(claim), "name": name_of(claim), "uid": uid},
    }
    if zone:
        term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    volume = make("PersistentVolume", f"pvc-{uid}", spec=spec)
    volume["metadata"]["annotations"] = {"pv.kubernetes.io/provisioned-by": DRIVER}
    return volume
