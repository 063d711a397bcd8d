"""The command `unpend coverage`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.progress import show_progress_bar
from unpend.cli.shared_options import add_common_options, build_query, build_source

_EPILOG = """\b
Examples:
  unpend coverage -A                     every DaemonSet and known agent
  unpend coverage ds/fluent-bit -n logs  one of them
  unpend coverage -A --ignore '*@node-role.kubernetes.io/control-plane'

Exit code 1 means that an agent misses a node, or may."""


@click.command("coverage", epilog=_EPILOG)
@add_common_options("[KIND/NAME]")
def command(**options: Any) -> int:  # noqa: ANN401
    """Show which nodes each per-node agent misses, and why."""
    from unpend.commands.coverage import coverage
    from unpend.commands.loading import load

    query = build_query(options)
    result = coverage(load(build_source(options, query.target.namespace), show_progress_bar), query)
    output.print_result(result, options["output_format"], all_nodes=options["all_nodes"])
    return int(result.has_problems)
