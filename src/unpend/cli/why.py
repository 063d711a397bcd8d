"""The command `unpend why`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.progress import progress_bar

_EPILOG = """\b
Examples:
  unpend                       the current namespace
  unpend -A                    every namespace
  unpend deploy/web -n shop    one workload
  unpend --from cluster.json   a dump, with no access to the cluster

Exit codes: 0 nothing is stuck, 1 something is stuck or unknown, 2 wrong usage or bad input, 3 the cluster is
unreachable or refuses."""


@click.command("why", epilog=_EPILOG)
@click.argument("target", nargs=-1, metavar="[POD | KIND/NAME]")
@click.option("-n", "--namespace", metavar="NAME", help="Default: the context's; with --from, every namespace.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", metavar="LABELS", help="Only pods with these labels, as in kubectl.")
@click.option("-o", "--output", "form", type=click.Choice(output.FORMATS), default="text", help="Default: text.")
@click.option("--from", "dumps", multiple=True, metavar="PATH", help="Read a dump: a file, a folder or -. Repeatable.")
@click.option("--all-nodes", is_flag=True, help="Name every node, not just the first 20 of each list.")
@click.option("--kube-version", metavar="X.Y.Z", help="The release to simulate. Default: the cluster's.")
@click.option("--scheduler-config", metavar="FILE", help="The cluster's KubeSchedulerConfiguration.")
@click.option("--kubeconfig", metavar="FILE", help="As in kubectl.")
@click.option("--context", metavar="NAME", help="As in kubectl.")
@click.option("--as", "impersonate", metavar="USER", help="As in kubectl.")
@click.option("--as-group", "impersonate_groups", multiple=True, metavar="GROUP", help="As in kubectl.")
@click.option("--request-timeout", metavar="TIME", help="As in kubectl: 10s, 2m.")
def command(form: str, **options: Any) -> int:  # noqa: ANN401
    """Say why pods are not running."""
    from unpend.questions import Question, why
    from unpend.sources.kubeconfig import Access

    access = Access(**{name: options.pop(name) for name in Access.__struct_fields__})
    report = why(Question(access=access, **options), progress_bar)
    output.show(report, form)
    return int(report.stuck)
