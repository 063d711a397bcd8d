"""Applies a fix to the cluster: show, rehearse, ask, write, watch."""

from collections.abc import Iterator
from contextlib import contextmanager

from unpend.applying import console, diff, placement
from unpend.applying.run import Run
from unpend.applying.sameness import ChangedError
from unpend.applying.steps import STEPS, Step
from unpend.diagnosis.setting import Setting
from unpend.errors import ClusterError
from unpend.fixes.proposals import Proposal
from unpend.model.changes import reference
from unpend.model.patches import value_at
from unpend.sources.api import Api, StatusError
from unpend.sources.kubeconfig import Access


def apply(proposal: Proposal, setting: Setting, api: Api, access: Access, *, yes: bool) -> int:
    run, changes = Run(setting, api, access), proposal.fix.changes
    with run.journal.accounting():
        steps = [STEPS[change.action](run, change) for change in changes if change.action != "assume"]
        assumed = [f"left to you: {change.object}" for change in changes if change.action == "assume"]
        console.introduce(proposal.fix, [*(line for step in steps for line in _shown(step)), *assumed])
        if not steps:
            console.say("Nothing was changed: only someone else can make this fix.")
            return 1
        for step in steps:
            with _explaining(step, "in a dry run, the server"):
                step.rehearse()
        console.say("The server accepts it in a dry run.")
        if not console.agreed(f"Apply it to {f'context {api.context}' if api.context else api.address}?", yes=yes):
            return 1
        _check_job_still_waits(proposal, run)
        for step in steps:
            with _explaining(step, "the server"):
                step.perform()
        return 0 if placement.wait(proposal, setting.cluster, run.real, run.timeout) else 1


def _shown(step: Step) -> list[str]:
    return [f"{step.change.action} {step.target}", *(f"  {line}" for line in step.diff)]


@contextmanager
def _explaining(step: Step, who: str) -> Iterator[None]:
    try:
        yield
    except StatusError as error:
        said = diff.without_secrets(error.said, [*step.run.known.values(), *step.run.planned.values()])
        raise ClusterError(f"{who} refused to {step.change.action} {step.target} ({error.status}): {said}") from None


def _check_job_still_waits(proposal: Proposal, run: Run) -> None:
    """A Job looks no different once its pod has started, and recreating it would kill that work."""
    jobs = {one.object.name: one.object for one in run.changes if (one.action, one.object.kind) == ("recreate", "Job")}
    for pod in proposal.waiting:
        job = jobs.get(pod.controller.name) if pod.controller and pod.metadata.uid and not pod.spec.node_name else None
        if job and value_at(run.real.fetch(reference(pod)), ("spec", "nodeName")):
            raise ChangedError(job, "had a pod placed")
