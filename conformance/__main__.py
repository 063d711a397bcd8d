"""Compares unpend with the real kube-scheduler, on generated clusters or on saved cases.

environment variables:
  CONFORMANCE_CLUSTERS        clusters for each release (default 40)
  CONFORMANCE_SEED            any text (default 1)
  CONFORMANCE_RELEASES        for example 1.31,1.34 (default: all)
  CONFORMANCE_SHRINK_SECONDS  time for shrinking disagreements, for each release (default 120)
"""

import argparse
import os
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from conformance.control_plane.programs import RELEASES
from conformance.options import DEFAULT_SEED, read_number, read_releases, read_seed, run_program
from conformance.verdicts.case import Case
from conformance.verdicts.comparison import Trial, run_trial
from conformance.verdicts.disagreements import investigate
from conformance.verdicts.generator.cluster import generate
from conformance.verdicts.real_scheduler import RealScheduler, start_real_scheduler
from conformance.verdicts.tally import AGREED, DISAGREED, Tally

DEFAULT_CLUSTERS = 40
DEFAULT_SHRINK_SECONDS = 120


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m conformance", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", type=Path, metavar="CASE.json", help="saved cases to replay")
    paths = parser.parse_args().cases
    seed = read_seed()
    try:
        clusters = read_number("CONFORMANCE_CLUSTERS", DEFAULT_CLUSTERS)
        shrink_seconds = read_number("CONFORMANCE_SHRINK_SECONDS", DEFAULT_SHRINK_SECONDS, minimum=0)
        if paths:
            cases = _load_cases(paths)
        else:
            cases = {release: _generate_cases(release, seed, clusters) for release in read_releases(RELEASES)}
    except (OSError, ValueError) as error:
        parser.error(str(error))

    tally = _Run(shrink_seconds).compare(cases)
    print(tally.format_table(), end="\n\n")
    # A short run, or another seed, may miss a rare reason by chance.
    is_full_run = not paths and seed == DEFAULT_SEED and clusters >= DEFAULT_CLUSTERS and len(cases) == len(RELEASES)
    unseen = tally.unseen if is_full_run else []
    for name in unseen:
        print(f"NEVER SEEN: {name}. The generator no longer reaches it, so it goes unchecked.")
    failed = tally.total[DISAGREED] + len(unseen)
    print(f"{tally.total[AGREED]} passed, {failed} failed")
    return 1 if failed else 0


class _Run:
    """Gives each release a thread and a control plane of its own."""

    def __init__(self, shrink_seconds: int):
        self._shrink_seconds = shrink_seconds
        self._tally = Tally()
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def compare(self, cases: dict[str, Iterable[Case]]) -> Tally:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            try:
                futures = [pool.submit(self._compare_release, release, cases[release]) for release in cases]
                for future in as_completed(futures):
                    future.result()
            finally:
                self._stopping.set()
        return self._tally

    def _compare_release(self, release: str, cases: Iterable[Case]) -> None:
        if self._stopping.is_set():
            return
        with start_real_scheduler(release, self._stopping) as scheduler:
            self._print(f"Comparing with kube-scheduler {release}")
            failed = []
            for case in cases:
                trial = _run_confirmed_trial(scheduler, case)
                with self._lock:
                    self._tally.add(trial)
                if trial.disagreements:
                    failed.append(trial)
            for description in investigate(scheduler, failed, self._shrink_seconds):
                self._print(description)

    def _print(self, text: str) -> None:
        with self._lock:
            print(text, flush=True)


def _run_confirmed_trial(scheduler: RealScheduler, case: Case) -> Trial:
    """Runs a trial, and asks the scheduler again if it disagrees with unpend.

    The scheduler may start before its volume caches are full, so a verdict against unpend must repeat.
    Only a change in the scheduler's own verdicts lets a later trial replace the first.
    """
    trial = run_trial(scheduler, case)
    if not trial.disagreements:
        return trial
    _, second_verdicts = scheduler.schedule(case)
    if all(second_verdicts[comparison.pod] == comparison.scheduler for comparison in trial.comparisons):
        return trial
    print(f"The scheduler gave two answers for {case.name}; a third decides.", flush=True)
    return run_trial(scheduler, case)


def _generate_cases(release: str, seed: str, clusters: int) -> Iterable[Case]:
    return (generate(release, seed, number) for number in range(clusters))


def _load_cases(paths: list[Path]) -> dict[str, list[Case]]:
    cases = {}
    for case in map(Case.load, paths):
        cases.setdefault(case.release, []).append(case)
    return cases


if __name__ == "__main__":
    run_program(main)
