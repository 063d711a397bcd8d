"""Chooses the fix to apply, and decides whether it needs `--force`."""

from collections.abc import Iterator, Sequence

from unpend.errors import InputError
from unpend.fixes.proposal import Proposal
from unpend.text.english import format_list


def choose_fix(proposals: Sequence[Sequence[Proposal]], pick: str | None) -> Proposal | None:
    """Returns the fix whose id is `pick`, or else the best one, or None if the workload has no fix.

    `proposals` has a list for each stuck workload. It is an error if there are several. A suggestion is taken only by
    its id.
    """
    if len(proposals) > 1:
        example = _format_example_workload(proposals)
        raise InputError(f"--apply acts on one workload, and {len(proposals)} are stuck; name one{example}")
    if pick is None:
        return next((proposal for proposal in proposals[0] if not proposal.is_suggestion), None)
    for proposal in proposals[0]:
        if proposal.fix.id == pick:
            return proposal
    raise InputError(f"no fix has the id {pick!r} now, so nothing was changed; the cluster may have changed since")


def _format_example_workload(proposals: Sequence[Sequence[Proposal]]) -> str:
    for workload_proposals in proposals:
        if workload_proposals:
            workload = workload_proposals[0].subject
            return f", such as {workload.kind.lower()}/{workload.name} -n {workload.namespace}"
    return ""


def require_force_if_risky(proposal: Proposal, *, force: bool) -> None:
    if force:
        return
    if reasons := list(_list_reasons_for_force(proposal)):
        raise InputError(f"fix {proposal.fix.id} needs --force: {format_list(reasons)}")


def _list_reasons_for_force(proposal: Proposal) -> Iterator[str]:
    if proposal.fix.risk == "high":
        yield "its risk is high"
    targets = [change.object for change in proposal.fix.changes if change.action != "assume"]
    own_namespace = proposal.subject.namespace
    in_other_namespaces = [str(target) for target in targets if target.namespace and target.namespace != own_namespace]
    if in_other_namespaces:
        yield f"it reaches into another namespace ({format_list(in_other_namespaces, 3)})"
    if proposal.reconciler and not proposal.edits:
        yield f"{proposal.reconciler} would undo it, or fail on it"
