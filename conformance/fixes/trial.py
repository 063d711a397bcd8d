"""One cluster: gets it stuck, asks unpend, and tries every fix that it lists."""

import json
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from conformance.control_plane.processes import TIMEOUT_SECONDS
from conformance.control_plane.state import Key, State
from conformance.control_plane.testbed import Testbed
from conformance.fixes.applier import can_apply
from conformance.fixes.forbidden import forbidden_changes
from conformance.fixes.generator.scenario import Scenario
from conformance.fixes.outcome import try_fix
from conformance.fixes.staging import DriftError, Predicament, capture, play, return_to

FOLDER = Path("build/conformance/fixes")
BYSTANDER = "crowded out by the others"
_ATTEMPTS = 3
_CONFIRM_SECONDS = 3


class UnpendError(Exception):
    pass


@dataclass(frozen=True)
class Attempt:
    fix: dict
    workloads: set[Key]
    applied: bool
    faults: list[str]
    # Whether it stalled until the controllers and the scheduler had retried everything.
    slow: bool = False


@dataclass(frozen=True)
class Stuck:
    workload: Key
    causes: list[str]
    # A workload whose pods are refused counts as one.
    pods: int
    shortfall: str


@dataclass
class Trial:
    dump: Path
    stuck: list[Stuck]
    attempts: list[Attempt] = field(default_factory=list)
    error: str | None = None

    def has_working_fix(self, workload: Key) -> bool:
        return any(workload in each.workloads and each.applied and not each.faults for each in self.attempts)


def run_trial(testbed: Testbed, scenario: Scenario) -> Trial:
    play(testbed, scenario)
    for _ in range(_ATTEMPTS - 1):
        try:
            return _try_every_fix(testbed, scenario)
        except DriftError:
            continue  # unpend was shown a state that was still changing
    return _try_every_fix(testbed, scenario)


def judge_fix(testbed: Testbed, predicament: Predicament, fix: dict, workloads: set[Key]) -> Attempt:
    """The testbed must be in the predicament."""
    faults = list(forbidden_changes(fix, predicament.state))
    if not workloads <= set(predicament.state.workloads):
        return Attempt(fix, workloads, applied=False, faults=["it is listed for a workload that does not exist"])
    restarts = testbed.restarts
    if applied := can_apply(fix):
        faults += try_fix(testbed, predicament.state, fix, workloads)
    return Attempt(fix, workloads, applied, faults, slow=testbed.restarts > restarts)


def _try_every_fix(testbed: Testbed, scenario: Scenario) -> Trial:
    predicament = capture(testbed)
    state = predicament.state
    stuck = [
        Stuck(
            key, scenario.causes.get(key, [BYSTANDER]), len(state.waiting_pods(key)) or 1, state.describe_shortfall(key)
        )
        for key in state.stuck_workloads
    ]
    trial = Trial(FOLDER / f"{scenario.name}.json", stuck)
    if not stuck:
        return trial
    FOLDER.mkdir(parents=True, exist_ok=True)
    trial.dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": list(state.objects.values())}))
    try:
        fixes, workloads = _listed_fixes(trial.dump, state)
    except UnpendError as error:
        trial.error = str(error)
        return trial
    for number, fix in enumerate(fixes.values()):
        if number:
            return_to(testbed, predicament)
        trial.attempts.append(judge_fix(testbed, predicament, fix, workloads[fix["id"]]))
    if any(attempt.faults for attempt in trial.attempts):
        return_to(testbed, predicament, still_seconds=_CONFIRM_SECONDS)  # or the dump was to blame
    return trial


def _listed_fixes(dump: Path, state: State) -> tuple[dict[str, dict], dict[str, set[Key]]]:
    """By id: each fix, and the workloads for which it is listed."""
    command = [sys.executable, "-m", "unpend", "fix", "--from", dump, "-o", "json"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    except subprocess.TimeoutExpired as error:
        raise UnpendError(f"unpend gave no answer in {TIMEOUT_SECONDS} s") from error
    try:
        entries = json.loads(result.stdout)["pods"]
    except ValueError as error:
        raise UnpendError(f"unpend exited with status {result.returncode}: {result.stderr[-600:]}") from error
    dump.with_suffix(".answer.json").write_text(result.stdout)
    fixes, workloads = {}, defaultdict(set)
    for entry in entries:
        for fix in entry["fixes"]:
            fixes[fix["id"]] = fix
            workloads[fix["id"]].add(_workload_of(entry, state))
    return fixes, workloads


def _workload_of(entry: dict, state: State) -> Key:
    pod = Key("Pod", entry["namespace"], entry["name"])
    if pod in state.objects:
        return state.workload_of(state.objects[pod])
    owner = Key(entry["owner"]["kind"], entry["namespace"], entry["owner"]["name"]) if entry["owner"] else pod
    return state.workload_of(state.objects[owner]) if owner in state.objects else owner
