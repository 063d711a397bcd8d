"""Words the figures of a run, and each failure."""

from collections import Counter
from collections.abc import Iterator

from conformance.fixes.trial import Trial

_ALL = "all"


def describe_failures(trial: Trial) -> Iterator[str]:
    if trial.error:
        yield f"FAILED: {trial.error}\n  dump: {trial.dump}"
    for attempt in trial.attempts:
        if attempt.failures:
            heading = f"FAILED: {attempt.fix['title']} (fix {attempt.fix['id']})"
            yield "\n  ".join([heading, *attempt.failures, f"dump: {trial.dump}"])


def describe_unfixed(trial: Trial) -> Iterator[str]:
    for stuck in trial.stuck:
        if not trial.has_working_fix(stuck.workload):
            yield f"No fix ({', '.join(stuck.causes)}): {stuck.shortfall}\n  dump: {trial.dump}"


def count_passed(trials: list[Trial]) -> int:
    return sum(attempt.applied and not attempt.failures for trial in trials for attempt in trial.attempts)


def format_figures(trials: list[Trial]) -> Iterator[str]:
    workloads = [workload for trial in trials for workload in trial.stuck]
    yield (
        f"{len(trials)} clusters, of which {sum(bool(trial.stuck) for trial in trials)} got stuck: "
        f"{len(workloads)} workloads, {sum(workload.pod_count for workload in workloads)} stuck pods"
    )
    yield ""
    yield from _format_causes(trials)
    yield ""
    yield from _format_changes(trials)
    left_out = sum(not attempt.applied for trial in trials for attempt in trial.attempts)
    yield f"\n{left_out} fixes need something that is not here, such as Kyverno, and were not applied."
    slow = []
    for trial in trials:
        slow += [(trial, attempt.fix) for attempt in trial.attempts if attempt.slow and not attempt.failures]
    yield f"{len(slow)} fixes passed only after a restart of the controllers and the scheduler cut back-offs short."
    for trial, fix in slow:
        yield f"  {fix['title']} (fix {fix['id']}, {trial.dump})"


def _format_causes(trials: list[Trial]) -> Iterator[str]:
    pods = Counter()
    fixed = Counter()
    for trial in trials:
        for stuck in trial.stuck:
            for cause in (*stuck.causes, _ALL):
                pods[cause] += stuck.pod_count
                if trial.has_working_fix(stuck.workload):
                    fixed[cause] += stuck.pod_count
    yield f"{'CAUSE (a pod may have several)':<44}{'STUCK PODS':>11}{'WITH A WORKING FIX':>20}"
    for cause in sorted(pods, key=lambda name: (name == _ALL, name)):
        yield f"{cause:<44}{pods[cause]:>11}{fixed[cause]:>14}{fixed[cause] / pods[cause]:>6.0%}"


def _format_changes(trials: list[Trial]) -> Iterator[str]:
    applied = Counter()
    failed = Counter()
    attempts = [attempt for trial in trials for attempt in trial.attempts if attempt.applied]
    for attempt in attempts:
        kinds = {f"{change['action']} {change['object']['kind']}" for change in attempt.fix["changes"]} | {_ALL}
        applied.update(kinds)
        if attempt.failures:
            failed.update(kinds)
    yield f"{'CHANGE (a fix may have several)':<41}{'FIXES APPLIED':>14}{'FAILED':>20}"
    for kind in sorted(applied, key=lambda name: (name == _ALL, name)):
        yield f"{kind:<41}{applied[kind]:>14}{failed[kind]:>20}"
