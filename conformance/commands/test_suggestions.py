"""Suggestions, pasted into a shell: the real server accepts them, and the real controllers replace the failing pods."""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest

from conformance.builders.nodes import make_node
from conformance.builders.workloads import make_container, make_workload
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import CONTROLLERS, ControlPlane
from conformance.control_plane.processes import wait_for
from conformance.objects import is_terminating, make, namespace_of
from conformance.shell import UNPEND, Shell


class Program(NamedTuple):
    """A container's settings, how it ends with them, and the pod's spec with which it runs."""

    settings: dict
    ending: dict
    is_content: Callable[[dict], bool]


PROGRAMS = {
    "hungry": Program(
        {"resources": {"limits": {"memory": "256Mi"}}},
        {"exitCode": 137, "reason": "OOMKilled"},
        lambda spec: spec["containers"][0]["resources"]["limits"]["memory"] == "512Mi",
    ),
    "slow": Program(
        {"livenessProbe": {"httpGet": {"path": "/health", "port": 8080}}},
        {"exitCode": 143},
        lambda spec: "startupProbe" in spec["containers"][0],
    ),
    "low-port": Program(
        {},
        {"exitCode": 1, "message": "listen tcp :80: bind: permission denied"},
        lambda spec: "sysctls" in spec["securityContext"],
    ),
}


def ago(seconds):
    return f"{datetime.now(UTC) - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


class KubeletOfFailingPrograms(Kubelet):
    """A container is in a crash loop until the program that it is named for is content."""

    def _run_pod(self, api, pod):
        container = pod["spec"]["containers"][0]
        program = PROGRAMS[container["name"]]
        if is_terminating(pod) or program.is_content(pod["spec"]):
            super()._run_pod(api, pod)
        elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
            status = {"name": container["name"], "image": container["image"], "imageID": "", "ready": False}
            status["restartCount"] = 7
            status["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
            status["lastState"] = {"terminated": program.ending | {"startedAt": ago(90), "finishedAt": ago(60)}}
            conditions = [{"type": "Ready", "status": "False", "lastTransitionTime": ago(600)}]
            changes = {"phase": "Running", "conditions": conditions, "containerStatuses": [status]}
            api.patch(pod, {"status": changes}, "status")


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=True) as plane:
        plane.start_controller_manager(CONTROLLERS)
        for name in "ab":
            plane.api.create(make_node(name))
        with KubeletOfFailingPrograms(plane):
            yield plane


def list_readiness(api, workload):
    """Whether each pod that has started is ready."""
    pods = [pod for pod in api.items("v1", "Pod", namespace_of(workload)) if pod["status"]["phase"] == "Running"]
    return [pod["status"]["containerStatuses"][0]["ready"] for pod in pods]


@pytest.mark.parametrize(
    ("kind", "program", "spec", "failing_count"),
    [
        ("Deployment", "hungry", {"replicas": 2}, 2),
        ("StatefulSet", "hungry", {"replicas": 2, "serviceName": "app"}, 1),
        ("DaemonSet", "hungry", {"updateStrategy": {"type": "OnDelete"}}, 2),
        ("DaemonSet", "slow", {}, 2),
        ("Deployment", "low-port", {"replicas": 2}, 2),
    ],
)
def test_the_first_suggestion_reaches_every_pod(plane, tmp_path, kind, program, spec, failing_count):
    api, namespace = plane.api, f"{kind.lower()}-{program}"
    api.create(make("Namespace", namespace))
    container = make_container(program) | PROGRAMS[program].settings
    workload = api.create(make_workload(kind, "app", namespace, {"containers": [container]}, **spec))
    wait_for("its pods to crash", lambda: list_readiness(api, workload) == [False] * failing_count)

    shell = Shell(tmp_path)
    shell.log_in(plane, namespace=namespace)
    entry = json.loads(shell.check_output(*UNPEND, "-o", "json", code=1))["pods"][0]
    assert entry["fixes"] == []
    shell.run_fix_commands(entry["suggestions"][0])
    wait_for("both pods to be ready", lambda: list_readiness(api, workload) == [True, True])
