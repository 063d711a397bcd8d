"""A control plane with its controllers, scheduler and kubelet, which can be put back to a saved moment.

The controllers and the scheduler keep caches and back-offs, so they are stopped for each restore and start afresh.
"""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus

from conformance.control_plane.api import ApiError
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import CONTROLLERS, ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, Process, wait_for
from conformance.control_plane.snapshots import Snapshot, Snapshots
from conformance.control_plane.state import State, has_verdict
from conformance.objects import make, name_of, namespace_of
from unpend.model.kinds import REQUIRED_KINDS

APISERVER_FLAGS = (
    "--watch-cache=false",  # a program that has just started must not be shown the state before the restore
    "--enable-priority-and-fairness=false",
)
_CONTROLLER_FLAGS = (
    f"--controllers={','.join(CONTROLLERS)},node-lifecycle-controller",  # which turns cordons into taints and back
    "--node-monitor-grace-period=24h",  # no node sends heartbeats
    "--node-startup-grace-period=24h",
    "--pvclaimbinder-sync-period=1s",
    "--kube-api-qps=1000",
    "--kube-api-burst=1000",
    "--leader-elect=false",
    "--secure-port=0",
)
_PROBES = "probes"
_WATCHED = {
    "v1": ("Pod", "PersistentVolumeClaim", "ResourceQuota"),
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    "batch/v1": ("Job", "CronJob"),
    "policy/v1": ("PodDisruptionBudget",),
    "storage.k8s.io/v1": ("StorageClass",),
}
_ADMISSION_KINDS = {"LimitRange": ["v1"], "PriorityClass": ["scheduling.k8s.io/v1"], "RuntimeClass": ["node.k8s.io/v1"]}
_POLL_SECONDS = 0.05
_LULL_SECONDS = 0.15


class StoppedError(Exception):
    pass


class Testbed:
    __test__ = False  # despite its name

    def __init__(self, plane: ControlPlane, running: ExitStack, stopping: threading.Event):
        self.api = plane.api
        self.release = plane.release
        self.restarts = 0
        self._plane = plane
        self._running = running
        self._stopping = stopping
        self._parts = []
        self._probe_numbers = itertools.count()
        self.api.create(make("Namespace", _PROBES))
        self._snapshots = Snapshots(plane.etcd_port)

    def save(self) -> Snapshot:
        return {key: value for key, value in self._snapshots.take().items() if f"/{_PROBES}/" not in key}

    def stop(self) -> None:
        self._running.close()

    def restore(self, snapshot: Snapshot) -> None:
        self.stop()
        self._snapshots.restore(snapshot)
        self.restart()

    def restart(self) -> None:
        """Has the effect of every back-off running out and every periodic retry coming round."""
        self.stop()
        self.restarts += 1
        plane = self._plane
        command = [plane.programs.controller_manager, f"--kubeconfig={plane.kubeconfig()}", *_CONTROLLER_FLAGS]
        controllers = Process(command, plane.folder / "controllers.log")
        self._running.callback(controllers.stop)
        scheduler = plane.start_scheduler()
        self._running.callback(scheduler.stop)
        self._parts = [controllers, scheduler, self._running.enter_context(Kubelet(plane))]
        self.probe()

    def probe(self) -> None:
        """Returns once the controllers and the scheduler have dealt with a new workload, so are not behind."""
        name = f"probe-{next(self._probe_numbers)}"
        labels = {"app": name}
        # No node has this label, so the pod takes no room.
        spec = {"nodeSelector": labels, "containers": [{"name": "probe", "image": "probe"}]}
        template = {"metadata": {"labels": labels}, "spec": spec}
        self.api.create(
            {
                "apiVersion": "apps/v1",
                "kind": "ReplicaSet",
                "metadata": {"name": name, "namespace": _PROBES},
                "spec": {"selector": {"matchLabels": labels}, "template": template},
            }
        )

        def judged() -> bool:
            self._check_running()
            pods = self.api.items("v1", "Pod", _PROBES)
            return any(pod["metadata"]["labels"] == labels and has_verdict(pod) for pod in pods)

        wait_for("the controllers and the scheduler to answer", judged)

    def state(self) -> State:
        return State(
            item for version, kinds in _WATCHED.items() for kind in kinds for item in self._list(version, kind)
        )

    def dump(self) -> list[dict]:
        """The items that `kubectl get -A -o json` would print, of each kind that bears on a fix."""
        versions = {
            name: [f"{kind.group}/{version}".lstrip("/") for version in kind.versions]
            for name, kind in REQUIRED_KINDS.items()
        }
        return [item for kind, each in (versions | _ADMISSION_KINDS).items() for item in self._list_served(each, kind)]

    def wait_until(self, reached: Callable[[State], object], *, stall_seconds: float) -> State | None:
        """The first state that passes the test in a lull between writes; None if the cluster stalls short of it."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        for state, still_seconds in self._lulls(deadline):
            if reached(state):
                return state
            if still_seconds >= stall_seconds:
                return None
        raise TimeoutError(f"the cluster was still changing after {TIMEOUT_SECONDS} s")

    def settle(self, *, still_seconds: float = 0) -> State:
        """The cluster once nothing is under way. If anything is stuck, it must also have been still for so long."""
        for state, seconds in self._lulls(time.monotonic() + TIMEOUT_SECONDS):
            if state.is_at_rest and (seconds >= still_seconds or not state.stuck_workloads):
                return state
        raise TimeoutError(f"the cluster did not come to rest in {TIMEOUT_SECONDS} s")

    def _lulls(self, deadline: float) -> Iterator[tuple[State, float]]:
        """Consistent states, each with the time for which it has lasted."""
        revision = read_at = versions = state = written = since = None
        while time.monotonic() < deadline:
            self._check_running()
            if (latest := self._snapshots.revision()) != revision:
                revision, written = latest, time.monotonic()
            elif read_at == revision:
                yield state, time.monotonic() - since
            elif time.monotonic() - written >= _LULL_SECONDS:
                state, read_at = self.state(), revision
                # Events and leases are writes too, but no progress.
                if (now := [item["metadata"]["resourceVersion"] for item in state.objects.values()]) != versions:
                    versions, since = now, written
                continue
            time.sleep(_POLL_SECONDS)

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise StoppedError
        for part in self._parts:
            part.check_running()

    def _list(self, version: str, kind: str) -> list[dict]:
        items = self.api.items(version, kind)
        for item in items:
            item["metadata"].pop("managedFields", None)
        return [item for item in items if _PROBES not in (namespace_of(item), name_of(item))]

    def _list_served(self, versions: list[str], kind: str) -> list[dict]:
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
