"""Runs programs in turn, and holds their ratios to a target."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

UNPEND = str(Path(sys.executable).with_name("unpend"))
missed: list[str] = []


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def measure(command, exits=(0, 1)):
    """Wall time and peak memory of one process."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        complaints = errors.read().decode()
        if process.returncode not in exits or "Traceback" in complaints:
            sys.exit(f"{command[:4]} exited with {process.returncode}: {complaints}")
        return Timing(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10), output.read())


def best(*trials, rounds=3):
    """The quickest run of each. They take turns, so that a busy moment does not favour one."""
    return [min(runs) for runs in zip(*([trial() for trial in trials] for _ in range(rounds)), strict=True)]


def compare(what, ours, theirs, most=None, unit="s"):
    ratio = ours / theirs
    verdict = "" if most is None else f"at most {most}" + (": MISSED" if ratio > most else "")
    print(f"{what:58} {ours:8.3f} / {theirs:8.3f} {unit:2} = {ratio:5.2f}  {verdict}", flush=True)
    if most is not None and ratio > most:
        missed.append(what)
