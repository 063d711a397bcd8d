"""The figures of a run, and an account of each failure."""

from collections import Counter
from collections.abc import Iterator

from conformance.fixes.trial import Trial

_ALL = "all"


def failures(trial: Trial) -> Iterator[str]:
    if trial.error:
        yield f"FAILED: {trial.error}\n  dump: {trial.dump}"
    for attempt in trial.attempts:
        if attempt.faults:
            heading = f"FAILED: {attempt.fix['title']} (fix {attempt.fix['id']})"
            yield "\n  ".join([heading, *attempt.faults, f"dump: {trial.dump}"])


def unfixed(trial: Trial) -> Iterator[str]:
    for stuck in trial.stuck:
        if not trial.has_working_fix(stuck.workload):
            yield f"No fix ({', '.join(stuck.causes)}): {stuck.shortfall}\n  dump: {trial.dump}"


def passed(trials: list[Trial]) -> int:
    return sum(attempt.applied and not attempt.faults for trial in trials for attempt in trial.attempts)


def figures(trials: list[Trial]) -> Iterator[str]:
    stuck = [each for trial in trials for each in trial.stuck]
    yield (
        f"{len(trials)} clusters, of which {sum(bool(trial.stuck) for trial in trials)} got stuck: "
        f"{len(stuck)} workloads, {sum(each.pods for each in stuck)} stuck pods"
    )
    yield ""
    yield from _shares(trials)
    yield ""
    yield from _changes(trials)
    left_out = sum(not attempt.applied for trial in trials for attempt in trial.attempts)
    yield f"\n{left_out} fixes need something that is not here, such as Kyverno, and were not applied."
    slow = [(trial, each.fix) for trial in trials for each in trial.attempts if each.slow and not each.faults]
    yield f"{len(slow)} fixes passed only after a restart of the controllers and the scheduler cut back-offs short."
    for trial, fix in slow:
        yield f"  {fix['title']} (fix {fix['id']}, {trial.dump})"


def _shares(trials: list[Trial]) -> Iterator[str]:
    pods, fixed = Counter(), Counter()
    for trial in trials:
        for stuck in trial.stuck:
            for cause in (*stuck.causes, _ALL):
                pods[cause] += stuck.pods
                fixed[cause] += stuck.pods * trial.has_working_fix(stuck.workload)
    yield f"{'CAUSE (a pod may have several)':<44}{'STUCK PODS':>11}{'WITH A WORKING FIX':>20}"
    for cause in sorted(pods, key=lambda name: (name == _ALL, name)):
        yield f"{cause:<44}{pods[cause]:>11}{fixed[cause]:>14}{fixed[cause] / pods[cause]:>6.0%}"


def _changes(trials: list[Trial]) -> Iterator[str]:
    applied, failed = Counter(), Counter()
    for attempt in (attempt for trial in trials for attempt in trial.attempts if attempt.applied):
        for kind in {f"{change['action']} {change['object']['kind']}" for change in attempt.fix["changes"]} | {_ALL}:
            applied[kind] += 1
            failed[kind] += bool(attempt.faults)
    yield f"{'CHANGE (a fix may have several)':<41}{'FIXES APPLIED':>14}{'FAILED':>20}"
    for kind in sorted(applied, key=lambda name: (name == _ALL, name)):
        yield f"{kind:<41}{applied[kind]:>14}{failed[kind]:>20}"
