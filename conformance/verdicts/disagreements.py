"""Saves each disagreement where it can be replayed, and shrinks as many as time allows."""

import json
import shlex
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from conformance.control_plane.api import ApiError
from conformance.objects import PLACEHOLDER, name_of
from conformance.verdicts.case import Case
from conformance.verdicts.comparison import CRASHED, Comparison, Trial, run_trial
from conformance.verdicts.real_scheduler import Judge
from conformance.verdicts.shrink import shrink
from conformance.verdicts.unpend_answers import write_input

OUTPUT = Path("build/conformance")
SECONDS_PER_CASE = 120
SECONDS_PER_CANDIDATE = 10
MOST_OBJECTS_SHOWN = 20
MOST_CHARACTERS_SHOWN = 1500


def investigate(judge: Judge, trials: list[Trial], seconds: float) -> Iterator[str]:
    """An account of each disagreement."""
    deadline = time.monotonic() + seconds
    for trial, comparison in _most_varied_first(trials):
        left = min(deadline - time.monotonic(), SECONDS_PER_CASE)
        yield _save_and_describe(*_smallest(judge, trial, comparison, left))


def _symptom(comparison: Comparison) -> tuple:
    return comparison.scheduler.outcome, comparison.unpend.outcome, comparison.differences


def _most_varied_first(trials: list[Trial]) -> list[tuple[Trial, Comparison]]:
    seen = Counter()

    def repeats(found: tuple[Trial, Comparison]) -> int:
        traits = (found[0].case.name, _symptom(found[1]))
        seen.update(traits)
        return sum(seen[trait] for trait in traits)

    return sorted(((trial, comparison) for trial in trials for comparison in _worth_telling(trial)), key=repeats)


def _worth_telling(trial: Trial) -> list[Comparison]:
    """A crash of unpend fails every pod of the cluster, for one cause."""
    disagreements = trial.disagreements
    return disagreements[:1] if disagreements[0].unpend.outcome == CRASHED else disagreements


def _smallest(judge: Judge, trial: Trial, comparison: Comparison, seconds: float) -> tuple[Trial, Comparison]:
    found = [(trial, comparison)]

    def still_disagrees(case: Case) -> bool:
        try:
            smaller = run_trial(judge, case, SECONDS_PER_CANDIDATE)
        except (ApiError, TimeoutError):  # the cut made an object invalid, or the pod is no longer tried
            return False
        same = [
            (smaller, other)
            for other in smaller.disagreements
            if (other.pod, _symptom(other)) == (comparison.pod, _symptom(comparison))
        ]
        found.extend(same)
        return bool(same)

    if seconds > 0:
        shrink(trial.case, comparison.pod, still_disagrees, seconds)
    return found[-1]


def _save_and_describe(trial: Trial, comparison: Comparison) -> str:
    case = trial.case
    folder = OUTPUT / case.name / f"{comparison.pod.replace('/', '-')}-in-{len(case.objects)}-objects"
    folder.mkdir(parents=True, exist_ok=True)
    case.save(folder / "case.json")
    lines = [
        f"DISAGREEMENT on {comparison.pod} in {case.name}: {', '.join(comparison.differences)}",
        f"  scheduler: {comparison.scheduler}",
        f"  unpend:    {comparison.unpend}",
        f"  run:       unpend {shlex.join(write_input(case, trial.dump, folder))}",
        f"  replay:    python -m conformance {folder / 'case.json'}",
    ]
    if len(case.objects) <= MOST_OBJECTS_SHOWN:
        shown = [item for item in case.objects if name_of(item) != PLACEHOLDER]
        lines += [
            f"    {textwrap.shorten(json.dumps(item), MOST_CHARACTERS_SHOWN)}"
            for item in (*shown, case.scheduler_config)
            if item
        ]
    account = "\n".join(lines) + "\n"
    (folder / "disagreement.txt").write_text(account)
    return account
