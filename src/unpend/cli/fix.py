"""The command `unpend fix`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.finding_options import add_finding_options, select_findings
from unpend.cli.progress import show_progress_bar
from unpend.cli.shared_options import add_common_options, build_query, build_source

_EPILOG = """\b
Examples:
  unpend fix deploy/web -n shop                            every fix that works
  unpend fix deploy/web --chart ./web --values prod.yaml   as Helm values
  unpend fix deploy/web -f manifests/                      as a diff of your files
  unpend fix deploy/web --pick 1a2b3c4d --apply            make the change"""


@click.command("fix", epilog=_EPILOG)
@add_common_options("[POD | KIND/NAME]")
@add_finding_options
@click.option("--pick", metavar="ID", help="Only the fix with this id. Default: all, and for --apply the first fix.")
@click.option("--apply", "should_apply", is_flag=True, help="Make the change, after showing it and asking.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--force", is_flag=True, help="Allow high risk, another namespace, or what a reconciler would undo.")
@click.option("--chart", metavar="CHART", help="The release's chart: a folder, an archive or a reference.")
@click.option("--version", metavar="VERSION", help="The chart's version. Default: the installed one.")
@click.option("--values", multiple=True, metavar="FILE", help="The release's values. Repeatable.")
@click.option("--release", metavar="NAME", help="Take the values from this release in the cluster.")
@click.option("-f", "--filename", "manifests", multiple=True, metavar="PATH", help="Your manifests. Repeatable.")
@click.option("-k", "--kustomize", "kustomization", metavar="DIR", help="Your kustomization.")
def command(*, pick: str | None, should_apply: bool, yes: bool, force: bool, **options: Any) -> int:  # noqa: ANN401
    """List the fixes that work in simulation, and apply one."""
    from unpend.commands.loading import load_with_client
    from unpend.commands.why import why

    if (yes or force) and not should_apply:
        raise click.UsageError("--yes and --force go with --apply")
    query = build_query(options)._replace(all_fixes=True)
    source = build_source(options, query.target.namespace)._replace(target=query.target)
    view, client = load_with_client(source, show_progress_bar)
    result = select_findings(why(view, query), options)._replace(is_applying=should_apply)
    if pick:
        result = result.with_only_fix(pick)
    output.print_result(result, options["output_format"], all_nodes=options["all_nodes"])
    if not should_apply:
        return int(result.has_problems)
    from unpend.applying.apply_command import apply_chosen_fix

    proposals = result.list_fixes_by_workload()
    kind = result.target.kind if result.target.name else None
    return apply_chosen_fix(proposals, result.view, client, pick=pick, yes=yes, force=force, asked_kind=kind)
