"""Times unpend, each figure as a ratio to a baseline of the same run. Exits 1 if a target is missed."""

import argparse
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks import dumps, live, pastes, timing

PARTS = ("start", "dumps", "largest", "commands", "live", "pastes")

parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all")
parser.add_argument("--dump", default="", help="time only this JSON dump")
parser.add_argument("--generator", default="", help="a script that writes the dumps: GENERATOR NODES OUT.json")
options = parser.parse_args()
parts = () if options.dump else options.parts or PARTS
if unknown := set(parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()}")
if set(parts) - {"start", "pastes"} and not Path(options.generator).is_file():
    sys.exit(f"There is no generator at {options.generator}. Time a dump of your own with: make bench DUMP=FILE")

with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)

    @cache
    def generated(nodes):
        subprocess.run([sys.executable, options.generator, str(nodes), folder / f"{nodes}.json"], check=True)
        return folder / f"{nodes}.json"

    print(f"Python {sys.version.split()[0]}")
    if options.dump:
        dumps.against_loading(options.dump, Path(options.dump))
    if "start" in parts:
        dumps.start_up()
    if "dumps" in parts:
        dumps.against_loading("1,000 nodes", generated(1000))
    if "largest" in parts:
        dumps.growth(dumps.against_loading("5,000 nodes", generated(5000)), generated(500))
    if "commands" in parts:
        dumps.other_commands(generated(5000), folder)
    if "live" in parts:
        live.against_kubectl(generated(200))
    if "pastes" in parts:
        pastes.growth(folder)
sys.exit(bool(timing.missed))
