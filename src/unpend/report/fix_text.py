"""Fixes, for a person."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.model.changes import Fix
from unpend.report.contract import to_yaml
from unpend.report.reports import Report
from unpend.report.terminal import faint, plain, plain_lines, wrap

if TYPE_CHECKING:
    from unpend.fixes.proposals import Proposal

_LONGEST_IN_WHY = 400
_COLOURS = {"low": "green", "medium": "yellow", "high": "red"}


def fix_line(fix: Fix, width: int, indent: str, number: str = "") -> list[str]:
    lines = wrap(f"Fix{number} ({fix.risk} risk): {fix.title}.", width, indent, indent + "  ")
    return [click.style(line, fg=_COLOURS[fix.risk], bold=True) for line in lines]


def fix_blocks(report: Report, found: Finding, width: int) -> Iterator[list[str]]:
    proposals, thorough = report.proposals.get(found, []), report.setting.thorough
    brief = bool(proposals) and not thorough and sum(map(len, proposals[0].fix.delivery.commands)) > _LONGEST_IN_WHY
    for proposal in proposals if thorough else proposals[:1]:
        yield proposal_lines(proposal, width, f" {proposal.fix.id}" if thorough else "", brief=brief)
    if proposals and thorough and report.applies:
        yield faint(wrap("To make one of these changes, add: --pick ID --apply", width, "  "))
    elif proposals:
        yield faint(
            [
                "  To apply a fix:"
                if thorough
                else "  For its commands, and all options:"
                if brief
                else "  For all options:",
                "    " + plain(fix_command(proposals[0], report.setting, report.source_flags)),
            ]
        )


def fix_command(proposal: "Proposal", setting: Setting, source_flags: list[str]) -> str:
    subject, where = proposal.subject, ["--context", setting.context] if setting.context else []
    target = [f"{subject.kind.lower()}/{subject.name}", "-n", subject.namespace]
    return shlex.join(["unpend", "fix", *target, *where, *source_flags])


def fix_notes(fix: Fix) -> list[str]:
    return [*(f"Needs {needed}." for needed in fix.requires), *fix.side_effects]


def proposal_lines(proposal: "Proposal", width: int, number: str, *, brief: bool) -> list[str]:
    fix = proposal.fix
    lines = fix_line(fix, width, "  ", number) + wrap(f"Checked: {fix.checked}.", width, "    ")
    lines += [line for note in fix_notes(fix) for line in wrap(f"- {note}", width, "    ", "      ")]
    return lines if brief else lines + _how(proposal, width)


def _how(proposal: "Proposal", width: int) -> list[str]:
    delivery = proposal.fix.delivery
    lines = wrap(proposal.where, width, "    ")
    if delivery.diff or delivery.values:
        lines += _verbatim(delivery.diff or to_yaml(delivery.values).decode())
    lines += [line for command in delivery.commands for line in _verbatim(command)]
    for heading, text in proposal.extras:
        lines += wrap(heading, width, "    ") + _verbatim(text)
    return lines


def _verbatim(text: str) -> list[str]:
    """Never wrapped, so that it can be pasted."""
    return ["      " + line for line in plain_lines(text)]
