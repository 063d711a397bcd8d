"""Rollouts that real controllers leave stuck, and the printed commands that take them back."""

import itertools
import json
import time

import pytest

from conformance.builders.nodes import make_node
from conformance.builders.workloads import make_container, make_workload
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import CONTROLLERS, UNTHROTTLED, ControlPlane
from conformance.control_plane.processes import wait_for
from conformance.objects import is_terminating, make
from conformance.shell import UNPEND, Shell

GOOD_IMAGE, MISSING_IMAGE = "example.com/app:1.0", "example.com/app:2.0"
# The arguments of `kubectl set` that break a workload.
BAD_IMAGE = ("image", f"app={MISSING_IMAGE}")
TOO_MUCH_MEMORY = ("resources", "--requests=memory=9Gi")
_numbers = itertools.count()


class PullingKubelet(Kubelet):
    """Runs every pod, but for those whose image is missing."""

    def _run_pod(self, api, pod):
        if pod["spec"]["containers"][0]["image"] != MISSING_IMAGE or is_terminating(pod):
            super()._run_pod(api, pod)
        elif pod["spec"].get("nodeName") and not pod["status"].get("containerStatuses"):
            waiting = {"reason": "ErrImagePull", "message": f'failed to resolve reference "{MISSING_IMAGE}": not found'}
            identity = {"name": "app", "image": MISSING_IMAGE, "imageID": ""}
            status = identity | {"ready": False, "restartCount": 0, "state": {"waiting": waiting}}
            api.request(
                "PUT", f"{api.path_of(pod)}/status", pod | {"status": {**pod["status"], "containerStatuses": [status]}}
            )


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as running:
        running.start_controller_manager(CONTROLLERS, *UNTHROTTLED)
        running.start_scheduler()
        for name in ("a", "b"):
            running.api.create(make_node(name))
        # `kubectl delete` can miss a deletion that ends at once, and then waits for the pod's successor of that name.
        with PullingKubelet(running, shutdown_seconds=1):
            yield running


class Rollout:
    """The workload `web` with two pods, in a namespace of its own."""

    def __init__(self, plane, home, kind, **spec):
        self._api = plane.api
        self.namespace = f"shop-{next(_numbers)}"
        self.name = f"{kind.lower()}/web"
        self.shell = Shell(home)
        self.shell.log_in(plane, namespace=self.namespace)
        self._api.create(make("Namespace", self.namespace))
        app = make_container("app") | {"env": [{"name": "DB_PASSWORD", "value": "planted-old"}]}
        replicas = {} if kind == "DaemonSet" else {"replicas": 2}
        self._workload = make_workload(kind, "web", self.namespace, {"containers": [app]}, **replicas, **spec)
        self._api.create(self._workload)
        self.wait_until_well()

    def list_pods(self):
        return self._api.items("v1", "Pod", self.namespace)

    def list_running_uids(self):
        return {pod["metadata"]["uid"] for pod in self.list_pods() if pod["status"]["phase"] == "Running"}

    def change(self, verb, *arguments):
        self.shell.check_output("kubectl", *verb.split(), self.name, *arguments)
        wait_for("the controller", self._is_observed)

    def break_by(self, breakage):
        self.change(f"set {breakage[0]}", breakage[1])

    def wait_until_stuck(self):
        def is_stuck(pod):
            return "Unschedulable" in str(pod["status"]) or "ErrImagePull" in str(pod["status"])

        wait_for("a stuck pod", lambda: any(map(is_stuck, self.list_pods())))

    def wait_until_well(self):
        def is_well():
            pods, status = self.list_pods(), self._api.get(self._workload)["status"]
            is_running = all(pod["status"]["phase"] == "Running" and not is_terminating(pod) for pod in pods)
            return len(pods) == 2 and is_running and status.get("readyReplicas", status.get("numberReady")) == 2

        wait_for("two running pods", is_well)

    def run_best_fix(self, *flags):
        """Pastes the commands of the best fix, and returns it. The pods that ran must stay."""
        self.wait_until_stuck()
        running = self.list_running_uids()
        printed = self.shell.check_output(*UNPEND, "-o", "json", *flags, code=1)
        assert "planted" not in printed
        fix = json.loads(printed)["pods"][0]["fixes"][0]
        self.shell.run_fix_commands(fix)
        self.wait_until_well()
        assert running <= self.list_running_uids()
        assert {pod["spec"]["containers"][0]["image"] for pod in self.list_pods()} == {GOOD_IMAGE}
        return fix

    def _is_observed(self):
        workload = self._api.get(self._workload)
        return workload["status"].get("observedGeneration") == workload["metadata"]["generation"]


