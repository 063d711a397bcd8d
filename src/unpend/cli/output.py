"""Prints the report to stdout, and warnings and errors to stderr."""

import os
import shutil
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import click

from unpend.errors import InputError
from unpend.report.terminal import escape_unprintable

if TYPE_CHECKING:
    from unpend.report.output import CommandResult, OutputFormat

OUTPUT_FORMATS: "tuple[OutputFormat, ...]" = ("text", "json", "yaml", "markdown", "html")
_MIN_WIDTH = 40
_MAX_WIDTH = 120


def get_terminal_width() -> int:
    """Returns the width to wrap text at, which is kept within readable bounds."""
    return min(max(shutil.get_terminal_size((100, 24)).columns, _MIN_WIDTH), _MAX_WIDTH)


def print_result(result: "CommandResult", output_format: "OutputFormat", *, all_nodes: bool = False) -> None:
    from unpend.report.output import format_result

    for warning in result.warnings:
        print_problem("warning", warning)
    write_stdout(format_result(result, output_format, width=get_terminal_width(), all_nodes=all_nodes))


def write_stdout(output: str | bytes) -> None:
    """Writes the output as it is. It is no error if the reader has closed the pipe, as `head` does."""
    try:
        click.echo(output, nl=False, color=_choose_colour())
    except OSError as error:
        # Python flushes stdout once more at exit, and would complain then.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"standard output cannot be written: {error.strerror}") from None


def print_problem(level: Literal["warning", "error"], text: str) -> None:
    label = click.style(f"{level}:", fg="red" if level == "error" else "yellow", bold=True)
    click.echo(f"{label} {escape_unprintable(text)}", err=True, color=_choose_colour())


def _choose_colour() -> bool | None:
    """Returns False for no colour, or None to leave it to click, which colours terminals only."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return None
