"""The wheel holds all that unpend needs at run time: its entry points, demo clusters and HTML templates."""

import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.paths import ROOT


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    """A folder outside the checkout, into which a newly built wheel is unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def run_from_wheel(site_packages, *arguments):
    """Runs unpend in a new process, checks that it came from the wheel, and returns its output."""
    program = "import unpend.cli.main as cli; print(cli.__file__); cli.main()"
    environment = {**os.environ, "PYTHONPATH": str(site_packages)}
    command = [sys.executable, "-c", program, *arguments]
    output = subprocess.check_output(command, cwd=site_packages.parent, env=environment, encoding="utf-8")
    assert output.startswith(str(site_packages))
    return output


def test_the_wheel_installs_a_kubectl_plugin(site_packages):
    [entry_points] = site_packages.glob("*.dist-info/entry_points.txt")
    assert "kubectl-unpend = unpend.cli.main:main" in entry_points.read_text()


def test_the_wheel_runs_the_demo(site_packages):
    assert "It is pinned to worker-2" in run_from_wheel(site_packages, "demo")


def test_the_wheel_renders_html(site_packages):
    page = run_from_wheel(site_packages, "decode", "0/1 nodes are available: 1 Insufficient cpu.", "-o", "html")
    assert page.endswith("</html>")
