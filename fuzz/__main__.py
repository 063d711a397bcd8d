"""Runs the fuzz targets, and names the seed of each kind of failure."""

import argparse
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

from fuzz.targets import TARGETS


def main() -> int:
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; default: all")
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    options = parser.parse_args()
    failed_lines = set()
    for name, target in TARGETS.items():
        if not options.targets or name in options.targets:
            count = max(int(options.rounds * target.inputs_per_round), 1)
            _run_target(name, range(options.seed, options.seed + count), failed_lines)
    return 1 if failed_lines else 0


def _run_target(name: str, seeds: range, failed_lines: set[tuple[str, int]]) -> None:
    """Prints a failure only if no earlier one was raised by the same line."""
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            try:
                TARGETS[name].run(Random(seed), Path(folder))
            except Exception as error:  # noqa: BLE001 - any exception is a finding
                frame = traceback.extract_tb(error.__traceback__)[-1]
                if (frame.filename, frame.lineno) not in failed_lines:
                    failed_lines.add((frame.filename, frame.lineno))
                    print(f"{name}, seed {seed}:", *traceback.format_exception(error, limit=-3), flush=True)
    print(f"{name}: {len(seeds)} inputs", flush=True)


if __name__ == "__main__":
    sys.exit(main())
