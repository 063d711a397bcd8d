"""Applies every fix that unpend lists for generated clusters to a real control plane.

environment variables:
  CONFORMANCE_FIX_CLUSTERS  clusters for each release (default 80)
  CONFORMANCE_SEED          any text (default 1)
  CONFORMANCE_RELEASES      for example 1.31,1.34 (default: the newest)
"""

import argparse
import os
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from conformance.control_plane.programs import NEWEST
from conformance.control_plane.testbed import start_testbed
from conformance.fixes import summary
from conformance.fixes.generator.cluster import generate
from conformance.fixes.trial import Trial, run_trial
from conformance.options import read_number, read_releases, read_seed, run_program

DEFAULT_CLUSTERS = 80
# A control plane spends about half of its time waiting.
TESTBEDS = min(2 * (os.cpu_count() or 1), 8)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m conformance.fixes", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER", help="run only these clusters of the seed")
    numbers = parser.parse_args().numbers
    try:
        numbers = numbers or range(read_number("CONFORMANCE_FIX_CLUSTERS", DEFAULT_CLUSTERS))
        releases = read_releases([NEWEST])
    except ValueError as error:
        parser.error(str(error))
    seed = read_seed()

    trials = [trial for release in releases for trial in _run_release(release, seed, numbers)]
    failures = [text for trial in trials for text in summary.describe_failures(trial)]
    unfixed = [text for trial in trials for text in summary.describe_unfixed(trial)]
    for section in (unfixed, summary.format_figures(trials), failures):
        print("", *section, sep="\n")
    passed = summary.count_passed(trials)
    if not passed and not failures:
        print("No fix was applied, so nothing was checked.")
    print(f"{passed} passed, {len(failures)} failed")
    return 0 if passed and not failures else 1


def _run_release(release: str, seed: str, numbers: Sequence[int]) -> list[Trial]:
    print(f"Applying fixes on Kubernetes {release}", flush=True)
    waiting = deque(numbers)
    trials = {}
    stopping = threading.Event()

    def run_trials() -> None:
        with start_testbed(release, stopping) as testbed:
            while (number := _take_next(waiting)) is not None:
                try:
                    trial = trials[number] = run_trial(testbed, generate(release, seed, number))
                except Exception as error:
                    error.add_note(f"in cluster {number} of seed {seed}, on {release}")
                    raise
                failed = len(list(summary.describe_failures(trial)))
                print(f"  cluster {number}: {len(trial.attempts)} fixes, {failed} failed\n", end="", flush=True)

    count = min(TESTBEDS, len(numbers))
    with ThreadPoolExecutor(count) as pool:
        try:
            for future in as_completed([pool.submit(run_trials) for _ in range(count)]):
                future.result()
        finally:
            stopping.set()
    return [trials[number] for number in sorted(trials)]


def _take_next(waiting: deque) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


if __name__ == "__main__":
    run_program(main)
