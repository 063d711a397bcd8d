"""The command `unpend why`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.shared_options import add_common_options, build_question, run_why

_EPILOG = """\b
Examples:
  unpend                       the current namespace
  unpend -A                    every namespace
  unpend deploy/web -n shop    one workload
  unpend --from cluster.json   a dump, with no access to the cluster

Exit codes: 0 nothing is stuck, 1 something is stuck or unknown, 2 wrong usage or bad input, 3 the cluster is
unreachable or refuses."""


@click.command("why", epilog=_EPILOG)
@add_common_options("[POD | KIND/NAME]")
def command(form: str, **options: Any) -> int:  # noqa: ANN401
    """Say why pods are not running, and give the best fix."""
    report = run_why(build_question(options))
    output.print_report(report, form)
    return int(report.has_problems)
