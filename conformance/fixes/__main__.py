"""Applies every fix that unpend lists for generated clusters to a real control plane.

environment variables:
  CONFORMANCE_FIX_CLUSTERS  clusters for each release (default 60)
  CONFORMANCE_SEED          any text (default 1)
  CONFORMANCE_RELEASES      for example 1.31,1.34 (default: the newest)
"""

import argparse
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from conformance.control_plane.programs import NEWEST, RELEASES, InstallError
from conformance.control_plane.testbed import start_testbed
from conformance.fixes import summary
from conformance.fixes.generator.cluster import generate
from conformance.fixes.trial import Trial, run_trial

DEFAULT_CLUSTERS = 60
DEFAULT_SEED = "1"
# A control plane spends about half of its time waiting.
TESTBEDS = min(2 * (os.cpu_count() or 1), 8)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m conformance.fixes", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER", help="play only these clusters of the seed")
    numbers = parser.parse_args().numbers
    try:
        numbers, releases = numbers or range(_cluster_count()), _releases()
    except ValueError as error:
        parser.error(str(error))
    seed = os.environ.get("CONFORMANCE_SEED") or DEFAULT_SEED

    trials = [trial for release in releases for trial in _run_release(release, seed, numbers)]
    failures = [account for trial in trials for account in summary.failures(trial)]
    unfixed = [account for trial in trials for account in summary.unfixed(trial)]
    for section in (unfixed, summary.figures(trials), failures):
        print("", *section, sep="\n")
    passed = summary.passed(trials)
    if not passed and not failures:
        print("No fix was applied, so nothing was checked.")
    print(f"{passed} passed, {len(failures)} failed")
    return 0 if passed and not failures else 1


def _run_release(release: str, seed: str, numbers: Sequence[int]) -> list[Trial]:
    print(f"Applying fixes on Kubernetes {release}", flush=True)
    waiting, trials, stopping = deque(numbers), {}, threading.Event()

    def work() -> None:
        with start_testbed(release, stopping) as testbed:
            while (number := _take(waiting)) is not None:
                try:
                    trial = trials[number] = run_trial(testbed, generate(release, seed, number))
                except Exception as error:
                    error.add_note(f"in cluster {number} of seed {seed}, on {release}")
                    raise
                failed = len(list(summary.failures(trial)))
                print(f"  cluster {number}: {len(trial.attempts)} fixes, {failed} failed\n", end="", flush=True)

    count = min(TESTBEDS, len(numbers))
    with ThreadPoolExecutor(count) as pool:
        try:
            for finished in as_completed([pool.submit(work) for _ in range(count)]):
                finished.result()
        finally:
            stopping.set()
    return [trials[number] for number in sorted(trials)]


def _take(waiting: deque) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _cluster_count() -> int:
    text = os.environ.get("CONFORMANCE_FIX_CLUSTERS") or str(DEFAULT_CLUSTERS)
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"CONFORMANCE_FIX_CLUSTERS must be a whole number from 1 up, not {text!r}")
    return int(text)


def _releases() -> list[str]:
    known = {name: release for release in RELEASES for name in (release, release.rpartition(".")[0])}
    wanted = os.environ.get("CONFORMANCE_RELEASES", "").replace(",", " ").split() or [NEWEST]
    if unknown := [name for name in wanted if name not in known]:
        raise ValueError(f"CONFORMANCE_RELEASES names {', '.join(unknown)}; choose from {', '.join(RELEASES)}")
    return [known[name] for name in wanted]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that every control plane is stopped
    try:
        sys.exit(main())
    except InstallError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
