"""The command `unpend whatif`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.progress import show_progress_bar
from unpend.cli.shared_options import add_common_options, build_query, build_source, fail_on_option

_EPILOG = """\b
NODES is a node's name or a label selector. Examples:
  unpend whatif --drain worker-2
  unpend whatif --remove topology.kubernetes.io/zone=zone-a --add workers=2
  unpend whatif --taint dedicated=db:NoSchedule@pool=db
  unpend whatif --each zone"""


@click.command("whatif", epilog=_EPILOG)
@click.option("--drain", multiple=True, metavar="NODES", help="Cordon them and evict their pods. Repeatable.")
@click.option("--remove", multiple=True, metavar="NODES", help="They are gone, with their pods. Repeatable.")
@click.option("--taint", multiple=True, metavar="KEY[=VALUE]:EFFECT@NODES", help="Repeatable.")
@click.option("--add", multiple=True, metavar="POOL=COUNT", help="That many more nodes. Repeatable.")
@click.option("--each", type=click.Choice(["node", "zone"]), help="Try the loss of each, one at a time.")
@fail_on_option
@add_common_options(None)
def command(*, failing_outcomes: set[str], **options: Any) -> int:  # noqa: ANN401
    """Say what a drain, a lost node or a taint would strand."""
    from unpend.commands.whatif import load_with_services, whatif
    from unpend.commands.whatif_flags import WhatIfOptions

    whatif_options = WhatIfOptions(*(options[name] for name in WhatIfOptions._fields))
    if options["selector"]:
        raise click.UsageError("whatif takes no -l; give a selector of nodes to --drain or --remove")
    if not any(whatif_options):
        raise click.UsageError("say what to try, with --drain, --remove, --taint, --add or --each")
    view = load_with_services(build_source(options, None), show_progress_bar)
    result = whatif(view, build_query(options), whatif_options)
    output.print_result(result, options["output_format"], all_nodes=options["all_nodes"])
    return int(any(workload.forecast.outcome in failing_outcomes for workload in result.workloads))
