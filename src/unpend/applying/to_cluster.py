"""Applies a fix to the cluster: shows it, tries it in a dry run, asks, writes, and waits for the pods."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from unpend.applying import console, pod_security
from unpend.applying.apply_context import ApplyContext
from unpend.applying.change_detection import ObjectChangedError
from unpend.applying.object_client import ObjectClient
from unpend.applying.placement_watch import PlacementWatch
from unpend.applying.steps.creating import CreateStep
from unpend.applying.steps.deleting import DeleteStep, RecreateStep
from unpend.applying.steps.evicting import EvictStep
from unpend.applying.steps.patching import PatchStep, RestartStep
from unpend.applying.steps.step import ApplyStep
from unpend.errors import ClusterError
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.objects.pods import Pod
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


def apply_to_cluster(proposal: Proposal, view: ClusterView, api: ApiClient, *, yes: bool, is_for_one_job: bool) -> int:
    """Returns the exit code. Nothing is written until every step has passed its dry run and the user has agreed."""
    context = ApplyContext(view, api)
    steps: list[ApplyStep] = []
    with context.journal.report_on_exit(lambda: [line for step in steps for line in step.list_remaining_commands()]):
        steps += _plan_steps(context, proposal.changes)
        console.print_fix_preview(proposal, _describe_changes(steps, proposal.changes))
        if not steps:
            _print_manual_fix(proposal)
            return 1

        _dry_run(context, steps, reference_to(proposal.subject))
        console.print_lines("The server accepts it in a dry run.")

        cluster_name = f"context {api.context}" if api.context else api.address
        if not console.ask_to_confirm(f"Apply it to {cluster_name}?", yes=yes):
            return 1

        _require_jobs_still_waiting(proposal, view, context.client)
        for step in steps:
            with _explain_refusal(step, "the server"):
                step.perform()
        watch = PlacementWatch(proposal, view, context.client, is_for_one_job=is_for_one_job)
        return 0 if watch.wait(context.timeout) else 1


def _print_manual_fix(proposal: Proposal) -> None:
    console.print_lines("Nothing was changed: unpend cannot make this fix itself.", *filter(None, [proposal.lead_in]))
    for heading, text in proposal.extra_blocks:
        console.print_lines(heading)
        console.print_indented(text.splitlines())


def _dry_run(context: ApplyContext, steps: Sequence[ApplyStep], subject: Reference) -> None:
    """Has the server check each step, and then the pods that the changed workloads would make."""
    warnings_by_target = {}
    for step in steps:
        earlier_count = len(context.warnings)
        with _explain_refusal(step, "in a dry run, the server"):
            step.dry_run()
        if step.change.action not in ("delete", "evict"):
            warnings_by_target[step.target] = context.warnings[earlier_count:]
    # The fix may change the level itself, which no dry run shows.
    if any(target.kind == "Namespace" for target in warnings_by_target):
        return
    for target, warnings in warnings_by_target.items():
        template = pod_security.find_template(context.planned_objects[target])
        if template and (target == subject or template != pod_security.find_template(context.last_seen.get(target))):
            pod_security.require_acceptable_pods(context, target, warnings)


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
        message = step.context.hide_secrets(error.server_message)
        raise ClusterError(f"{who} refused to {step.change.action} {step.target} ({error.status}): {message}") from None


def _require_jobs_still_waiting(proposal: Proposal, view: ClusterView, client: ObjectClient) -> None:
    """Stops the fix if it would delete a Job whose pod has got a node meanwhile, as that would end the pod's work.

    The Job itself looks no different once its pod has started, so the step cannot tell.
    """
    deleted = (change.object for change in proposal.changes if change.action in ("recreate", "delete"))
    jobs_by_name = {target.name: target for target in deleted if target.kind == "Job"}
    if not jobs_by_name:
        return
    namespace = proposal.subject.namespace
    for pod in client.list_pods(namespace, {}):
        job = jobs_by_name.get(pod.controller.name) if pod.controller and pod.controller.kind == "Job" else None
        if not job or not pod.spec.node_name or pod.is_terminating or pod.status.phase == "Failed":
            continue
        earlier = view.cluster.get(Pod, pod.name, namespace)
        # A Job whose pods crash has new ones on nodes all the time.
        if (earlier and not earlier.spec.node_name) or (not earlier and proposal.unscheduled_pods):
            raise ObjectChangedError(job, "had a pod placed")
