"""The command `unpend check`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.progress import show_progress_bar
from unpend.cli.shared_options import add_common_options, build_question, fail_on_option

_EPILOG = """\b
Examples:
  unpend check -f manifests/                         against your cluster
  unpend check --chart ./web --values prod.yaml -n shop
  unpend check -k overlays/prod --pools kube.tf      before the cluster exists
  helm template web ./web | unpend check -f - --from dump.json -o markdown"""


@click.command("check", epilog=_EPILOG)
@click.option("-f", "--filename", "manifests", multiple=True, metavar="PATH", help="A file, a folder or -. Repeatable.")
@click.option("-k", "--kustomize", "kustomization", metavar="DIR", help="A kustomization.")
@click.option("--chart", metavar="CHART", help="A chart: a folder, an archive or a reference.")
@click.option("--version", metavar="VERSION", help="The chart's version.")
@click.option("--release", metavar="NAME", help="The release's name. Default: the chart's.")
@click.option("--values", multiple=True, metavar="FILE", help="As in helm. Repeatable.")
@click.option("--set", multiple=True, metavar="KEY=VALUE", help="As in helm. Repeatable.")
@click.option("--set-string", multiple=True, metavar="KEY=VALUE", help="As in helm. Repeatable.")
@click.option("--set-json", multiple=True, metavar="KEY=JSON", help="As in helm. Repeatable.")
@click.option("--at-max", is_flag=True, help="Give each workload the maximum of its HorizontalPodAutoscaler.")
@fail_on_option
@add_common_options(None)
def command(*, form: str, at_max: bool, failing: set[str], **options: Any) -> int:  # noqa: ANN401
    """Say whether all of an input would start, if you applied it."""
    from unpend.commands.check import CheckOptions, check
    from unpend.delivery.config_files import ConfigFiles

    places = ConfigFiles(**{name: options.pop(name) for name in ConfigFiles.__struct_fields__})
    assignments = tuple(
        f"--{flag}={one}" for flag in ("set", "set-string", "set-json") for one in options.pop(flag.replace("-", "_"))
    )
    if options["selector"]:
        raise click.UsageError("check places all of its input together, so it takes no -l")
    if not (places.manifests or places.kustomization or places.chart):
        raise click.UsageError("say what to check, with -f, -k or --chart")
    if (places.values or assignments or places.version or places.release) and not places.chart:
        raise click.UsageError("--values, --set, --version and --release go with --chart")
    if [*places.manifests, *options["dumps"], *options["pools"]].count("-") > 1:
        raise click.UsageError("standard input can be read only once")
    report = check(build_question(options | {"places": places}), CheckOptions(assignments, at_max), show_progress_bar)
    output.print_report(report, form)
    return int(any(one.entry.outcome in failing for one in report.workloads))
