"""Prints progress and asks the user. All of it goes to stderr, since stdout holds the report."""

import sys
from collections.abc import Iterable
from contextlib import suppress

import click

from unpend.fixes.proposal import Proposal
from unpend.report.terminal import escape_unprintable
from unpend.text.shell import chain_commands


def print_lines(*lines: str, end: str = "\n") -> None:
    # A pager that was closed must not stop a fix halfway.
    with suppress(BrokenPipeError):
        click.echo("".join(escape_unprintable(line) + end for line in lines), err=True, nl=False)


def print_indented(lines: Iterable[str]) -> None:
    print_lines(*(f"  {line}" for line in lines))


def print_commands(commands: Iterable[str]) -> None:
    print_indented(chain_commands(commands).split("\n"))


def print_fix_preview(proposal: Proposal, diff: Iterable[str]) -> None:
    fix = proposal.fix
    noun = "Suggestion" if proposal.is_suggestion else "Fix"
    print_lines("", f"{noun} {fix.id} ({fix.risk} risk): {fix.title}", "")
    print_indented(diff)
    print_lines("", *fix.side_effects, *(f"It requires {requirement}." for requirement in fix.requires))


def ask_to_confirm(question: str, *, yes: bool) -> bool:
    """Whether the user agrees, by `--yes` or at a terminal. An answer that is piped in does not count."""
    if yes:
        return True
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        print_lines("Nothing was changed: there is no terminal to ask on. To apply without being asked, give --yes.")
        return False
    print_lines(f"{question} [y/N]", end=" ")
    answer = sys.stdin.readline()
    if answer.strip().lower() in ("y", "yes"):
        return True
    if not answer:
        # Ctrl-D leaves the cursor on the line of the question.
        print_lines("")
    print_lines("Nothing was changed.")
    return False
