"""The conversation with the user. It is on stderr, since stdout holds the report."""

import sys
from collections.abc import Iterable
from contextlib import suppress

import click

from unpend.model.changes import Fix
from unpend.report.terminal import plain


def say(*lines: str, end: str = "\n") -> None:
    # A pager that was closed must not stop a fix halfway.
    with suppress(BrokenPipeError):
        click.echo("".join(plain(line) + end for line in lines), err=True, nl=False)


def block(lines: Iterable[str]) -> None:
    say(*(f"  {line}" for line in lines))


def introduce(fix: Fix, diff: Iterable[str]) -> None:
    say("", f"Fix {fix.id} ({fix.risk} risk): {fix.title}", "")
    block(diff)
    say("", *fix.side_effects, *(f"It requires {needed}." for needed in fix.requires))


def agreed(question: str, *, yes: bool) -> bool:
    if yes:
        return True
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        say("Nothing was changed: there is no terminal to ask on. To apply without being asked, give --yes.")
        return False
    say(f"{question} [y/N]", end=" ")
    answer = sys.stdin.readline()
    if answer.strip().lower() in ("y", "yes"):
        return True
    say(*([] if answer else [""]), "Nothing was changed.")
    return False
