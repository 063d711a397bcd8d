"""Times unpend, each figure as a ratio to a baseline of the same run. Exits 1 if a target is missed."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import dumps, live, pastes, timing

PARTS = ("start", "dumps", "largest", "commands", "live", "pastes")


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--dump", default="", help="time only this JSON dump")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")

    print(f"Python {sys.version.split()[0]}")
    if options.dump:
        dumps.compare_with_loading(options.dump, Path(options.dump))
    else:
        with tempfile.TemporaryDirectory() as folder:
            _run_parts(options.parts or PARTS, Path(folder))
    return 1 if timing.missed_targets else 0


def _run_parts(parts: Sequence[str], folder: Path) -> None:
    if "start" in parts:
        dumps.time_start_up()
    if "dumps" in parts:
        dumps.compare_with_loading("1,000 nodes", _generate_dump(1000, folder))
    if "largest" in parts:
        largest = dumps.compare_with_loading("5,000 nodes", _generate_dump(5000, folder))
        dumps.time_growth(largest, _generate_dump(500, folder))
    if "commands" in parts:
        dumps.time_other_commands(_generate_dump(5000, folder), folder)
    if "live" in parts:
        live.compare_with_kubectl(_generate_dump(200, folder))
    if "pastes" in parts:
        pastes.time_growth(folder)


def _generate_dump(node_count: int, folder: Path) -> Path:
    path = folder / f"{node_count}.json"
    if not path.exists():
        # In a process of its own, because the memory of this one counts towards the peak of those that it starts.
        subprocess.run([sys.executable, "-m", "benchmarks.big_cluster", str(node_count), path], check=True)
    return path


if __name__ == "__main__":
    sys.exit(main())
