"""Causes that lie in what a workload was before: a bad revision, a pod left from one, or a CronJob's old Jobs."""

import copy

from conformance.builders.workloads import Workload
from conformance.fixes.generator import node_causes, resource_causes
from conformance.fixes.generator.scenario import Draft


def ship_bad_revision(draft: Draft, workload: Workload) -> None:
    draft.remember_revision(workload)
    if draft.dice.chance(0.3):
        draft.add_older_revision(workload)
    if workload.kind == "DaemonSet" and draft.dice.chance(0.3):
        workload.spec_fields["updateStrategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    if draft.dice.chance(0.4):  # the rollback then comes without a patch, which would show the value
        workload.main_container["env"] = [{"name": "DB_PASSWORD", "value": "not-a-real-password"}]
    _make_mistake(draft, workload)


def leave_pod_behind(draft: Draft, workload: Workload) -> None:
    """Ships a mistake and takes it back. A StatefulSet that works in order waits for the bad pod for ever."""
    workload.spec_fields.pop("podManagementPolicy", None)
    if draft.earlier_revisions.pop(workload.name, None) or draft.dice.chance(0.5):
        draft.remember_revision(workload)
    _add_failed_revision(draft, workload)


def pile_up_jobs(draft: Draft, workload: Workload) -> None:
    draft.run_counts[workload.name] = draft.dice.randint(2, 4)
    if draft.dice.chance(0.4):
        _add_failed_revision(draft, workload)  # the CronJob has been mended since, but its Jobs have not
    else:
        _make_mistake(draft, workload)


def _add_failed_revision(draft: Draft, workload: Workload) -> None:
    failed = copy.deepcopy(workload)
    _make_mistake(draft, failed)
    draft.failed_revisions[workload.name] = failed.manifest()


def _make_mistake(draft: Draft, workload: Workload) -> None:
    mistakes = [resource_causes.outgrow_nodes, resource_causes.slip_unit]
    if workload.kind != "DaemonSet":  # which would only lose its pods
        mistakes += [node_causes.add_misspelt_selector, node_causes.add_unsatisfiable_selector]
    draft.dice.choice(mistakes)(draft, workload)
