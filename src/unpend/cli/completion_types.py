"""What Tab offers for the value of an option or an argument."""

import click
from click.shell_completion import CompletionItem

from unpend.errors import UnpendError

_PATH_METAVARS = ("FILE", "[FILE]", "PATH", "DIR", "CHART")


def add_completion_types(command: click.Command, other_commands: tuple[str, ...]) -> None:
    """Gives the command's parameters types that complete. `other_commands` may still take the place of its target."""
    for parameter in command.params:
        if parameter.metavar in _PATH_METAVARS or parameter.name == "file":
            parameter.type = click.Path(readable=False)
        elif parameter.name in ("context", "target"):
            parameter.type = _CompletedName(other_commands)


class _CompletedName(click.types.StringParamType):
    """Offers the kubeconfig's contexts for --context, and the names of commands for the first word of a target."""

    def __init__(self, commands: tuple[str, ...]) -> None:
        self._commands = commands

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        if param.name == "context":
            names = _list_contexts(ctx.params.get("kubeconfig"))
        elif ctx.params.get("target"):
            names = []
        else:
            names = list(self._commands)
        return [CompletionItem(name) for name in names if name.startswith(incomplete) and name.isprintable()]


def _list_contexts(kubeconfig: str | None) -> list[str]:
    from unpend.sources.api.connection import list_context_names

    try:
        return list_context_names(kubeconfig)
    except UnpendError:
        return []
