"""A namespace on a control plane, in which a test asks unpend and then lets the controllers act."""

import json
from pathlib import Path

from conformance.control_plane.plane import ADMIN, UNTHROTTLED, ControlPlane
from conformance.control_plane.processes import Process
from conformance.objects import API_VERSIONS, REQUIRED, is_terminating, make, name_of
from conformance.shell import UNPEND, Shell


class Sandbox:
    """One test's namespace and shell. All the control plane's nodes count as its own."""

    def __init__(self, plane: ControlPlane, namespace: str, home: Path):
        self.plane = plane
        self.api = plane.api
        self.namespace = namespace
        self.shell = Shell(home)
        self.shell.log_in(plane)
        self.api.create(make("Namespace", namespace))

    def start_controllers(self, *, evicting: bool = True) -> Process:
        """Starts them for a `with` block. They run at no other time, so unpend can be asked before they act."""
        # Taint eviction relies on an index of pods that the DaemonSet controller sets up.
        controllers = ["daemonset"]
        if evicting:
            controllers.append("taint-eviction-controller")
        return self.plane.start_controller_manager(controllers, *UNTHROTTLED, "--vmodule=timed_workers=4")

    def ask_unpend(self, command: str, user: str = ADMIN) -> dict:
        self.shell.log_in(self.plane, user)
        result = self.shell.run(*UNPEND, command, "-n", self.namespace, "-o", "json")
        self.shell.log_in(self.plane)
        assert result.returncode in (0, 1), result.stderr
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def ask_coverage(self, user: str = ADMIN) -> dict[str, dict]:
        """Returns the agents of `unpend coverage`, by name."""
        return {agent["name"]: agent for agent in self.ask_unpend("coverage", user)["agents"]}

    def create(self, *manifests: dict) -> list[dict]:
        return [self.api.create(manifest) for manifest in manifests]

    def list_pods(self) -> dict[str, dict]:
        """Returns the pods that are not being deleted, by name."""
        pods = self.api.items("v1", "Pod", self.namespace)
        return {name_of(pod): pod for pod in pods if not is_terminating(pod)}

    def clear(self) -> None:
        for kind in ("DaemonSet", "Deployment", "Pod"):
            self.api.request(
                "DELETE", f"{self.api.path(API_VERSIONS[kind], kind, self.namespace)}?gracePeriodSeconds=0"
            )
        self.api.request("DELETE", self.api.path("v1", "Node"))


def find_agent_and_node(pod: dict) -> tuple[str, str]:
    """Returns the name of a DaemonSet pod's owner, and of the node that the pod was made for."""
    term = pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][0]
    return pod["metadata"]["labels"]["app"], term["matchFields"][0]["values"][0]