@pytest.mark.parametrize("breakage", [BAD_IMAGE, TOO_MUCH_MEMORY], ids=["image", "memory"])
@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_rollback_ends_the_stuck_rollout(plane, tmp_path, kind, breakage):
    rollout = Rollout(plane, tmp_path, kind)
    rollout.break_by(breakage)
    fix = rollout.run_best_fix()
    assert (fix["title"], fix["risk"]) == ("Roll back to revision 1", "low")


def test_a_rollback_passes_over_a_revision_that_never_ran_and_shows_no_secret(plane, tmp_path):
    rollout = Rollout(plane, tmp_path, "Deployment")
    rollout.break_by(BAD_IMAGE)
    rollout.change("set env", "DB_PASSWORD=planted-new")
    assert rollout.run_best_fix()["delivery"]["commands"][0].endswith("--to-revision=1")


def test_apply_restores_a_secret_without_showing_it(plane, tmp_path):
    rollout = Rollout(plane, tmp_path, "StatefulSet")
    rollout.break_by(BAD_IMAGE)
    rollout.wait_until_stuck()
    rollout.change("set env", "DB_PASSWORD=planted-new")
    applied = rollout.shell.run(*UNPEND, "fix", rollout.name, "--apply", "--yes")
    assert applied.returncode == 0, applied.stdout + applied.stderr
    assert "planted" not in applied.stdout + applied.stderr
    rollout.wait_until_well()
    assert "planted-new" not in str(rollout.list_pods())


def test_a_revision_that_recreate_has_stopped_comes_back(plane, tmp_path):
    rollout = Rollout(plane, tmp_path, "Deployment", strategy={"type": "Recreate"})
    # The API's times are in whole seconds, and the revision must be seen to have been available.
    time.sleep(3)
    rollout.break_by(TOO_MUCH_MEMORY)
    fix = rollout.run_best_fix()
    assert (fix["title"], fix["risk"]) == ("Roll back to revision 1", "medium")


def test_a_snapshot_gives_the_rollback(plane, tmp_path):
    rollout = Rollout(plane, tmp_path, "StatefulSet")
    rollout.break_by(BAD_IMAGE)
    rollout.wait_until_stuck()
    rollout.shell.check_output(*UNPEND, "snapshot", "saved.json")
    assert rollout.run_best_fix("--from", "saved.json", "-n", rollout.namespace)["title"] == "Roll back to revision 1"


@pytest.mark.parametrize(("breakage", "strategy"), [(TOO_MUCH_MEMORY, "RollingUpdate"), (BAD_IMAGE, "OnDelete")])
def test_after_a_rollback_the_leftover_pod_is_only_deleted(plane, tmp_path, breakage, strategy):
    rollout = Rollout(plane, tmp_path, "StatefulSet", updateStrategy={"type": strategy})
    rollout.break_by(breakage)
    if strategy == "OnDelete":
        rollout.shell.check_output("kubectl", "delete", "pod", "web-1")
    rollout.wait_until_stuck()
    rollout.change("rollout undo")
    assert [(change["action"], change["object"]["name"]) for change in rollout.run_best_fix()["changes"]] == [
        ("delete", "web-1")
    ]
