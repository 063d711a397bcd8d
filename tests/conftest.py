import json
import os
from typing import NamedTuple

import pytest

from unpend.cli.main import run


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
        code = run([str(argument) for argument in arguments])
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


def pytest_sessionfinish(session):
    """In CI a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, which CI does not allow.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
