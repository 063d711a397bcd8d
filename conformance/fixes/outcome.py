"""Applies one fix to a stuck cluster, and says what is wrong afterwards."""

from conformance.builders.workloads import make_job_of
from conformance.control_plane.api import ApiError
from conformance.control_plane.state import Key, State, identify_target
from conformance.control_plane.testbed import Testbed
from conformance.fixes.applier import apply_change
from conformance.fixes.forbidden import understated_placements
from conformance.fixes.json_patch import PatchError

_STALL_SECONDS = 2.5
_LAST_CHANCES = 3


def try_fix(testbed: Testbed, before: State, fix: dict, workloads: set[Key]) -> list[str]:
    """Nothing, if `workloads` come fully up and everything else keeps what it had."""
    for number, change in enumerate(fix["changes"], 1):
        try:
            apply_change(testbed.api, change)
        except (ApiError, PatchError, TimeoutError) as error:
            return [f"change {number} ({change['action']} {identify_target(change)}) failed: {error}"]
    changed = {identify_target(change) for change in fix["changes"]}
    # A healthy workload that the fix edits must get through its rollout too.
    whole = workloads | {key for key in before.workloads if key in changed and not before.describe_shortfall(key)}
    after, faults = _await_recovery(testbed, before, whole)
    for cron_job in [key for key in workloads if key.kind == "CronJob"]:
        # The next run shows whether the template was fixed. With others waiting, they might take its room.
        if not faults and (not after.jobs(cron_job) or (cron_job in changed and not after.stuck_workloads)):
            _start_next_run(testbed, after, cron_job)
            after, faults = _await_recovery(testbed, before, whole)
    return faults or list(understated_placements(fix, before, after, workloads))


def _start_next_run(testbed: Testbed, state: State, cron_job: Key) -> None:
    for job in state.jobs(cron_job):
        subject = {"apiVersion": "batch/v1", "kind": "Job"} | job["metadata"]
        apply_change(testbed.api, {"action": "delete", "object": subject})
    testbed.settle()
    testbed.api.create(make_job_of(state.objects[cron_job], number=2))


def _await_recovery(testbed: Testbed, before: State, whole: set[Key]) -> tuple[State, list[str]]:
    def recovered(state: State) -> bool:
        return state.is_at_rest and not _faults(before, state, whole)

    # A stall counts against the fix only if it outlasts every back-off, and the programs show that they are not slow.
    for nudge in (None, testbed.probe, testbed.restart, *[testbed.probe] * _LAST_CHANCES):
        if nudge:
            nudge()
        try:
            if state := testbed.wait_until(recovered, stall_seconds=_STALL_SECONDS):
                return state, []
        except TimeoutError as error:
            return testbed.state(), [str(error)]
    state = testbed.state()
    return state, _faults(before, state, whole) or ["the cluster did not come to rest"]


def _faults(before: State, now: State, whole: set[Key]) -> list[str]:
    faults = []
    for workload in before.workloads:
        if workload not in now.objects:
            faults.append(f"{workload} is gone")
        elif workload in whole and (shortfall := now.describe_shortfall(workload)):
            faults.append(shortfall)
        elif workload.kind != "CronJob" and len(now.running_pods(workload)) < (owed := _owed(before, now, workload)):
            faults.append(
                f"{workload} had {owed} running and has {len(now.running_pods(workload))}: {now.describe_shortfall(workload)}"
            )
        elif workload in whole and before.describe_shortfall(workload) and _is_given_up(before, now, workload):
            faults.append(f"{workload} no longer asks for the pods that were stuck")
    return faults


def _owed(before: State, now: State, workload: Key) -> int:
    scalable = workload.kind == "Deployment"
    return min(len(before.running_pods(workload)), (now if scalable else before).count_desired(workload))


def _is_given_up(before: State, now: State, workload: Key) -> bool:
    if workload.kind == "DaemonSet":
        return now.count_desired(workload) < before.count_desired(workload)
    return workload.kind != "CronJob" and now.count_desired(workload) == 0
