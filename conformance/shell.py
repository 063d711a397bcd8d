"""Runs unpend, kubectl and helm as a user does."""

import os
import subprocess
import sys
from pathlib import Path

from conformance.control_plane import programs
from conformance.control_plane.plane import ADMIN, ControlPlane
from conformance.control_plane.processes import run_command
from conformance.paths import ROOT

UNPEND = (sys.executable, "-m", "unpend")


class Shell:
    """A user's shell, which sees nothing of the environment of whoever runs the tests.

    Its PATH has unpend, kubectl, and helm if a release is given. Commands run in `folder`, which is at first the home
    folder. The kubeconfig does not exist until `log_in` writes it.
    """

    def __init__(self, home: Path, *, helm_release: str | None = None):
        self.folder = home
        self.kubeconfig = home / "kubeconfig"
        tools = [programs.install(programs.NEWEST).kubectl, Path(sys.executable)]
        if helm_release:
            tools.insert(0, programs.install_helm(helm_release))
        self.environment = {
            "PATH": os.pathsep.join([*(str(tool.parent) for tool in tools), os.defpath]),
            "HOME": str(home),
            "KUBECONFIG": str(self.kubeconfig),
            "PYTHONPATH": str(ROOT / "src"),
        }

    def log_in(self, plane: ControlPlane, user: str = ADMIN, *, namespace: str = "default") -> None:
        plane.kubeconfig(user, namespace=namespace, path=self.kubeconfig)

    def run(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess:
        return run_command(*command, stdin=stdin, cwd=self.folder, env=self.environment)

    def check_output(self, *command: str | Path, stdin: str = "", code: int = 0) -> str:
        """Returns what the command prints, and asserts that it exits with `code`."""
        result = self.run(*command, stdin=stdin)
        assert result.returncode == code, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout

    def run_fix_commands(self, fix: dict) -> None:
        """Runs the commands of a fix in unpend's JSON report, each of which must succeed."""
        for command in fix["delivery"]["commands"]:
            self.check_output("sh", "-c", command)
