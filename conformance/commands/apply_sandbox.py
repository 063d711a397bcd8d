"""The control plane and the namespaces in which the tests of `--apply` run."""

import itertools
import re
from contextlib import contextmanager
from typing import NamedTuple

from conformance.builders.nodes import make_node
from conformance.builders.workloads import make_workload
from conformance.commands.internals import apply_changes
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import ADMIN, ControlPlane
from conformance.control_plane.processes import wait_for
from conformance.objects import is_terminating, is_waiting, make
from conformance.shell import UNPEND, Shell

SECRET = "correct-horse-battery"
TEMPLATE = "/spec/template"
APPLY_TIMEOUT = "30"
_SANDBOX_NUMBERS = itertools.count()


class Applied(NamedTuple):
    """The exit code of `--apply`, and all that it printed."""

    code: int
    output: str

    def list_commands(self, heading):
        """Returns the indented lines under a heading, such as `To undo`."""
        section = self.output.partition(f"{heading}:\n")[2]
        return [line.strip() for line in itertools.takewhile(lambda line: line.startswith("  "), section.splitlines())]


class Sandbox:
    """A namespace, and a node of 1 CPU whose label `sandbox` has the same name."""

    def __init__(self, plane, name, home, capsys):
        self.plane = plane
        self.api = plane.api
        self.name = name
        self._capsys = capsys
        self.shell = Shell(home)
        self.shell.environment["UNPEND_APPLY_TIMEOUT"] = APPLY_TIMEOUT
        self.api.create(make("Namespace", name))
        self.node = self.add_node(name)

    def add_node(self, name):
        return self.api.create(make_node(name, "1", labels={"sandbox": self.name}))

    def make_pod_spec(self, cpu="100m", *, misspelt=False, **fields):
        """Returns a spec that selects this sandbox's nodes, or no node if its selector is `misspelt`."""
        resources = {"requests": {"cpu": cpu}, "limits": {"memory": "64Mi"}}
        env = [{"name": "TOKEN", "value": SECRET}]
        container = {"name": "main", "image": "example.com/app", "resources": resources, "env": env}
        selector = {"sandbox": self.name.upper() if misspelt else self.name}
        return {"containers": [container], "nodeSelector": selector, **fields}

    def add(self, kind, name, **spec):
        return self.api.create(make(kind, name, self.name, spec=spec))

    def add_workload(self, kind, name, pod_spec, **spec):
        if kind == "Job":
            template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec | {"restartPolicy": "Never"}}
            return self.add(kind, name, template=template)
        return self.api.create(make_workload(kind, name, self.name, pod_spec, **spec))

    def add_quota(self, cpu, used):
        quota = self.add("ResourceQuota", "limit", hard={"requests.cpu": cpu})
        wait_for("the quota", lambda: self.api.get(quota).get("status", {}).get("used") == {"requests.cpu": used})
        return quota

    def placed_pods(self):
        return [pod for pod in self._list_pods() if not is_waiting(pod)]

    def waiting_pods(self):
        return [pod for pod in self._list_pods() if is_waiting(pod)]

    def wait_for_pods(self, *, running=0, waiting=0):
        def has_them():
            started = [pod for pod in self.placed_pods() if pod["status"]["phase"] == "Running"]
            refused = [pod for pod in self.waiting_pods() if pod["status"].get("conditions")]
            return (len(started), len(refused)) == (running, waiting)

        wait_for(f"{running} running and {waiting} waiting pods in {self.name}", has_them, timeout=30)

    def make_selector_patch(self, prefix=TEMPLATE):
        """Returns the patch that corrects a misspelt selector."""
        return [{"op": "replace", "path": f"{prefix}/spec/nodeSelector/sandbox", "value": self.name}]

    def apply(self, subject, *changes, user=ADMIN, kubeconfig=None, after_reading=lambda: None):
        """Applies a fix that consists of these changes."""
        code, error = apply_changes(kubeconfig or self.plane.kubeconfig(user), subject, list(changes), after_reading)
        return _check_for_secret(Applied(code, self._capsys.readouterr().err + error))

    def run_fix(self, *arguments, user=ADMIN, kubeconfig=None):
        """Runs `unpend fix --apply`, which finds the fix itself."""
        flags = ("-n", self.name, "--apply", "--yes", "--kubeconfig", kubeconfig or self.plane.kubeconfig(user))
        result = self.shell.run(*UNPEND, "fix", *arguments, *flags)
        return _check_for_secret(Applied(result.returncode, result.stdout + result.stderr))

    def undo(self, applied):
        commands = applied.list_commands("To undo")
        assert commands, applied.output
        self.paste(commands)

    def paste(self, commands):
        for command in commands:
            self.shell.check_output("sh", "-c", command)

    def _list_pods(self):
        return [pod for pod in self.api.items("v1", "Pod", self.name) if not is_terminating(pod)]


def _check_for_secret(applied):
    print(applied.output)
    assert SECRET not in applied.output
    return applied


def read_uid(manifest):
    return manifest["metadata"]["uid"]


@contextmanager
def start_plane():
    # With this etcd, the cache of a kind that has no objects yet can time out a watch.
    flags = ["--watch-cache=false"]
    with ControlPlane(scheduler=True, controller_manager=True, apiserver_flags=flags) as plane, Kubelet(plane):
        yield plane


def open_sandbox(plane, request, monkeypatch, capsys):
    """Returns a sandbox that is named after the test. The arguments are pytest's fixtures."""
    home = request.getfixturevalue("tmp_path")
    monkeypatch.setenv("XDG_STATE_HOME", str(home))
    monkeypatch.setenv("KUBECONFIG", str(home / "no-kubeconfig"))
    monkeypatch.setenv("UNPEND_APPLY_TIMEOUT", APPLY_TIMEOUT)
    words = re.sub("[^a-z]+", "-", request.node.name.removeprefix("test_").lower())
    return Sandbox(plane, f"{words[:30].strip('-')}-{next(_SANDBOX_NUMBERS)}", home, capsys)
