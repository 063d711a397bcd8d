"""Fixes, for a person."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from unpend.model.fixes import Fix
from unpend.report.encoding import to_yaml
from unpend.report.legacy.shown import Shown as Finding
from unpend.report.legacy.why import WhyResult
from unpend.report.terminal import escape_unprintable, split_escaped_lines, style_dim, wrap_text
from unpend.view import ClusterView

if TYPE_CHECKING:
    from unpend.fixes.proposal import Proposal

_LONGEST_IN_WHY = 400
_COLOURS = {"low": "green", "medium": "yellow", "high": "red"}


def format_fix_title(fix: Fix, width: int, indent: str, number: str = "") -> list[str]:
    lines = wrap_text(f"Fix{number} ({fix.risk} risk): {fix.title}.", width, indent, indent + "  ")
    return [click.style(line, fg=_COLOURS[fix.risk], bold=True) for line in lines]


def format_fixes(report: WhyResult, found: Finding, width: int) -> Iterator[list[str]]:
    proposals, thorough = report.proposals.get(found, []), report.view.thorough
    brief = bool(proposals) and not thorough and sum(map(len, proposals[0].fix.delivery.commands)) > _LONGEST_IN_WHY
    for proposal in proposals if thorough else proposals[:1]:
        yield format_proposal(proposal, width, f" {proposal.fix.id}" if thorough else "", brief=brief)
    if proposals and thorough and report.supports_apply:
        yield style_dim(wrap_text("To make one of these changes, add: --pick ID --apply", width, "  "))
    elif proposals:
        yield style_dim(
            [
                "  To apply a fix:"
                if thorough
                else "  For its commands, and all options:"
                if brief
                else "  For all options:",
                "    " + escape_unprintable(build_fix_command(proposals[0], report.view, report.source_flags)),
            ]
        )


def build_fix_command(proposal: "Proposal", view: ClusterView, source_flags: list[str]) -> str:
    subject, where = proposal.subject, ["--context", view.origin.context] if view.origin.context else []
    target = [f"{subject.kind.lower()}/{subject.name}", "-n", subject.namespace]
    return shlex.join(["unpend", "fix", *target, *where, *source_flags])


def list_fix_notes(fix: Fix) -> list[str]:
    return [*(f"Needs {needed}." for needed in fix.requires), *fix.side_effects]


def format_proposal(proposal: "Proposal", width: int, number: str, *, brief: bool) -> list[str]:
    fix = proposal.fix
    lines = format_fix_title(fix, width, "  ", number) + wrap_text(f"Checked: {fix.checked}.", width, "    ")
    lines += [line for note in list_fix_notes(fix) for line in wrap_text(f"- {note}", width, "    ", "      ")]
    return lines if brief else lines + _how(proposal, width)


def _how(proposal: "Proposal", width: int) -> list[str]:
    delivery = proposal.fix.delivery
    lines = wrap_text(proposal.lead_in, width, "    ")
    if delivery.diff or delivery.values:
        lines += _verbatim(delivery.diff or to_yaml(delivery.values).decode())
    lines += [line for command in delivery.commands for line in _verbatim(command)]
    for heading, text in proposal.extra_blocks:
        lines += wrap_text(heading, width, "    ") + _verbatim(text)
    return lines


def _verbatim(text: str) -> list[str]:
    """Never wrapped, so that it can be pasted."""
    return ["      " + line for line in split_escaped_lines(text)]
