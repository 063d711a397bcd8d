"""Runs the fuzz targets, and names the seed of each kind of failure."""

import argparse
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

from fuzz.targets import TARGETS

parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
parser.add_argument("targets", nargs="*")
parser.add_argument("--rounds", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0, help="the first one")
options = parser.parse_args()
failures = set()
for target, share in TARGETS.items():
    if options.targets and target.__name__ not in options.targets:
        continue
    seeds = range(options.seed, options.seed + max(int(options.rounds * share), 1))
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            try:
                target(Random(seed), Path(folder))
            except Exception as error:  # noqa: BLE001
                place = traceback.extract_tb(error.__traceback__)[-1]
                if (place.filename, place.lineno) not in failures:
                    failures.add((place.filename, place.lineno))
                    print(f"{target.__name__}, seed {seed}:", *traceback.format_exception(error, limit=-3), flush=True)
    print(f"{target.__name__}: {len(seeds)} inputs", flush=True)
sys.exit(bool(failures))
