"""The command `unpend whatif`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.progress import show_progress_bar
from unpend.cli.shared_options import add_common_options, build_question, fail_on_option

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
def command(*, form: str, failing: set[str], **options: Any) -> int:  # noqa: ANN401
    """Say what a drain, a lost node or a taint would strand."""
    from unpend.commands.whatif import WhatIfOptions, whatif

    changes = WhatIfOptions(*(options.pop(name) for name in WhatIfOptions._fields))
    if options["selector"]:
        raise click.UsageError("whatif takes no -l; give a selector of nodes to --drain or --remove")
    if not any(changes):
        raise click.UsageError("say what to try, with --drain, --remove, --taint, --add or --each")
    report = whatif(build_question(options), changes, show_progress_bar)
    output.print_report(report, form)
    return int(any(one.entry.outcome in failing for one in report.workloads))
