"""The command `unpend demo`."""

import click

from unpend.cli import output
from unpend.report.terminal import style_bold, style_dim, wrap_text

_STORIES = {
    "trivy-collector": "trivy-operator's node-collector stays Pending.",
    "eraser-collector": "Eraser's collectors vanish from five nodes.",
    "taint-hides-second-blocker": "A cache is meant for the memory pool. The message shows one of two obstacles.",
    "hetzner-autoscaler": "kube-hetzner's autoscaler does not start on a new cluster.",
    "spread-counts-tainted-node": "The second replica waits although its node is almost empty.",
    "rollout-blocks-itself": "An update of a Deployment with three replicas hangs.",
    "broken-network": "Nothing starts on a new cluster.",
}
# The other commands, each with its arguments.
_TOUR = {
    "coverage": ("Which nodes does Eraser miss?", "--from eraser-collector.json"),
    "pools": ("Could the autoscaler's trouble have been told before the cluster existed?", "--pools kube.tf"),
    "whatif": ("What would a drain strand?", "--drain worker-2 --from trivy-collector.json"),
    "decode": ("And with nothing but the message?", "'0/9 nodes are available: 9 Too many pods.'"),
}


@click.command("demo")
@click.argument("story", required=False, type=click.Choice([*_STORIES, *_TOUR]), metavar="[STORY]")
def command(story: str | None) -> int:
    """Show it on bundled clusters. Needs no cluster of your own."""
    from contextlib import chdir
    from pathlib import Path

    with chdir(Path(__file__).parents[1] / "demo_clusters"):
        for name in [story] if story else (*_STORIES, *_TOUR):
            output.write_stdout(style_bold([f"== {name} ".ljust(output.get_terminal_width(), "=")])[0] + "\n")
            if name in _STORIES:
                _show_story(name)
            else:
                _show_command(name)
            output.write_stdout("\n")
    output.write_stdout("On your own cluster: unpend -A\n")
    return 0


def _show_story(name: str) -> None:
    from unpend.commands.loading import Source, load
    from unpend.commands.query import Query
    from unpend.commands.why import why

    result, width = why(load(Source(dumps=(f"{name}.json",))), Query()), output.get_terminal_width()
    finding = result.pods[0].finding
    message = finding.recorded_message or result.view.cluster.events_of(finding.subject)[0].text
    introduction = [*wrap_text(_STORIES[name], width), *style_dim(wrap_text(f"Kubernetes says: {message}", width))]
    output.write_stdout("\n".join([*introduction, "", f"$ unpend --from {name}.json", ""]))
    output.print_result(result, "text")


def _show_command(name: str) -> None:
    import shlex

    question, arguments = _TOUR[name]
    output.write_stdout(
        "\n".join([*wrap_text(question, output.get_terminal_width()), "", f"$ unpend {name} {arguments}", ""])
    )
    click.get_current_context().find_root().command.main([name, *shlex.split(arguments)], standalone_mode=False)
