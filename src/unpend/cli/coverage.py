"""The command `unpend coverage`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.asking import common_parameters, question_from
from unpend.cli.progress import progress_bar

_EPILOG = """\b
Examples:
  unpend coverage -A                     every DaemonSet and known agent
  unpend coverage ds/fluent-bit -n logs  one of them
  unpend coverage -A --ignore '*@node-role.kubernetes.io/control-plane'

Exit code 1 means that an agent misses a node, or may."""


@click.command("coverage", epilog=_EPILOG)
@common_parameters("[KIND/NAME]")
def command(form: str, **options: Any) -> int:  # noqa: ANN401
    """Show which nodes each per-node agent misses, and why."""
    from unpend.questions.coverage import coverage

    report = coverage(question_from(options | {"thorough": True}), progress_bar)
    output.show(report, form)
    return int(report.stuck)
