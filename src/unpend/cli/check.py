"""The command `unpend check`."""

from typing import Any

import click

from unpend.cli import output
from unpend.cli.progress import show_progress_bar
from unpend.cli.shared_options import Options, add_common_options, build_query, build_source, fail_on_option

_HELM_SET_FLAGS = ("set", "set-string", "set-json")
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
def command(*, at_max: bool, failing_outcomes: set[str], **options: Any) -> int:  # noqa: ANN401
    """Say whether all of an input would start, if you applied it."""
    from unpend.commands.check import CheckOptions, check
    from unpend.commands.loading import load
    from unpend.sources.manifests.check_input import read_input_files

    set_flags = _collect_set_flags(options)
    _check_usage(options, set_flags)
    # With -A, -n still gives the namespace of the objects that name none.
    query = build_query(options | {"all_namespaces": False})
    check_options = CheckOptions(read_input_files(query.config_files), set_flags, at_max)
    source = build_source(options, None)._replace(all_namespaces=True, with_hpas=True)
    result = check(load(source, show_progress_bar), query, check_options)
    output.print_result(result, options["output_format"], all_nodes=options["all_nodes"])
    return int(any(workload.forecast.outcome in failing_outcomes for workload in result.workloads))


def _collect_set_flags(options: Options) -> tuple[str, ...]:
    """Returns the values of --set and its like, as flags for helm."""
    return tuple(f"--{flag}={value}" for flag in _HELM_SET_FLAGS for value in options[flag.replace("-", "_")])


def _check_usage(options: Options, set_flags: tuple[str, ...]) -> None:
    if options["selector"]:
        raise click.UsageError("check places all of its input together, so it takes no -l")
    if not (options["manifests"] or options["kustomization"] or options["chart"]):
        raise click.UsageError("say what to check, with -f, -k or --chart")
    if (options["values"] or set_flags or options["version"] or options["release"]) and not options["chart"]:
        raise click.UsageError("--values, --set, --version and --release go with --chart")
    if [*options["manifests"], *options["dumps"], *options["pools"]].count("-") > 1:
        raise click.UsageError("standard input can be read only once")
