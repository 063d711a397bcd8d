"""Compares unpend with the real kube-scheduler, on generated clusters or on saved cases.

environment variables:
  CONFORMANCE_CLUSTERS        clusters for each release (default 40)
  CONFORMANCE_SEED            any text (default 1)
  CONFORMANCE_RELEASES        for example 1.31,1.34 (default: all)
  CONFORMANCE_SHRINK_SECONDS  time for shrinking disagreements, for each release (default 120)
"""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from conformance.control_plane.programs import RELEASES, InstallError
from conformance.verdicts.case import Case
from conformance.verdicts.comparison import Trial, run_trial
from conformance.verdicts.disagreements import investigate
from conformance.verdicts.generator.cluster import generate
from conformance.verdicts.real_scheduler import Judge, start_judge
from conformance.verdicts.tally import AGREED, DISAGREED, Tally

DEFAULT_CLUSTERS = 40
DEFAULT_SEED = "1"
DEFAULT_SHRINK_SECONDS = 120


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m conformance", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", type=Path, metavar="CASE.json", help="saved cases to replay")
    paths = parser.parse_args().cases
    seed = os.environ.get("CONFORMANCE_SEED") or DEFAULT_SEED
    try:
        clusters = _number("CONFORMANCE_CLUSTERS", DEFAULT_CLUSTERS, least=1)
        shrink_seconds = _number("CONFORMANCE_SHRINK_SECONDS", DEFAULT_SHRINK_SECONDS, least=0)
        cases = _saved(paths) if paths else {release: _generated(release, seed, clusters) for release in _releases()}
    except (OSError, ValueError) as error:
        parser.error(str(error))

    tally = _Run(shrink_seconds).compare(cases)
    print(tally.table(), end="\n\n")
    # A short run, or another seed, may miss a rare reason by chance.
    full_run = not paths and seed == DEFAULT_SEED and clusters >= DEFAULT_CLUSTERS and len(cases) == len(RELEASES)
    unseen = tally.unseen if full_run else []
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
                for finished in as_completed([pool.submit(self._compare_release, *each) for each in cases.items()]):
                    finished.result()
            finally:
                self._stopping.set()
        return self._tally

    def _compare_release(self, release: str, cases: Iterable[Case]) -> None:
        if self._stopping.is_set():
            return
        with start_judge(release, self._stopping) as judge:
            self._print(f"Comparing with kube-scheduler {release}")
            failed = []
            for case in cases:
                trial = _confirmed_trial(judge, case)
                with self._lock:
                    self._tally.add(trial)
                if trial.disagreements:
                    failed.append(trial)
            for account in investigate(judge, failed, self._shrink_seconds):
                self._print(account)

    def _print(self, text: str) -> None:
        with self._lock:
            print(text, flush=True)


def _confirmed_trial(judge: Judge, case: Case) -> Trial:
    """The scheduler may start before its volume caches are full, so a verdict against unpend must repeat.

    Only a change in the scheduler's own verdicts lets a later trial replace the first.
    """
    trial = run_trial(judge, case)
    if not trial.disagreements:
        return trial
    _, again = judge.hear(case)
    if all(again[each.pod] == each.scheduler for each in trial.comparisons):
        return trial
    print(f"The scheduler gave two answers for {case.name}; a third decides.", flush=True)
    return run_trial(judge, case)


def _generated(release: str, seed: str, clusters: int) -> Iterable[Case]:
    return (generate(release, seed, number) for number in range(clusters))


def _saved(paths: list[Path]) -> dict[str, list[Case]]:
    cases = {}
    for case in map(Case.load, paths):
        cases.setdefault(case.release, []).append(case)
    return cases


def _number(variable: str, default: int, *, least: int) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"{variable} must be a whole number from {least} up, not {text!r}")
    return int(text)


def _releases() -> list[str]:
    known = {name: release for release in RELEASES for name in (release, release.rpartition(".")[0])}
    wanted = os.environ.get("CONFORMANCE_RELEASES", "").replace(",", " ").split() or RELEASES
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
