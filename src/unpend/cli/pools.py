"""The command `unpend pools`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.asking import common_parameters, question_from
from unpend.cli.progress import progress_bar

_EPILOG = """\b
Examples:
  unpend pools                                   the pools of your cluster
  unpend pools --pools kube.tf                   before the cluster exists
  unpend pools --pools plan.json --context prod  both together

Exit code 1 means that an add-on would be stuck."""


@click.command("pools", epilog=_EPILOG)
@common_parameters(None)
def command(form: str, **options: Any) -> int:  # noqa: ANN401
    """Show each pool's room, and the add-ons that would not fit."""
    from unpend.questions.pools import pools

    report = pools(question_from(options | {"thorough": True}), progress_bar)
    output.show(report, form)
    return int(report.stuck)
