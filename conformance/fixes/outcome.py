"""Applies one fix to a stuck cluster, and says what is wrong afterwards."""

from conformance.builders.workloads import make_job_of
from conformance.control_plane.api import ApiError
from conformance.control_plane.state import Key, State, identify_target
from conformance.control_plane.testbed import Testbed
from conformance.fixes.applier import apply_change, create_within_quota
from conformance.fixes.autoscaler import rescale_workloads
from conformance.fixes.forbidden import find_understated_risks
from conformance.fixes.json_patch import PatchError

_STALL_SECONDS = 2.5
_LAST_CHANCES = 3


def try_fix(testbed: Testbed, before: State, fix: dict, workloads: set[Key]) -> list[str]:
    """Returns the failures. There are none if `workloads` come fully up and everything else keeps what it had."""
    for number, change in enumerate(fix["changes"], 1):
        try:
            apply_change(testbed.api, change)
        except (ApiError, PatchError, TimeoutError) as error:
            return [f"change {number} ({change['action']} {identify_target(change)}) failed: {error}"]
    rescale_workloads(testbed.api, before)
    changed = {identify_target(change) for change in fix["changes"]}
    # A healthy workload that the fix edits must get through its rollout too.
    must_be_up = workloads | {key for key in before.workloads if key in changed and not before.describe_shortfall(key)}
    after, failures = _wait_for_recovery(testbed, before, must_be_up)
    for cron_job in [key for key in workloads if key.kind == "CronJob"]:
        # The next run shows whether the template was fixed. With others waiting, they might take its resources.
        can_test_template = cron_job in changed and not after.stuck_workloads
        if not failures and (can_test_template or not after.jobs(cron_job)):
            try:
                _start_next_run(testbed, after, cron_job)
            except ApiError as error:
                return [f"the next run of {cron_job} was refused: {error}"]
            after, failures = _wait_for_recovery(testbed, before, must_be_up)
    return failures or list(find_understated_risks(fix, before, after, workloads))


def _start_next_run(testbed: Testbed, state: State, cron_job: Key) -> None:
    for job in state.jobs(cron_job):
        target = {"apiVersion": "batch/v1", "kind": "Job"} | job["metadata"]
        apply_change(testbed.api, {"action": "delete", "object": target})
    testbed.settle()
    jobs = testbed.api.path("batch/v1", "Job", cron_job.namespace)
    create_within_quota(testbed.api, jobs, make_job_of(state.objects[cron_job], number=9))


def _wait_for_recovery(testbed: Testbed, before: State, must_be_up: set[Key]) -> tuple[State, list[str]]:
    def has_recovered(state: State) -> bool:
        return state.is_at_rest and not _list_failures(before, state, must_be_up)

    # A stall counts against the fix only if it outlasts every back-off, and the programs show that they are not slow.
    for retry in (None, testbed.probe, testbed.restart, *[testbed.probe] * _LAST_CHANCES):
        if retry:
            retry()
        try:
            if state := testbed.wait_until(has_recovered, stall_seconds=_STALL_SECONDS):
                return state, []
        except TimeoutError as error:
            return testbed.state(), [str(error)]
    state = testbed.state()
    return state, _list_failures(before, state, must_be_up) or ["the cluster did not come to rest"]


def _list_failures(before: State, after: State, must_be_up: set[Key]) -> list[str]:
    failures = (_check_workload(before, after, key, must_be_up=key in must_be_up) for key in before.workloads)
    return [failure for failure in failures if failure]


def _check_workload(before: State, after: State, workload: Key, *, must_be_up: bool) -> str | None:
    if workload not in after.objects:
        return f"{workload} is gone"
    shortfall = after.describe_shortfall(workload)
    if must_be_up and shortfall:
        return shortfall
    if workload.kind == "CronJob":
        return None
    running = len(after.running_pods(workload))
    expected = _count_pods_to_keep(before, after, workload)
    if running < expected:
        return f"{workload} had {expected} running and has {running}: {shortfall}"
    if must_be_up and before.describe_shortfall(workload) and _is_given_up(before, after, workload):
        return f"{workload} no longer asks for the pods that were stuck"
    return None


def _count_pods_to_keep(before: State, after: State, workload: Key) -> int:
    """A fix may scale down a Deployment, but no other kind."""
    state = after if workload.kind == "Deployment" else before
    return min(len(before.running_pods(workload)), state.count_desired(workload))


def _is_given_up(before: State, after: State, workload: Key) -> bool:
    if workload.kind == "DaemonSet":
        return after.count_desired(workload) < before.count_desired(workload)
    return after.count_desired(workload) == 0
