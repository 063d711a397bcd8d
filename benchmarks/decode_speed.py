"""Times `unpend decode` on large logs and on inputs made to provoke backtracking, each at two sizes in one run."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

GROWTH = 4
# Four times the input would take sixteen times as long if the work were quadratic.
MOST_RATIO = 2 * GROWTH
NOISE = (
    'I0102 03:04:05.{n:06} 1 schedule_one.go:302] "Successfully bound pod to node" pod="shop/web-{n}" node="n{few}"\n'
)
FAILURE = (
    'I0102 03:04:05.{n:06} 1 schedule_one.go:1055] "Unable to schedule pod; no fit; waiting" pod="shop/job-{few}" '
    'err="0/90 nodes are available: {few} Insufficient cpu, 9 node(s) had untolerated taint(s). preemption: 0/90 '
    'nodes are available: 90 Preemption is not helpful for scheduling."\n'
)
LOGS = {"log, 1 line in 20 a message": NOISE * 19 + FAILURE, "log, every line a message": FAILURE}
HOSTILE = {
    "openings": "0/{n} nodes are available: ",
    "reasons": "{n} Insufficient cpu, ",
    "open taints in a box": "│ {n} node(s) had taint {{ │\n",
    "open quotes": 'pods "{n} is forbidden: ="',
    "backslashes": "\\" * 99,
    "spaces": " " * 99,
    "digits": "1" * 99 + " node(s)",
    "one long word": "exceeded quota: q, requested: " + "a," * 999 + "{n}",
    "Karpenter's errors": '"incompatible requirements, , , , {n}",',
    "volume errors": 'MountVolume.SetUp failed for volume "v{n}" : rpc error ',
    "credentials": "Pod was rejected token=://{n}",
    "nested keys": "message: {n}\n  a:\n   b:\n",
}


def processor_seconds():
    """Of finished children. Unlike wall time, it is fair on a busy machine."""
    times = os.times()
    return times.children_user + times.children_system


def seconds(piece, size, folder):
    path = Path(folder) / "paste.txt"
    with path.open("w", encoding="utf-8") as file:
        written = n = 0
        while written < size:
            n += 1
            written += file.write(piece.format(n=n, few=n % 80 + 1))
    started = processor_seconds()
    ran = subprocess.run([sys.executable, "-m", "unpend", "decode", path], capture_output=True, text=True, check=False)
    if ran.returncode not in (0, 2):
        sys.exit(ran.stderr)
    return processor_seconds() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=50, help="of each log; hostile inputs are 25 times smaller")
    size = parser.parse_args().megabytes * 10**6
    worst = 0
    print(f"{'input':30} {'MB':>4} {'a quarter':>10} {'whole':>8} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as folder:
        for name, piece in (LOGS | HOSTILE).items():
            whole = size if name in LOGS else size // 25
            small, large = seconds(piece, whole // GROWTH, folder), seconds(piece, whole, folder)
            print(f"{name:30} {whole / 1e6:4.0f} {small:8.2f} s {large:6.2f} s {large / small:6.1f}", flush=True)
            worst = max(worst, large / small)
    if worst > MOST_RATIO:
        sys.exit(f"{GROWTH} times the input took {worst:.1f} times as long")


if __name__ == "__main__":
    main()
