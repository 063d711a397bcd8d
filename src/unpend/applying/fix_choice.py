"""Which fix is applied, and whether it needs `--force`."""

from collections.abc import Iterator, Sequence

from unpend.errors import InputError
from unpend.fixes.proposal import Proposal
from unpend.text.english import format_list


def choose_fix(proposals: Sequence[Sequence[Proposal]], pick: str | None) -> Proposal | None:
    if len(proposals) > 1:
        subjects = [fixes[0].subject for fixes in proposals if fixes]
        example = "".join(f", such as {one.kind.lower()}/{one.name} -n {one.namespace}" for one in subjects[:1])
        raise InputError(f"--apply acts on one workload, and {len(proposals)} are stuck; name one{example}")
    if pick is None:
        return next(iter(proposals[0]), None)
    for proposal in proposals[0]:
        if proposal.fix.id == pick:
            return proposal
    raise InputError(f"no fix has the id {pick!r} now, so nothing was changed; the cluster may have changed since")


def require_force_if_risky(proposal: Proposal, *, force: bool) -> None:
    if not force and (reasons := list(_reasons_to_hesitate(proposal))):
        raise InputError(f"fix {proposal.fix.id} needs --force: {format_list(reasons)}")


def _reasons_to_hesitate(proposal: Proposal) -> Iterator[str]:
    if proposal.fix.risk == "high":
        yield "its risk is high"
    touched = (change.object for change in proposal.fix.changes if change.action != "assume")
    if foreign := [str(one) for one in touched if one.namespace and one.namespace != proposal.subject.namespace]:
        yield f"it reaches into another namespace ({format_list(foreign, 3)})"
    if proposal.reconciler and not proposal.edits:
        yield f"{proposal.reconciler} would undo it"
