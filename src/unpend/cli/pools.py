"""The command `unpend pools`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.progress import show_progress_bar
from unpend.cli.shared_options import add_common_options, build_query, build_source

_EPILOG = """\b
Examples:
  unpend pools                                   the pools of your cluster
  unpend pools --pools kube.tf                   before the cluster exists
  unpend pools --pools plan.json --context prod  both together

Exit code 1 means that an add-on would be stuck."""


@click.command("pools", epilog=_EPILOG)
@add_common_options(None)
def command(**options: Any) -> int:  # noqa: ANN401
    """Show each pool's room, and the add-ons that would not fit."""
    from unpend.commands.loading import load
    from unpend.commands.pools import pools

    query = build_query(options)
    result = pools(load(build_source(options, query.target.namespace), show_progress_bar), query)
    output.print_result(result, options["output_format"], all_nodes=options["all_nodes"])
    return int(result.has_problems)
