"""Applies a fix to the cluster: shows it, tries it in a dry run, asks, writes, and waits for the pods."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from unpend.applying import console, object_diff, placement_watch
from unpend.applying.apply_context import ApplyContext
from unpend.applying.change_detection import ObjectChangedError
from unpend.applying.object_client import ObjectClient
from unpend.applying.steps.creating import CreateStep
from unpend.applying.steps.deleting import DeleteStep, RecreateStep
from unpend.applying.steps.evicting import EvictStep
from unpend.applying.steps.patching import PatchStep, RestartStep
from unpend.applying.steps.step import ApplyStep
from unpend.errors import ClusterError
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, reference_to
from unpend.model.patches import value_at
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.view import ClusterView

# An `assume` has no step: it stands for what someone else must do, such as adding a node.
_STEP_BY_ACTION: dict[str, type[ApplyStep]] = {
    "patch": PatchStep,
    "restart": RestartStep,
    "create": CreateStep,
    "delete": DeleteStep,
    "recreate": RecreateStep,
    "evict": EvictStep,
}


def apply_to_cluster(proposal: Proposal, view: ClusterView, api: ApiClient, *, yes: bool) -> int:
    """Returns the exit code. Nothing is written until every step has passed its dry run and the user has agreed."""
    context = ApplyContext(view, api)
    with context.journal.report_on_exit():
        steps = _plan_steps(context, proposal.fix.changes)
        console.print_fix_preview(proposal.fix, _describe_changes(steps, proposal.fix.changes))
        if not steps:
            console.print_lines("Nothing was changed: only someone else can make this fix.")
            return 1

        for step in steps:
            with _explain_refusal(step, "in a dry run, the server"):
                step.dry_run()
        console.print_lines("The server accepts it in a dry run.")

        cluster_name = f"context {api.context}" if api.context else api.address
        if not console.ask_to_confirm(f"Apply it to {cluster_name}?", yes=yes):
            return 1

        _require_jobs_still_waiting(proposal, context.client)
        for step in steps:
            with _explain_refusal(step, "the server"):
                step.perform()
        all_placed = placement_watch.wait_for_placement(proposal, view.cluster, context.client, context.timeout)
        return 0 if all_placed else 1


def _plan_steps(context: ApplyContext, changes: Sequence[Change]) -> list[ApplyStep]:
    steps: list[ApplyStep] = []
    for change in changes:
        if change.action == "assume":
            continue
        earlier_changes = [earlier_step.change for earlier_step in steps]
        step = _STEP_BY_ACTION[change.action](context, change, earlier_changes)
        step.plan()
        steps.append(step)
    return steps


def _describe_changes(steps: Sequence[ApplyStep], changes: Sequence[Change]) -> Iterator[str]:
    for step in steps:
        yield f"{step.change.action} {step.target}"
        for line in step.diff:
            yield f"  {line}"
    for change in changes:
        if change.action == "assume":
            yield f"left to you: {change.object}"


@contextmanager
def _explain_refusal(step: ApplyStep, who: str) -> Iterator[None]:
    """Turns the server's refusal into an error that names the step, and quotes no secret."""
    try:
        yield
    except ApiStatusError as error:
        documents = [*step.context.last_seen.values(), *step.context.planned_objects.values()]
        message = object_diff.hide_quoted_secrets(error.server_message, documents)
        raise ClusterError(f"{who} refused to {step.change.action} {step.target} ({error.status}): {message}") from None


def _require_jobs_still_waiting(proposal: Proposal, client: ObjectClient) -> None:
    """Stops the fix if it would recreate a Job whose pod has got a node meanwhile, as that would end the pod's work.

    The Job itself looks no different once its pod has started, so the step cannot tell.
    """
    recreated = (change.object for change in proposal.fix.changes if change.action == "recreate")
    jobs_by_name = {target.name: target for target in recreated if target.kind == "Job"}
    for pod in proposal.unscheduled_pods:
        # A pod without a uid exists only in the simulation.
        if not pod.controller or not pod.metadata.uid or pod.spec.node_name:
            continue
        job = jobs_by_name.get(pod.controller.name)
        if job and value_at(client.fetch(reference_to(pod)), ("spec", "nodeName")):
            raise ObjectChangedError(job, "had a pod placed")
