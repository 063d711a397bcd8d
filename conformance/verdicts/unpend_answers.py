"""Asks unpend, through its command line, what it makes of a dump."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.control_plane.processes import TIMEOUT_SECONDS
from conformance.verdicts.case import Case
from conformance.verdicts.verdict import Verdict


class EngineError(Exception):
    pass


def write_input(case: Case, dump: list[dict], folder: Path) -> list[str]:
    """Writes the files that unpend reads, and returns its arguments."""
    path = folder / "dump.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": dump}))
    arguments = ["why", "--from", str(path), "--kube-version", case.release, "--all-nodes", "-o", "json"]
    if case.scheduler_config:
        path = folder / "scheduler-config.json"
        path.write_text(json.dumps(case.scheduler_config, indent=1))
        arguments += ["--scheduler-config", str(path)]
    return arguments


def ask_unpend(case: Case, dump: list[dict]) -> dict[str, Verdict]:
    with tempfile.TemporaryDirectory(prefix="unpend-conformance-") as folder:
        command = [sys.executable, "-m", "unpend", *write_input(case, dump, Path(folder))]
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    if result.returncode not in {0, 1} or not result.stdout.startswith("{"):
        last_lines = "\n".join(result.stderr.splitlines()[-6:])
        raise EngineError(f"exit status {result.returncode}: {last_lines}")
    return {f"{pod['namespace']}/{pod['name']}": _verdict(pod) for pod in json.loads(result.stdout)["pods"]}


def _verdict(pod: dict) -> Verdict:
    victims = {candidate["node"]: candidate["victims"] for candidate in pod["preemption"]}
    return Verdict(pod["verdict"], pod["feasibleNodes"], pod["schedulerMessage"], victims)
