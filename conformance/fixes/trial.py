"""Gets one cluster stuck, asks unpend, and tries every fix that it lists."""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from conformance.control_plane.processes import TIMEOUT_SECONDS, run_command
from conformance.control_plane.state import Key, State
from conformance.control_plane.testbed import Testbed
from conformance.fixes.applier import can_apply
from conformance.fixes.forbidden import find_forbidden_changes, find_misplaced_workloads
from conformance.fixes.generator.scenario import Scenario
from conformance.fixes.outcome import try_fix
from conformance.fixes.revisions import with_rollback_as_patch
from conformance.fixes.staging import DriftError, StuckCluster, build_cluster, capture_cluster, restore_cluster
from conformance.objects import make_list
from conformance.shell import UNPEND

FOLDER = Path("build/conformance/fixes")
NO_CAUSE_OF_ITS_OWN = "crowded out by the others"
_ATTEMPTS = 3
_CONFIRM_SECONDS = 3


class UnpendError(Exception):
    """unpend ended without a report."""


@dataclass(frozen=True)
class Attempt:
    """One fix, the workloads for which unpend lists it, and what went wrong with it."""

    fix: dict
    workloads: set[Key]
    applied: bool
    failures: list[str]
    # Whether it stalled until the controllers and the scheduler had retried everything.
    slow: bool = False
    # Those of the workloads that it has put on spot or GPU nodes, where they do not belong.
    misplaced: set[Key] = field(default_factory=set)


@dataclass(frozen=True)
class StuckWorkload:
    """A workload that is not fully up, with the causes that the generator gave it."""

    workload: Key
    causes: list[str]
    # A workload whose pods are refused counts as one.
    pod_count: int
    shortfall: str


@dataclass
class Trial:
    """All that came of one cluster. `error` is set if unpend itself failed."""

    dump: Path
    stuck: list[StuckWorkload]
    attempts: list[Attempt] = field(default_factory=list)
    error: str | None = None

    def has_working_fix(self, workload: Key) -> bool:
        attempts = [attempt for attempt in self.attempts if workload in attempt.workloads]
        return any(attempt.applied and not attempt.failures for attempt in attempts)


def run_trial(testbed: Testbed, scenario: Scenario) -> Trial:
    build_cluster(testbed, scenario)
    for _ in range(_ATTEMPTS - 1):
        try:
            return _try_every_fix(testbed, scenario)
        except DriftError:
            continue  # unpend was shown a state that was still changing
    return _try_every_fix(testbed, scenario)


def check_fix(testbed: Testbed, stuck_cluster: StuckCluster, fix: dict, workloads: set[Key]) -> Attempt:
    """Checks a fix against the rules, and tries it. The testbed must be in the state of `stuck_cluster`."""
    before = stuck_cluster.state
    if not workloads <= set(before.workloads):
        return Attempt(fix, workloads, applied=False, failures=["it is listed for a workload that does not exist"])
    try:
        fix = fix | {"changes": [with_rollback_as_patch(change, before) for change in fix["changes"]]}
    except KeyError as error:
        return Attempt(fix, workloads, applied=False, failures=[f"there is no revision {error} to go back to"])
    failures = list(find_forbidden_changes(fix, before))
    if not can_apply(fix):
        return Attempt(fix, workloads, applied=False, failures=failures)
    restarts = testbed.restarts
    failures += try_fix(testbed, before, fix, workloads)
    after = State([*testbed.state().objects.values(), *testbed.api.items("v1", "Node")])
    misplaced = find_misplaced_workloads(before, after, workloads)
    return Attempt(
        fix, workloads, applied=True, failures=failures, slow=testbed.restarts > restarts, misplaced=misplaced
    )


def check_order(attempts: list[Attempt]) -> None:
    """Fails a workload's first fix if that misplaces it, while a later one works without doing so or a high risk."""
    for workload in {workload for attempt in attempts for workload in attempt.misplaced}:
        first, *others = (attempt for attempt in attempts if workload in attempt.workloads)
        working = [attempt for attempt in others if attempt.applied and not attempt.failures]
        better = [attempt for attempt in working if workload not in attempt.misplaced and attempt.fix["risk"] != "high"]
        if workload in first.misplaced and better:
            first.failures.append(
                f"it puts {workload} on spot or GPU nodes, yet comes before: {better[0].fix['title']}"
            )


def _try_every_fix(testbed: Testbed, scenario: Scenario) -> Trial:
    stuck_cluster = capture_cluster(testbed)
    state = stuck_cluster.state
    stuck = [
        StuckWorkload(
            key,
            scenario.causes.get(key, [NO_CAUSE_OF_ITS_OWN]),
            len(state.waiting_pods(key)) or 1,
            state.describe_shortfall(key),
        )
        for key in state.stuck_workloads
    ]
    trial = Trial(FOLDER / f"{scenario.name}.json", stuck)
    if not stuck:
        return trial
    FOLDER.mkdir(parents=True, exist_ok=True)
    trial.dump.write_text(json.dumps(make_list(state.objects.values())))
    try:
        fixes, workloads = _ask_for_fixes(trial.dump, state)
    except UnpendError as error:
        trial.error = str(error)
        return trial
    for number, fix in enumerate(fixes.values()):
        if number:
            restore_cluster(testbed, stuck_cluster)
        trial.attempts.append(check_fix(testbed, stuck_cluster, fix, workloads[fix["id"]]))
    check_order(trial.attempts)
    if any(attempt.failures for attempt in trial.attempts):
        restore_cluster(testbed, stuck_cluster, still_seconds=_CONFIRM_SECONDS)  # or the dump was to blame
    return trial


def _ask_for_fixes(dump: Path, state: State) -> tuple[dict[str, dict], dict[str, set[Key]]]:
    """Returns by id each fix, and the workloads for which it is listed."""
    try:
        result = run_command(*UNPEND, "fix", "--from", dump, "-o", "json")
    except subprocess.TimeoutExpired as error:
        raise UnpendError(f"unpend gave no answer in {TIMEOUT_SECONDS} s") from error
    try:
        entries = json.loads(result.stdout)["pods"]
    except ValueError as error:
        raise UnpendError(f"unpend exited with status {result.returncode}: {result.stderr[-600:]}") from error
    dump.with_suffix(".answer.json").write_text(result.stdout)
    fixes = {}
    workloads = defaultdict(set)
    for entry in entries:
        for fix in entry["fixes"]:
            fixes[fix["id"]] = fix
            workloads[fix["id"]].add(_find_workload(entry, state))
    return fixes, workloads


def _find_workload(entry: dict, state: State) -> Key:
    pod = Key("Pod", entry["namespace"], entry["name"])
    if pod in state.objects:
        return state.workload_of(state.objects[pod])
    if not entry["owner"]:
        return pod
    owner = Key(entry["owner"]["kind"], entry["namespace"], entry["owner"]["name"])
    return state.workload_of(state.objects[owner]) if owner in state.objects else owner
