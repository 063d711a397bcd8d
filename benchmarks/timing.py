"""Times programs in turn, and holds their ratios to a target."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

UNPEND = str(Path(sys.executable).with_name("unpend"))
missed_targets: list[str] = []
# macOS gives the peak in bytes, and Linux in kilobytes.
_MAXRSS_PER_MEGABYTE = 1 << 20 if sys.platform == "darwin" else 1 << 10


class Timing(NamedTuple):
    """The wall time, the peak memory and the standard output of one process."""

    seconds: float
    megabytes: float
    output: bytes


def measure(command, exit_codes=(0, 1)):
    """Runs a command once. Another exit code, or a traceback, ends the benchmark."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        errors = stderr.read().decode()
        if process.returncode not in exit_codes or "Traceback" in errors:
            sys.exit(f"{command[:4]} exited with {process.returncode}: {errors}")
        return Timing(seconds, usage.ru_maxrss / _MAXRSS_PER_MEGABYTE, stdout.read())


def take_quickest(*measurements, rounds=3):
    """Returns the quickest timing that each function gives. They take turns, so that a busy moment favours none."""
    timings_by_round = [[measurement() for measurement in measurements] for _ in range(rounds)]
    return [min(timings) for timings in zip(*timings_by_round, strict=True)]


def report_ratio(title, value, baseline, limit=None, unit="s"):
    """Prints one line of the benchmark, and notes the title if the ratio is above its limit."""
    ratio = value / baseline
    verdict = ""
    if limit is not None:
        verdict = f"at most {limit}"
        if ratio > limit:
            verdict += ": MISSED"
            missed_targets.append(title)
    print(f"{title:58} {value:8.3f} / {baseline:8.3f} {unit:2} = {ratio:5.2f}  {verdict}", flush=True)
