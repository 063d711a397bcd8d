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
from conformance.verdicts.real_scheduler import RealScheduler
from conformance.verdicts.shrink import shrink
from conformance.verdicts.unpend_answers import write_input

OUTPUT = Path("build/conformance")
SECONDS_PER_CASE = 120
SECONDS_PER_CANDIDATE = 10
MAX_OBJECTS_SHOWN = 20
MAX_CHARACTERS_SHOWN = 1500


def investigate(scheduler: RealScheduler, trials: list[Trial], seconds: float) -> Iterator[str]:
    """Yields a description of each disagreement. All the shrinking together takes about so many seconds."""
    deadline = time.monotonic() + seconds
    for trial, comparison in _sort_most_varied_first(trials):
        seconds_left = min(deadline - time.monotonic(), SECONDS_PER_CASE)
        yield _save_and_describe(*_shrink_disagreement(scheduler, trial, comparison, seconds_left))


def _symptom_of(comparison: Comparison) -> tuple:
    return comparison.scheduler.outcome, comparison.unpend.outcome, comparison.differences


def _sort_most_varied_first(trials: list[Trial]) -> list[tuple[Trial, Comparison]]:
    """Puts last the disagreements whose cluster or symptom has come up before, in case time runs out."""
    seen = Counter()

    def count_repeats(disagreement: tuple[Trial, Comparison]) -> int:
        trial, comparison = disagreement
        traits = (trial.case.name, _symptom_of(comparison))
        seen.update(traits)
        return sum(seen[trait] for trait in traits)

    disagreements = [(trial, comparison) for trial in trials for comparison in _list_distinct_disagreements(trial)]
    return sorted(disagreements, key=count_repeats)


def _list_distinct_disagreements(trial: Trial) -> list[Comparison]:
    """Keeps only one pod of a crash, which fails every pod of the cluster for the same cause."""
    disagreements = trial.disagreements
    return disagreements[:1] if disagreements[0].unpend.outcome == CRASHED else disagreements


def _shrink_disagreement(
    scheduler: RealScheduler, trial: Trial, comparison: Comparison, seconds: float
) -> tuple[Trial, Comparison]:
    smallest = (trial, comparison)

    def still_disagrees(case: Case) -> bool:
        nonlocal smallest
        try:
            smaller = run_trial(scheduler, case, SECONDS_PER_CANDIDATE)
        except (ApiError, TimeoutError):  # the cut made an object invalid, or the pod is no longer tried
            return False
        for candidate in smaller.disagreements:
            if candidate.pod == comparison.pod and _symptom_of(candidate) == _symptom_of(comparison):
                smallest = (smaller, candidate)
                return True
        return False

    if seconds > 0:
        shrink(trial.case, comparison.pod, still_disagrees, seconds)
    return smallest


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
    if len(case.objects) <= MAX_OBJECTS_SHOWN:
        shown = [manifest for manifest in case.objects if name_of(manifest) != PLACEHOLDER]
        if case.scheduler_config:
            shown.append(case.scheduler_config)
        lines += [f"    {textwrap.shorten(json.dumps(manifest), MAX_CHARACTERS_SHOWN)}" for manifest in shown]
    description = "\n".join(lines) + "\n"
    (folder / "disagreement.txt").write_text(description)
    return description
