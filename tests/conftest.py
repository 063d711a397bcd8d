import json
import os
from typing import NamedTuple

import jsonschema
import pytest

from unpend.cli.main import run_cli
from unpend.report.schema import build_json_schema


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)

    @property
    def pods(self):
        return {entry["name"]: entry for entry in self.report["pods"]}


@pytest.fixture(autouse=True)
def _own_kubeconfig(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("COLUMNS", "100")


@pytest.fixture
def unpend(capsys):
    """Runs the command line in this process."""

    def call(*arguments):
        code = run_cli([str(argument) for argument in arguments])
        return Ran(code, *capsys.readouterr())

    return call


@pytest.fixture
def dump(tmp_path):
    def write(*objects, name="cluster.json"):
        path = tmp_path / name
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    return write


@pytest.fixture
def ask(unpend, dump):
    """The JSON entry of the pod or workload named `p` among these objects; None if it is not listed."""

    def entry(*objects, version="1.34.3", flags=()):
        ran = unpend("--from", dump(*objects), "--kube-version", version, "-o", "json", *flags)
        assert ran.code in (0, 1), ran.err
        return ran.pods.get("p")

    return entry


@pytest.fixture
def agents(unpend, dump):
    """What `coverage` says of these objects, by agent. The report must meet the schema, and agree with the text."""

    def find(*objects, flags=()):
        arguments = ("coverage", "--from", dump(*objects), *flags)
        ran = unpend(*arguments, "-o", "json")
        assert ran.code in (0, 1), ran.err
        jsonschema.validate(ran.report, build_json_schema())
        states = {node["state"] for agent in ran.report["agents"] for node in agent["nodes"]}
        assert ran.code == unpend(*arguments).code == bool(states & {"blocked", "unknown"})
        return {agent["name"]: agent for agent in ran.report["agents"]}

    return find


def pytest_sessionfinish(session):
    """In CI a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, which CI does not allow.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
