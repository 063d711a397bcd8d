"""Times the whole of `unpend why --from DUMP -o json` against `json.load` of the same file, in the same run."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 0.5
ROUNDS = 3
# The baseline times itself, so that it is not charged for starting and ending its process. unpend is.
BASELINE = """
import json, os, sys, time
started = time.perf_counter()
with open(sys.argv[1]) as file:
    loaded = json.load(file)
print(time.perf_counter() - started, flush=True)
os._exit(0)
"""


def measure(command):
    """Wall seconds, peak megabytes and the output of one process."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            sys.exit(f"{command[:4]} exited with {process.returncode}")
        output.seek(0)
        return seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10), output.read()


def compare(dump):
    theirs, ours = [], []
    for _ in range(ROUNDS):
        _, megabytes, printed = measure([sys.executable, "-c", BASELINE, dump])
        theirs.append((float(printed), megabytes))
        seconds, megabytes, report = measure([sys.executable, "-m", "unpend", "why", "--from", dump, "-o", "json"])
        ours.append((seconds, megabytes))
    (our_time, our_memory), (their_time, their_memory) = min(ours), min(theirs)
    pods = len(json.loads(report)["pods"])
    print(f"{Path(dump).stat().st_size / 1e6:.0f} MB, {pods} pods reported, Python {sys.version.split()[0]}")
    print(f"json.load   {their_time:5.2f} s  {their_memory:5.0f} MB   (best of {ROUNDS})")
    print(f"unpend why  {our_time:5.2f} s  {our_memory:5.0f} MB")
    print(f"ratio       {our_time / their_time:5.2f}    {our_memory / their_memory:5.2f}      (time: at most {TARGET})")
    return our_time / their_time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dump", default="", help="a JSON dump to time")
    parser.add_argument("--generator", default="", help="or a script that writes one: GENERATOR NODES OUT.json")
    parser.add_argument("--nodes", default="1000")
    options = parser.parse_args()
    if not options.dump and not Path(options.generator).is_file():
        sys.exit(f"There is no generator at {options.generator}. Time a dump of your own with: make bench DUMP=FILE")
    with tempfile.TemporaryDirectory() as folder:
        dump = options.dump or str(Path(folder, "cluster.json"))
        if not options.dump:
            subprocess.run([sys.executable, options.generator, options.nodes, dump], check=True)
        sys.exit(compare(dump) > TARGET)


if __name__ == "__main__":
    main()
