"""The command `unpend snapshot`."""

from typing import TYPE_CHECKING, Any

import click

from unpend.cli import output
from unpend.cli.progress import show_progress_bar
from unpend.cli.shared_options import add_source_options, build_source

if TYPE_CHECKING:
    from unpend.snapshots.capture import Snapshot

_EPILOG = """\b
Examples:
  unpend snapshot cluster.json.gz            the whole cluster, compressed
  unpend snapshot safe.json --from dump.json a dump, redacted
  unpend --from cluster.json.gz              ask about it later

Environment values, commands, probe headers, volume attributes and unused annotations
and ConfigMap keys are left out. Names, labels, images and addresses stay."""


@click.command("snapshot", epilog=_EPILOG)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("-n", "--namespace", metavar="NAME", help="Workloads and events of this namespace only. Not for --from.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Fail if the pods of some namespaces cannot be read.")
@click.option("--force", is_flag=True, help="Replace FILE even if it is not a snapshot.")
@add_source_options
def command(file: str, *, force: bool, **options: Any) -> int:  # noqa: ANN401
    """Save the cluster, redacted, for --from."""
    from pathlib import Path

    from unpend.snapshots import capture, saving

    if file.endswith("/"):
        raise click.BadParameter(f"{file!r} names a folder", param_hint="FILE")
    if not force and file != "-":
        saving.check_safe_to_overwrite(Path(file))
    snapshot = capture.take_snapshot(build_source(options, options["namespace"] or None), show_progress_bar)
    inventory = snapshot.view.cluster.inventory
    gaps = dict.fromkeys(gap.cause for gap in (inventory.unread_kinds | inventory.unread_optional_kinds).values())
    for warning in (*inventory.warnings, *(f"The snapshot is incomplete: {cause}." for cause in gaps)):
        output.print_problem("warning", warning)
    if file == "-":
        for line in snapshot.encode_lines():
            output.write_stdout(line)
    else:
        saving.save_snapshot(snapshot.encode_lines(), Path(file))
        click.echo(_receipt(snapshot, file), err=True)
    return 0


def _receipt(snapshot: "Snapshot", file: str) -> str:
    import shlex

    from unpend.report.terminal import escape_unprintable, wrap_text
    from unpend.text.english import format_count

    cluster, namespace = snapshot.view.cluster, snapshot.view.origin.namespace
    others = sum(map(len, cluster.inventory.objects.values())) - len(cluster.nodes) - len(cluster.pods)
    saved = f"{format_count(len(cluster.nodes), 'node')}, {format_count(len(cluster.pods), 'pod')} and {format_count(others, 'other object')}"
    scope = f" Workloads and events are those of namespace {namespace} only." if namespace else ""
    said = f"Saved {saved}, less what may be secret.{scope} Names, labels, images and addresses are in it."
    return "\n".join(
        [*wrap_text(said, output.get_terminal_width()), escape_unprintable(f"  unpend --from {shlex.quote(file)}")]
    )
