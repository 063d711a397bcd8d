"""The arguments that the commands share, and the report that they ask for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from unpend.cli import output
from unpend.cli.progress import show_progress_bar

if TYPE_CHECKING:
    from unpend.commands.loading import Question
    from unpend.report.results.why import WhyResult

_Command = Callable[..., int]
_FAILING = {"no", "unknown"}
_SOURCE = (
    click.option(
        "--from", "dumps", multiple=True, metavar="PATH", help="Read a dump: a file, a folder or -. Repeatable."
    ),
    click.option("--profile", "profiles", multiple=True, metavar="FILE", help="A profile of your own. Repeatable."),
    click.option("--kubeconfig", metavar="FILE", help="As in kubectl."),
    click.option("--context", metavar="NAME", help="As in kubectl."),
    click.option("--as", "impersonate", metavar="USER", help="As in kubectl."),
    click.option("--as-group", "impersonate_groups", multiple=True, metavar="GROUP", help="As in kubectl."),
    click.option("--request-timeout", metavar="TIME", help="As in kubectl: 10s, 2m."),
)
_QUESTION = (
    click.option("-n", "--namespace", metavar="NAME", help="As in kubectl. A dump is searched whole without it."),
    click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace."),
    click.option("-l", "--selector", metavar="LABELS", help="Only pods with these labels, as in kubectl."),
    click.option(
        "-o", "--output", "form", type=click.Choice(output.OUTPUT_FORMATS), default="text", help="Default: text."
    ),
    click.option(
        "--pools", multiple=True, metavar="PATH", help="Node pool definitions: a file or a folder. Repeatable."
    ),
    click.option("--module-version", metavar="X.Y.Z", help="kube-hetzner's version, if the files do not tell."),
    click.option("--all-nodes", is_flag=True, help="Name every node, not just the first 20 of each list."),
    click.option("--kube-version", metavar="X.Y.Z", help="The release to simulate. Default: the cluster's."),
    click.option("--scheduler-config", metavar="FILE", help="The cluster's KubeSchedulerConfiguration."),
    click.option(
        "--ignore", "ignored", multiple=True, metavar="AGENT@NODES", help="Accept an agent's gap. Repeatable."
    ),
)


def add_source_options(function: _Command) -> _Command:
    for add in reversed(_SOURCE):
        function = add(function)
    return function


def add_common_options(target: str | None) -> Callable[[_Command], _Command]:
    """`target` is how the help shows the command's argument, if it has one."""

    def decorate(function: _Command) -> _Command:
        function = add_source_options(function)
        for add in reversed(_QUESTION):
            function = add(function)
        return click.argument("target", nargs=-1, metavar=target)(function) if target else function

    return decorate


def _failing(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> set[str]:
    named = {word.strip() for text in given for word in text.split(",")}
    if wrong := sorted(named - {*_FAILING, "tight", "needs-scale-up", "never"}):
        raise click.BadParameter(f"{wrong[0]!r} is not one of no, unknown, tight, needs-scale-up and never")
    # Whoever asks to fail on a lesser outcome alone does not mean to pass the worse ones.
    return named if named & {*_FAILING, "never"} else named | _FAILING


fail_on_option = click.option(
    "--fail-on",
    "failing",
    multiple=True,
    callback=_failing,
    metavar="OUTCOMES",
    help="The outcomes that exit 1. Default: no,unknown.",
)


def build_question(options: dict[str, Any]) -> "Question":
    from unpend.commands.loading import Question
    from unpend.model.connection_flags import ConnectionFlags

    access = ConnectionFlags(**{name: options.pop(name) for name in ConnectionFlags.__struct_fields__})
    return Question(access=access, **options)


def run_why(question: "Question") -> "WhyResult":
    from unpend.commands.why import why

    return why(question, show_progress_bar)
