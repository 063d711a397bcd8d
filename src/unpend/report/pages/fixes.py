"""The elements that show a fix."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from unpend.report.pages.elements import Badge, CodeBlock, FixDetails, FixTitle, Tone
from unpend.view import Origin

if TYPE_CHECKING:
    from unpend.fixes.proposal import Proposal

_RISK_TONES: dict[str, Tone] = {"low": "good", "medium": "doubtful", "high": "bad"}


def build_best_fix_title(proposals: "Sequence[Proposal]") -> FixTitle | None:
    return _build_title(proposals[0]) if proposals else None


def build_fix_details(proposal: "Proposal") -> FixDetails:
    fix = proposal.fix
    notes = [*(f"Needs {requirement}." for requirement in fix.requires), *fix.side_effects]
    return FixDetails(_build_title(proposal), f"{fix.checked}.", notes, proposal.lead_in, _list_instructions(proposal))


def format_fix_command(proposal: "Proposal", origin: Origin) -> str:
    """Returns the command that lists all fixes for the same workload."""
    subject = proposal.subject
    return str(
        origin.build_unpend_command("fix", f"{subject.kind.lower()}/{subject.name}", namespace=subject.namespace)
    )


def _build_title(proposal: "Proposal") -> FixTitle:
    fix = proposal.fix
    return FixTitle(fix.id, fix.title, Badge(f"{fix.risk} risk", _RISK_TONES[fix.risk]))


def _list_instructions(proposal: "Proposal") -> list[CodeBlock]:
    delivery = proposal.fix.delivery
    blocks = []
    if delivery.diff:
        blocks.append(CodeBlock(delivery.diff, "diff"))
    elif delivery.values:
        from unpend.report.encoding import encode_yaml

        blocks.append(CodeBlock(encode_yaml(delivery.values).decode(), "yaml"))
    blocks += [CodeBlock(command) for command in delivery.commands]
    blocks += [CodeBlock(text, "text", heading) for heading, text in proposal.extra_blocks]
    return blocks
