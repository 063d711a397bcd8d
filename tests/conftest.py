"""The fixtures with which a test writes a cluster to a file, runs unpend on it, and reads the report."""

import json
import os
from typing import NamedTuple

import jsonschema
import pytest

from unpend.cli.main import run_cli
from unpend.report.schema import build_json_schema


class CommandResult(NamedTuple):
    """The exit code, stdout and stderr of one command."""

    code: int
    out: str
    err: str

    @property
    def report(self):
        """The parsed output of a command that was given `-o json`."""
        return json.loads(self.out)

    @property
    def pods(self):
        """The report's entries for pods and workloads, by name."""
        return {entry["name"]: entry for entry in self.report["pods"]}


@pytest.fixture(autouse=True)
def _isolate_environment(tmp_path, monkeypatch):
    """Keeps every test away from the developer's clusters, and from the width of their terminal."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("COLUMNS", "100")


@pytest.fixture
def unpend(capsys):
    """Runs the command line in this process."""

    def run_command(*arguments):
        exit_code = run_cli([str(argument) for argument in arguments])
        return CommandResult(exit_code, *capsys.readouterr())

    return run_command


@pytest.fixture
def dump(tmp_path):
    """Writes objects to a file as `kubectl get -o json` would, and returns its path."""

    def write_dump(*objects, name="cluster.json"):
        path = tmp_path / name
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    return write_dump


@pytest.fixture
def ask(unpend, dump):
    """Runs `why` on objects. Returns the JSON entry of the pod or workload named `p`, or None if it is not listed."""

    def find_entry(*objects, version="1.34.3", flags=()):
        result = unpend("--from", dump(*objects), "--kube-version", version, "-o", "json", *flags)
        assert result.code in (0, 1), result.err
        return result.pods.get("p")

    return find_entry


@pytest.fixture
def agents(unpend, dump):
    """Runs `coverage` on objects, and returns the JSON entry of each agent by name.

    It also checks that the report meets the schema, and that JSON and text give the exit code that the states call for.
    """

    def find_agents(*objects, flags=()):
        arguments = ("coverage", "--from", dump(*objects), *flags)
        result = unpend(*arguments, "-o", "json")
        assert result.code in (0, 1), result.err
        report = result.report
        jsonschema.validate(report, build_json_schema())
        states = {node["state"] for agent in report["agents"] for node in agent["nodes"]}
        expected_code = 1 if states & {"blocked", "unknown"} else 0
        assert result.code == expected_code
        assert unpend(*arguments).code == expected_code
        return {agent["name"]: agent for agent in report["agents"]}

    return find_agents


def pytest_sessionfinish(session):
    """Fails the run in CI if a test was skipped."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, which CI does not allow.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
