"""The first sentence of `whatif --drain`, against a real `kubectl drain`."""

import pytest

from conformance.commands.apply_sandbox import open_sandbox, start_plane
from conformance.control_plane.processes import wait_for
from conformance.shell import UNPEND


@pytest.fixture(scope="module")
def plane():
    with start_plane() as plane:
        yield plane


@pytest.fixture
def sandbox(plane, request, monkeypatch, capsys):
    """Two replicas of `web` run on its only node, behind a Service."""
    sandbox = open_sandbox(plane, request, monkeypatch, capsys)
    sandbox.shell.log_in(plane)
    sandbox.add_workload("Deployment", "web", sandbox.make_pod_spec(), replicas=2)
    sandbox.add("Service", "front", selector={"app": "web"}, ports=[{"port": 80}])
    sandbox.wait_for_pods(running=2)
    return sandbox


def add_budget(sandbox):
    budget = sandbox.add("PodDisruptionBudget", "web", selector={"matchLabels": {"app": "web"}}, maxUnavailable=1)
    wait_for("the budget's status", lambda: sandbox.api.get(budget)["status"]["disruptionsAllowed"])


def forecast(sandbox):
    report = sandbox.shell.run(*UNPEND, "whatif", "--drain", sandbox.name).stdout
    return " ".join(report.split()).partition(".")[0]


def drain(sandbox, *flags, seconds=60):
    return sandbox.shell.run("kubectl", "drain", sandbox.name, "--ignore-daemonsets", f"--timeout={seconds}s", *flags)


def test_a_bare_pod_needs_force_and_the_service_goes_down(sandbox):
    sandbox.add("Pod", "bare", **sandbox.make_pod_spec())
    sandbox.wait_for_pods(running=3)
    outages = f"Deployment {sandbox.name}/web and Service {sandbox.name}/front would go down"
    assert forecast(sandbox) == f"The drain would finish only with --force, and {outages}"
    assert "use --force" in drain(sandbox).stderr
    assert (drain(sandbox, "--force").returncode, sandbox.placed_pods()) == (0, [])


def test_a_budget_stops_the_drain_until_there_is_another_node(sandbox):
    add_budget(sandbox)
    assert forecast(sandbox) == "The drain would not finish"
    stopped = drain(sandbox, seconds=2)
    assert (stopped.returncode, "disruption budget" in stopped.stderr) == (1, True)

    sandbox.add_node(f"{sandbox.name}-spare")
    sandbox.wait_for_pods(running=2)
    [budget] = sandbox.api.items("policy/v1", "PodDisruptionBudget", sandbox.name)
    wait_for("the budget to recover", lambda: sandbox.api.get(budget)["status"]["disruptionsAllowed"])
    assert forecast(sandbox) == "The drain would finish, and no service would go down"
    assert drain(sandbox).returncode == 0
