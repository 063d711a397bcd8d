"""The command `unpend completion`, and what the shells and kubectl are offered."""

import sys

import click
from click.shell_completion import CompletionItem, ShellComplete, get_completion_class

from unpend.cli.main import COMPLETE_VARIABLE, group

_PATHS = ("FILE", "[FILE]", "PATH", "DIR", "CHART")
# What kubectl reads on the last line.
_FILES, _NO_FILES = ":0", ":4"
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


class _Offered(click.types.StringParamType):
    def __init__(self, commands: tuple[str, ...]) -> None:
        self._commands = commands

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        names = _contexts(ctx) if param.name == "context" else () if ctx.params.get("target") else self._commands
        return [CompletionItem(name) for name in names if name.startswith(incomplete) and name.isprintable()]


def add_completion_types(to: click.Command, commands: tuple[str, ...]) -> None:
    """`commands` may still take the place of its argument."""
    for parameter in to.params:
        if parameter.metavar in _PATHS or parameter.name == "file":
            parameter.type = click.Path(readable=False)
        elif parameter.name in ("context", "target"):
            parameter.type = _Offered(commands)


def _contexts(context: click.Context) -> list[str]:
    from unpend.errors import UnpendError
    from unpend.sources.api.connection import list_context_names

    try:
        return list_context_names(context.params.get("kubeconfig"))
    except UnpendError:
        return []


def for_kubectl() -> None:
    """The program `kubectl_complete-unpend`. Its last argument is the unfinished word."""
    *before, unfinished = sys.argv[1:] or [""]
    items = ShellComplete(group, {}, "unpend", COMPLETE_VARIABLE).get_completions(before, unfinished)
    words = [item.value for item in items if item.type == "plain"]
    click.echo("\n".join([*words, _NO_FILES if len(words) == len(items) else _FILES]))
