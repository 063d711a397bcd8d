"""Plays the parts of a cluster that need machines: every node's kubelet, and a volume provisioner."""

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
from conformance.objects import SELECTED_NODE, ZONE, key_of, make, name_of, namespace_of

DRIVER = "disk.csi.example.com"
SHUTDOWN_SECONDS = 0.3
_WANTED_PROVISIONER = "volume.kubernetes.io/storage-provisioner"
_WATCH_SECONDS = 60
# The object was deleted, or replaced by another of its name, since we saw it.
_OVERTAKEN = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)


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
        self._follow("Pod", self._run_pod)
        self._follow("PersistentVolumeClaim", self._provision)
        self._start(self._finish_deletions)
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

    def _start(self, work: Callable[[Api], None]) -> None:
        def run() -> None:
            try:
                with closing(self._connect()) as api:
                    work(api)
            except Exception as error:  # noqa: BLE001 - raised again in the owner's thread
                if not self._stopping.is_set():
                    self._errors.append(error)

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def _follow(self, kind: str, react: Callable[[Api, dict], None]) -> None:
        watch = self._connect()
        self._watches.append(watch)

        def follow(api: Api) -> None:
            while not self._stopping.is_set():
                # Such a watch starts with every object there is, so a broken one loses nothing.
                items = watch.watch("v1", kind, "0", _WATCH_SECONDS)
                with suppress(http.client.IncompleteRead), closing(items):
                    for item in items:
                        _unless_overtaken(react, api, item)

        self._start(follow)

    def _run_pod(self, api: Api, pod: dict) -> None:
        if not pod["spec"].get("nodeName"):
            return
        if "deletionTimestamp" in pod["metadata"]:
            if pod["metadata"].get("deletionGracePeriodSeconds"):
                self._terminating.put((time.monotonic() + self._shutdown_seconds, pod))
        elif pod["status"]["phase"] == "Pending":
            # If the pod has changed, the write is refused and the watch brings its newer state.
            api.request("PUT", f"{_path(api, pod)}/status", pod | {"status": _running_status(pod)})

    def _finish_deletions(self, api: Api) -> None:
        for due, pod in iter(self._terminating.get, None):
            if self._stopping.wait(max(due - time.monotonic(), 0)):
                return
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            _unless_overtaken(api.request, "DELETE", _path(api, pod), options)

    def _provision(self, api: Api, claim: dict) -> None:
        annotations = claim["metadata"].get("annotations", {})
        if claim["spec"].get("volumeName") or annotations.get(_WANTED_PROVISIONER) != DRIVER:
            return
        storage_class = api.get(make("StorageClass", claim["spec"]["storageClassName"]))
        if SELECTED_NODE in annotations:
            zone = api.get(make("Node", annotations[SELECTED_NODE]))["metadata"].get("labels", {}).get(ZONE)
        elif storage_class["volumeBindingMode"] == "Immediate":
            zones = _allowed_zones(storage_class) or _zones(api)
            zone = random.Random(f"{self._seed}/{key_of(claim)}").choice(zones) if zones else None
        else:
            return
        api.request("POST", api.path("v1", "PersistentVolume"), _volume(claim, zone))


class _InterruptibleApi(Api):
    def interrupt(self) -> None:
        """Ends a watch that another thread is reading."""
        if connected := self._connection.sock:
            with suppress(OSError):
                socket.socket.shutdown(connected, socket.SHUT_RDWR)  # below TLS, whose state is the reader's


def _unless_overtaken(call: Callable, *arguments) -> None:
    try:
        call(*arguments)
    except ApiError as error:
        if error.status not in _OVERTAKEN:
            raise


def _path(api: Api, pod: dict) -> str:
    return f"{api.path('v1', 'Pod', namespace_of(pod))}/{name_of(pod)}"


def _running_status(pod: dict) -> dict:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def container_status(container: dict, *, running: bool) -> dict:
        state = {"running": {"startedAt": now}} if running else {"terminated": {"exitCode": 0, "reason": "Completed"}}
        identity = {"name": container["name"], "image": container["image"], "imageID": ""}
        return identity | {"ready": True, "started": running, "restartCount": 0, "state": state}

    conditions = ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    return pod["status"] | {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": name, "status": "True", "lastTransitionTime": now} for name in conditions],
        "containerStatuses": [container_status(each, running=True) for each in pod["spec"]["containers"]],
        "initContainerStatuses": [
            container_status(each, running=each.get("restartPolicy") == "Always")
            for each in pod["spec"].get("initContainers", [])
        ],
    }


def _zones(api: Api) -> list[str]:
    return sorted({node["metadata"].get("labels", {}).get(ZONE) for node in api.items("v1", "Node")} - {None})


def _allowed_zones(storage_class: dict) -> list[str]:
    rules = [rule for term in storage_class.get("allowedTopologies", []) for rule in term["matchLabelExpressions"]]
    return [zone for rule in rules if rule["key"] == ZONE for zone in rule["values"]]


def _volume(claim: dict, zone: str | None) -> dict:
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
