import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    [wheel] = WheelBuilder(str(Path(__file__).parent.parent)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    [scripts] = (tmp_path / "site").glob("*.dist-info/entry_points.txt")
    assert "kubectl-unpend = unpend.cli.main:main" in scripts.read_text()
    program = "import unpend.cli.main as cli; print(cli.__file__); cli.main()"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    out = subprocess.check_output([sys.executable, "-c", program, "demo"], cwd=tmp_path, env=environment, text=True)
    assert out.startswith(str(tmp_path / "site"))
    assert "It is pinned to worker-2" in out
    arguments = ["decode", "0/1 nodes are available: 1 Insufficient cpu.", "-o", "html"]
    page = subprocess.check_output([sys.executable, "-c", program, *arguments], cwd=tmp_path, env=environment)
    assert page.endswith(b"</html>")
