"""The report goes to stdout; warnings and errors go to stderr."""

import os
import shutil
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from unpend.errors import InputError
from unpend.report.terminal import escape_unprintable

if TYPE_CHECKING:
    from unpend.report.contract import CommandResult

OUTPUT_FORMATS = ("text", "json", "yaml", "markdown", "html")
_NARROWEST, _WIDEST = 40, 120


def get_terminal_width() -> int:
    return min(max(shutil.get_terminal_size((100, 24)).columns, _NARROWEST), _WIDEST)


def print_report(report: "CommandResult", form: str) -> None:
    from unpend.report import contract

    for warning in report.warnings:
        print_problem("warning", warning)
    if form == "text":
        write_stdout(report.render_text(get_terminal_width()) + "\n")
    elif form == "markdown":
        from unpend.report.pages.builders import build_page
        from unpend.report.render import markdown

        write_stdout(markdown.render_markdown(build_page(report)))
    elif form == "html":
        from unpend.report.pages.builders import build_page
        from unpend.report.render import html

        write_stdout(html.render_html(build_page(report)))
    else:
        write_stdout((contract.document_to_json if form == "json" else contract.document_to_yaml)(report.to_document()))


def write_stdout(output: str | bytes) -> None:
    try:
        click.echo(output, nl=False, color=_colour())
    except OSError as error:
        # Python flushes stdout once more at exit, and would complain then.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"standard output cannot be written: {error.strerror}") from None


def print_problem(level: str, text: str) -> None:
    label = click.style(f"{level}:", fg="red" if level == "error" else "yellow", bold=True)
    click.echo(f"{label} {escape_unprintable(text)}", err=True, color=_colour())


def _colour() -> bool | None:
    """None leaves it to click, which colours terminals only."""
    return False if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" else None
