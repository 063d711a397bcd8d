"""A control plane, and a user who asks unpend about it."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.control_plane.plane import ADMIN, ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, Process
from conformance.objects import make, name_of

SEED = os.environ.get("CONFORMANCE_SEED") or "1"


class Site:
    def __init__(self, plane: ControlPlane, namespace: str, folder: Path):
        self.plane, self.api, self.namespace, self.folder = plane, plane.api, namespace, folder
        self.api.create(make("Namespace", namespace))

    @contextmanager
    def controllers(self, *, evicting: bool = True) -> Iterator[Process]:
        """They run for the length of a `with` block, so unpend can be asked before they act."""
        # Taint eviction relies on an index of pods that the DaemonSet controller sets up.
        names = ["daemonset", *(["taint-eviction-controller"] if evicting else [])]
        command = [self.plane.programs.controller_manager, f"--kubeconfig={self.plane.kubeconfig()}"]
        command += [f"--controllers={','.join(names)}", "--leader-elect=false", "--secure-port=0"]
        command += ["--kube-api-qps=1000", "--kube-api-burst=1000", "--vmodule=timed_workers=4"]
        process = Process(command, self.folder / "controllers.log")
        try:
            yield process
        finally:
            process.stop()

    def run(self, *command: str, user: str = ADMIN) -> subprocess.CompletedProcess:
        environment = {
            "PATH": os.pathsep.join([str(self.plane.programs.kubectl.parent), os.defpath]),
            "HOME": str(self.folder),
            "KUBECONFIG": str(self.plane.kubeconfig(user)),
        }
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )

    def ask(self, command: str, user: str = ADMIN) -> dict:
        ran = self.run(sys.executable, "-m", "unpend", command, "-n", self.namespace, "-o", "json", user=user)
        assert ran.returncode in (0, 1), ran.stderr
        assert ran.stdout, ran.stderr
        return json.loads(ran.stdout)

    def coverage(self, user: str = ADMIN) -> dict[str, dict]:
        return {agent["name"]: agent for agent in self.ask("coverage", user)["agents"]}

    def carry_out(self, fix: dict) -> None:
        for command in fix["delivery"]["commands"]:
            ran = self.run("sh", "-c", command)
            assert ran.returncode == 0, f"{command}: {ran.stderr}"

    def create(self, *manifests: dict) -> list[dict]:
        return [self.api.create(manifest) for manifest in manifests]

    def pods(self) -> dict[str, dict]:
        """Those that are not being deleted, by name."""
        listed = self.api.items("v1", "Pod", self.namespace)
        return {name_of(pod): pod for pod in listed if "deletionTimestamp" not in pod["metadata"]}

    def clear(self) -> None:
        for version, kind in (("apps/v1", "DaemonSet"), ("apps/v1", "Deployment"), ("v1", "Pod")):
            self.api.request("DELETE", f"{self.api.path(version, kind, self.namespace)}?gracePeriodSeconds=0")
        self.api.request("DELETE", self.api.path("v1", "Node"))


def place_of(pod: dict) -> tuple[str, str]:
    """A DaemonSet pod's owner, and the node that it was made for."""
    required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return pod["metadata"]["labels"]["app"], required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]
