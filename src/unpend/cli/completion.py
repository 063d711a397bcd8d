"""The command `unpend completion`."""

import click
from click.shell_completion import ShellComplete, get_completion_class

from unpend.cli.shared_options import COMPLETE_VARIABLE

_EPILOG = """\b
Add one line to your shell's start-up file:
  source <(unpend completion bash)
  source <(unpend completion zsh)
  unpend completion fish | source

`kubectl unpend` is completed by kubectl's own completion."""


@click.command("completion", epilog=_EPILOG)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> int:
    """Print the completion script for a shell."""
    completer = get_completion_class(shell) or ShellComplete
    click.echo(completer(click.get_current_context().find_root().command, {}, "unpend", COMPLETE_VARIABLE).source())
    return 0
