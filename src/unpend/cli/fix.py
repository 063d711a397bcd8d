"""The command `unpend fix`."""

from typing import TYPE_CHECKING, Any

import click

from unpend.cli import output
from unpend.cli.shared_options import add_common_options, build_question, run_why
from unpend.errors import InputError

if TYPE_CHECKING:
    from unpend.report.results.why import WhyResult

_EPILOG = """\b
Examples:
  unpend fix deploy/web -n shop                            every fix that works
  unpend fix deploy/web --chart ./web --values prod.yaml   as Helm values
  unpend fix deploy/web -f manifests/                      as a diff of your files
  unpend fix deploy/web --pick 1a2b3c4d --apply            make the change"""


@click.command("fix", epilog=_EPILOG)
@add_common_options("[POD | KIND/NAME]")
@click.option("--pick", metavar="ID", help="Only the fix with this id. Default: all, and for --apply the first.")
@click.option("--apply", "applying", is_flag=True, help="Make the change, after showing it and asking.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--force", is_flag=True, help="Allow high risk, another namespace, or what a reconciler would undo.")
@click.option("--chart", metavar="CHART", help="The release's chart: a folder, an archive or a reference.")
@click.option("--version", metavar="VERSION", help="The chart's version. Default: the installed one.")
@click.option("--values", multiple=True, metavar="FILE", help="The release's values. Repeatable.")
@click.option("--release", metavar="NAME", help="Take the values from this release in the cluster.")
@click.option("-f", "--filename", "manifests", multiple=True, metavar="PATH", help="Your manifests. Repeatable.")
@click.option("-k", "--kustomize", "kustomization", metavar="DIR", help="Your kustomization.")
def command(*, form: str, pick: str | None, applying: bool, yes: bool, force: bool, **options: Any) -> int:  # noqa: ANN401
    """List the fixes that work in simulation, and apply one."""
    from unpend.delivery.config_files import ConfigFiles

    if (yes or force) and not applying:
        raise click.UsageError("--yes and --force go with --apply")
    places = ConfigFiles(**{name: options.pop(name) for name in ConfigFiles.__struct_fields__})
    question = build_question(options | {"places": places, "thorough": True})
    report = run_why(question)
    if pick:
        _keep_only(report, pick)
    output.print_report(report, form)
    if not applying:
        return int(report.has_problems)
    from unpend.applying.apply_command import apply_chosen_fix

    # A workload for which no fix is looked for is stuck all the same.
    workloads = {
        (f.entry.namespace, f.entry.owner or f.entry.name): report.proposals.get(f, [])
        for f in report.findings
        if f.stuck
    }
    return apply_chosen_fix(
        list(workloads.values()), report.setting, report.api, question.access, pick=pick, yes=yes, force=force
    )


def _keep_only(report: "WhyResult", pick: str) -> None:
    for found, proposals in report.proposals.items():
        proposals[:] = [proposal for proposal in proposals if proposal.fix.id == pick]
        found.entry.fixes = [proposal.fix for proposal in proposals]
    if not any(report.proposals.values()):
        raise InputError(f"no fix has the id {pick!r}; the cluster may have changed, so list them again without --pick")
