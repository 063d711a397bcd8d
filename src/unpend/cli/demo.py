"""The command `unpend demo`."""

import click

from unpend.cli import output
from unpend.report.terminal import faint, strong, wrap

_STORIES = {
    "trivy-collector": "trivy-operator's node-collector stays Pending.",
    "eraser-collector": "Eraser's collectors vanish from five nodes.",
    "taint-hides-second-blocker": "A cache is meant for the memory pool. The message shows one of two obstacles.",
    "hetzner-autoscaler": "kube-hetzner's autoscaler does not start on a new cluster.",
    "spread-counts-tainted-node": "The second replica waits although its node is almost empty.",
    "rollout-blocks-itself": "An update of a Deployment with three replicas hangs.",
    "broken-network": "Nothing starts on a new cluster.",
}


@click.command("demo")
@click.argument("story", required=False, type=click.Choice(list(_STORIES)), metavar="[STORY]")
def command(story: str | None) -> int:
    """Show it on bundled clusters. Needs no cluster of your own."""
    from importlib.resources import as_file, files

    from unpend.questions.question import Question
    from unpend.questions.why import why

    for name in [story] if story else _STORIES:
        with as_file(files("unpend") / "demo_clusters" / f"{name}.json") as path:
            report = why(Question(dumps=(str(path),)))
        width = output.width()
        first = report.findings[0]
        said = (
            f"Kubernetes says: {first.entry.recorded_message or report.setting.cluster.events(first.subject)[0].text}"
        )
        lines = [*strong([f"== {name} ".ljust(width, "=")]), *wrap(_STORIES[name], width), *faint(wrap(said, width))]
        output.write("\n".join([*lines, "", f"$ unpend --from {name}.json", ""]))
        output.show(report._replace(source_flags=["--from", f"{name}.json"]), "text")
        output.write("\n")
    output.write("On your own cluster: unpend -A\n")
    return 0
