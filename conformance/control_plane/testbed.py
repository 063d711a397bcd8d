"""A control plane with its controllers, scheduler and kubelet, which can be put back to a saved moment.

The controllers and the scheduler keep caches and back-offs, so they are stopped for each restore and start afresh.
"""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus

from conformance.builders.workloads import make_workload
from conformance.control_plane.api import ApiError
from conformance.control_plane.etcd import Etcd, Snapshot, Snapshots
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import CONTROLLERS, UNTHROTTLED, ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, wait_for
from conformance.control_plane.state import State, has_verdict
from conformance.objects import API_VERSIONS, make, name_of, namespace_of
from unpend.model.kinds import REQUIRED_KINDS

APISERVER_FLAGS = (
    "--watch-cache=false",  # a program that has just started must not be shown the state before the restore
    "--enable-priority-and-fairness=false",
    "--enable-admission-plugins=PodNodeSelector",
)
_CONTROLLERS = (*CONTROLLERS, "node-lifecycle-controller")  # the last turns cordons into taints and back
_CONTROLLER_FLAGS = (
    "--node-monitor-grace-period=24h",  # no node sends heartbeats
    "--node-startup-grace-period=24h",
    "--pvclaimbinder-sync-period=1s",
    *UNTHROTTLED,
)
_PROBE_NAMESPACE = "probes"
_WATCHED_KINDS = (
    "Pod",
    "PersistentVolumeClaim",
    "ResourceQuota",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
    "PodDisruptionBudget",
    "StorageClass",
)
_OPTIONAL_KINDS = ("ControllerRevision", "HorizontalPodAutoscaler")
_POLL_SECONDS = 0.05
# The cluster is read only after this long without a write, so that the objects fit together.
_QUIET_SECONDS = 0.15


class StoppedError(Exception):
    """Another thread has asked the testbed to stop."""


class Testbed:
    """A cluster that runs workloads, and can tell when it has come to rest. `start_testbed` makes one.

    Its controllers, scheduler and kubelet do not run until the first `restart` or `restore`.
    """

    __test__ = False  # despite its name

    def __init__(self, plane: ControlPlane, running: ExitStack, stopping: threading.Event):
        self.api = plane.api
        self.release = plane.release
        self.restarts = 0
        self._plane = plane
        self._etcd = Etcd(plane.etcd_port)
        self._running = running
        self._stopping = stopping
        self._parts = []
        self._probe_numbers = itertools.count()
        self.api.create(make("Namespace", _PROBE_NAMESPACE))
        self._snapshots = Snapshots(self._etcd)

    def save(self) -> Snapshot:
        return {key: value for key, value in self._snapshots.take().items() if f"/{_PROBE_NAMESPACE}/" not in key}

    def stop(self) -> None:
        """Stops the controllers, the scheduler and the kubelet. The API server runs on."""
        self._running.close()

    def restore(self, snapshot: Snapshot) -> None:
        self.stop()
        self._snapshots.restore(snapshot)
        self.restart()

    def restart(self) -> None:
        """Has the effect of every back-off running out and every periodic retry coming round."""
        self.stop()
        self.restarts += 1
        self._parts = [
            self._running.enter_context(self._plane.start_controller_manager(_CONTROLLERS, *_CONTROLLER_FLAGS)),
            self._running.enter_context(self._plane.start_scheduler()),
            self._running.enter_context(Kubelet(self._plane)),
        ]
        self.probe()

    def probe(self) -> None:
        """Returns once the controllers and the scheduler have dealt with a new workload, so are not behind."""
        name = f"probe-{next(self._probe_numbers)}"
        labels = {"app": name}
        # No node has this label, so the pod takes no room.
        pod_spec = {"nodeSelector": labels, "containers": [{"name": "probe", "image": "probe"}]}
        self.api.create(make_workload("ReplicaSet", name, _PROBE_NAMESPACE, pod_spec))

        def was_tried() -> bool:
            self._check_running()
            pods = self.api.items("v1", "Pod", _PROBE_NAMESPACE)
            return any(pod["metadata"]["labels"] == labels and has_verdict(pod) for pod in pods)

        wait_for("the controllers and the scheduler to answer", was_tried)

    def state(self) -> State:
        """Reads only the kinds that show progress, which is quicker than `dump`."""
        return State(manifest for kind in _WATCHED_KINDS for manifest in self._list(API_VERSIONS[kind], kind))

    def dump(self) -> list[dict]:
        """Returns the items that `kubectl get -A -o json` would print, of each kind that bears on a fix."""
        versions_by_kind = {}
        for name, kind in REQUIRED_KINDS.items():
            versions_by_kind[name] = [f"{kind.group}/{version}".lstrip("/") for version in kind.versions]
        versions_by_kind |= {kind: [API_VERSIONS[kind]] for kind in _OPTIONAL_KINDS}
        objects = []
        for kind, versions in versions_by_kind.items():
            objects += self._list_served(versions, kind)
        return objects

    def wait_until(self, is_reached: Callable[[State], object], *, stall_seconds: float) -> State | None:
        """Returns the first state that passes the test between writes, or None if the cluster stalls short of it."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        for state, still_seconds in self._watch_quiet_states(deadline):
            if is_reached(state):
                return state
            if still_seconds >= stall_seconds:
                return None
        raise TimeoutError(f"the cluster was still changing after {TIMEOUT_SECONDS} s")

    def settle(self, *, still_seconds: float = 0) -> State:
        """Returns the state once nothing is under way. If anything is stuck, it must have been still for so long."""
        for state, seconds in self._watch_quiet_states(time.monotonic() + TIMEOUT_SECONDS):
            if state.is_at_rest and (seconds >= still_seconds or not state.stuck_workloads):
                return state
        raise TimeoutError(f"the cluster did not come to rest in {TIMEOUT_SECONDS} s")

    def _watch_quiet_states(self, deadline: float) -> Iterator[tuple[State, float]]:
        """Yields consistent states, each with the seconds for which it has lasted."""
        revision = written_at = None  # of the latest write
        state = state_revision = None  # of the latest read
        versions = changed_at = None  # of the latest write that changed the state
        while time.monotonic() < deadline:
            self._check_running()
            latest_revision = self._etcd.read_revision()
            if latest_revision != revision:
                revision = latest_revision
                written_at = time.monotonic()
            elif state_revision == revision:
                yield state, time.monotonic() - changed_at
            elif time.monotonic() - written_at >= _QUIET_SECONDS:
                state = self.state()
                state_revision = revision
                # Events and leases are writes too, but no progress.
                latest_versions = [manifest["metadata"]["resourceVersion"] for manifest in state.objects.values()]
                if latest_versions != versions:
                    versions = latest_versions
                    changed_at = written_at
                continue
            time.sleep(_POLL_SECONDS)

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise StoppedError
        for part in self._parts:
            part.check_running()

    def _list(self, version: str, kind: str) -> list[dict]:
        objects = self.api.dump(version, kind)
        return [manifest for manifest in objects if _PROBE_NAMESPACE not in (namespace_of(manifest), name_of(manifest))]

    def _list_served(self, versions: list[str], kind: str) -> list[dict]:
        """Lists the kind at the first of these API versions that the server has."""
        for version in versions:
            try:
                return self._list(version, kind)
            except ApiError as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    raise
        return []


@contextmanager
def start_testbed(release: str, stopping: threading.Event | None = None) -> Iterator[Testbed]:
    with ControlPlane(release, apiserver_flags=APISERVER_FLAGS) as plane, ExitStack() as running:
        yield Testbed(plane, running, stopping or threading.Event())
