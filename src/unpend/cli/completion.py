"""The command `unpend completion`, and the program through which kubectl completes `kubectl unpend`."""

import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

from unpend.cli.main import COMPLETE_VARIABLE, group

# The last line tells kubectl whether to offer file names too.
_OFFER_FILES = ":0"
_OFFER_NO_FILES = ":4"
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
    click.echo(completer(group, {}, "unpend", COMPLETE_VARIABLE).source())
    return 0


def for_kubectl() -> None:
    """The program `kubectl_complete-unpend`. Its last argument is the unfinished word."""
    *finished, unfinished = sys.argv[1:] or [""]
    items = ShellComplete(group, {}, "unpend", COMPLETE_VARIABLE).get_completions(finished, unfinished)
    words = [item.value for item in items if item.type == "plain"]
    directive = _OFFER_NO_FILES if len(words) == len(items) else _OFFER_FILES
    click.echo("\n".join([*words, directive]))
