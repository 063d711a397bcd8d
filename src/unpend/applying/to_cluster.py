"""Applies a fix to the cluster: show, rehearse, ask, write, watch."""

from collections.abc import Iterator
from contextlib import contextmanager

from unpend.applying import console, object_diff, placement_watch
from unpend.applying.apply_context import ApplyContext
from unpend.applying.apply_steps import STEP_BY_ACTION, ApplyStep
from unpend.applying.change_detection import ObjectChangedError
from unpend.errors import ClusterError
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import reference_to
from unpend.model.patches import value_at
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.view import ClusterView


def apply_to_cluster(
    proposal: Proposal, view: ClusterView, api: ApiClient, access: ConnectionFlags, *, yes: bool
) -> int:
    run, changes = ApplyContext(view, api, access), proposal.fix.changes
    with run.journal.report_on_exit():
        steps = [STEP_BY_ACTION[change.action](run, change) for change in changes if change.action != "assume"]
        assumed = [f"left to you: {change.object}" for change in changes if change.action == "assume"]
        console.print_fix_preview(proposal.fix, [*(line for step in steps for line in _shown(step)), *assumed])
        if not steps:
            console.print_lines("Nothing was changed: only someone else can make this fix.")
            return 1
        for step in steps:
            with _explaining(step, "in a dry run, the server"):
                step.dry_run()
        console.print_lines("The server accepts it in a dry run.")
        if not console.ask_to_confirm(
            f"Apply it to {f'context {api.context}' if api.context else api.address}?", yes=yes
        ):
            return 1
        _check_job_still_waits(proposal, run)
        for step in steps:
            with _explaining(step, "the server"):
                step.perform()
        return 0 if placement_watch.wait_for_placement(proposal, view.cluster, run.client, run.timeout) else 1


def _shown(step: ApplyStep) -> list[str]:
    return [f"{step.change.action} {step.target}", *(f"  {line}" for line in step.diff)]


@contextmanager
def _explaining(step: ApplyStep, who: str) -> Iterator[None]:
    try:
        yield
    except ApiStatusError as error:
        said = object_diff.hide_quoted_secrets(
            error.server_message, [*step.context.last_seen.values(), *step.context.planned.values()]
        )
        raise ClusterError(f"{who} refused to {step.change.action} {step.target} ({error.status}): {said}") from None


def _check_job_still_waits(proposal: Proposal, run: ApplyContext) -> None:
    """A Job looks no different once its pod has started, and recreating it would kill that work."""
    jobs = {one.object.name: one.object for one in run.changes if (one.action, one.object.kind) == ("recreate", "Job")}
    for pod in proposal.unscheduled_pods:
        job = jobs.get(pod.controller.name) if pod.controller and pod.metadata.uid and not pod.spec.node_name else None
        if job and value_at(run.client.fetch(reference_to(pod)), ("spec", "nodeName")):
            raise ObjectChangedError(job, "had a pod placed")
