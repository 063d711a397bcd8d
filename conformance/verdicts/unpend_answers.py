"""Asks unpend, through its command line, what it makes of a dump."""

import json
import tempfile
from pathlib import Path

from conformance.control_plane.processes import run_command
from conformance.objects import make_list
from conformance.shell import UNPEND
from conformance.verdicts.case import Case
from conformance.verdicts.verdict import Verdict


class UnpendCrashError(Exception):
    """unpend ended without a report."""


def write_input(case: Case, dump: list[dict], folder: Path) -> list[str]:
    """Writes the files that unpend reads, and returns its arguments."""
    path = folder / "dump.json"
    path.write_text(json.dumps(make_list(dump)))
    arguments = ["why", "--from", str(path), "--kube-version", case.release, "--all-nodes", "-o", "json"]
    if case.scheduler_config:
        path = folder / "scheduler-config.json"
        path.write_text(json.dumps(case.scheduler_config, indent=1))
        arguments += ["--scheduler-config", str(path)]
    return arguments


def ask_unpend(case: Case, dump: list[dict]) -> dict[str, Verdict]:
    """Returns the verdicts by `namespace/name`."""
    with tempfile.TemporaryDirectory(prefix="unpend-conformance-") as folder:
        result = run_command(*UNPEND, *write_input(case, dump, Path(folder)))
    if result.returncode not in {0, 1} or not result.stdout.startswith("{"):
        last_lines = "\n".join(result.stderr.splitlines()[-6:])
        raise UnpendCrashError(f"exit status {result.returncode}: {last_lines}")
    return {f"{pod['namespace']}/{pod['name']}": _read_verdict(pod) for pod in json.loads(result.stdout)["pods"]}


def _read_verdict(pod: dict) -> Verdict:
    victims = {candidate["node"]: candidate["victims"] for candidate in pod["preemption"]}
    return Verdict(pod["verdict"], pod["feasibleNodes"], pod["schedulerMessage"], victims)
