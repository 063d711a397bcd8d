"""The elements that show a fix."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from unpend.report.pages.elements import Badge, CodeBlock, FixDetails, FixList, FixTitle, Paragraph, Tone
from unpend.text.shell import chain_commands
from unpend.view import Origin

if TYPE_CHECKING:
    from unpend.fixes.proposal import Proposal

_RISK_TONES: dict[str, Tone] = {"low": "good", "medium": "doubtful", "high": "bad"}


def build_best_fix_title(proposals: "Sequence[Proposal]") -> FixTitle | None:
    return _build_title(proposals[0]) if proposals else None


def build_fix_list(
    proposals: "Sequence[Proposal]", *, is_choice: bool = False, next_step: Paragraph | None = None
) -> FixList:
    details = [_build_details(proposal, is_first=not position) for position, proposal in enumerate(proposals)]
    heading = "Fix" if len(proposals) == 1 else "Fixes, best first"
    if proposals[-1].is_suggestion:
        heading = "What to try"
    return FixList(details, is_choice, next_step, heading=heading)


def _build_details(proposal: "Proposal", *, is_first: bool) -> FixDetails:
    fix = proposal.fix
    title = _build_title(proposal, is_first=is_first)
    notes = [*(f"Needs {requirement}." for requirement in fix.requires), *fix.side_effects]
    return FixDetails(title, f"{fix.checked}.", notes, proposal.lead_in, _list_instructions(proposal))


def format_fix_command(proposal: "Proposal", origin: Origin) -> str:
    """Returns the command that lists all fixes for the same workload."""
    subject = proposal.subject
    return str(
        origin.build_unpend_command("fix", f"{subject.kind.lower()}/{subject.name}", namespace=subject.namespace)
    )


def _build_title(proposal: "Proposal", *, is_first: bool = True) -> FixTitle:
    opening = "Fix"
    if proposal.is_suggestion:
        opening = "Try" if is_first else "Or try"
    return FixTitle(proposal.id, proposal.title, Badge(f"{proposal.risk} risk", _RISK_TONES[proposal.risk]), opening)


def _list_instructions(proposal: "Proposal") -> list[CodeBlock]:
    delivery = proposal.fix.delivery
    blocks = []
    if delivery.diff:
        blocks.append(CodeBlock(delivery.diff, "diff"))
    elif delivery.values:
        from unpend.report.encoding import encode_yaml

        blocks.append(CodeBlock(encode_yaml(delivery.values).decode(), "yaml"))
    if delivery.commands:
        blocks.append(CodeBlock(chain_commands(delivery.commands)))
    blocks += [CodeBlock(text, "text", heading) for heading, text in proposal.extra_blocks]
    return blocks
