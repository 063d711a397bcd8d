"""The entry point: finds the command, and turns failures into one line and an exit code."""

import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

import click

from unpend import __version__
from unpend.cli.output import print_problem
from unpend.errors import UnpendError

_COMMANDS = ("why", "fix", "coverage", "pools", "check", "whatif", "decode", "snapshot", "demo", "completion")
COMPLETE_VARIABLE = "_UNPEND_COMPLETE"
_INTERRUPTED = 130


class _Commands(click.Group):
    """`why` is the default command and, as in kubectl, flags may stand before the command."""

    def list_commands(self, ctx: click.Context) -> list[str]:  # noqa: ARG002
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"unpend.cli.{cmd_name}").command
        if ctx.resilient_parsing:
            from unpend.cli.completion import add_completion_types

            add_completion_types(command, _COMMANDS if ctx.meta.get("unnamed") else ())
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"]:
            args = [*args[1:2], "--help"]
        # kubectl also takes -n=shop, which click would read as the value "=shop".
        args = [part for arg in args for part in (arg.split("=", 1) if arg[:3] in ("-n=", "-l=", "-o=") else (arg,))]
        if args[:1] in (["-h"], ["--help"], ["--version"]):
            return super().parse_args(ctx, args)
        at = self._first_word(ctx, args)
        word = args[at] if at < len(args) else None
        ctx.meta["unnamed"] = word is None
        return super().parse_args(ctx, [word, *args[:at], *args[at + 1 :]] if word in _COMMANDS else ["why", *args])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if why := self.get_command(ctx, "why"):
            with formatter.section("Options of why"):
                formatter.write_dl([record for one in why.params if (record := one.get_help_record(ctx))])
            why.format_epilog(ctx, formatter)

    def _first_word(self, ctx: click.Context, args: list[str]) -> int:
        at = 0
        while at < len(args) and args[at].startswith("-"):
            at += 2 if self._takes_value(ctx, args[at]) else 1
        return at

    def _takes_value(self, ctx: click.Context, flag: str) -> bool:
        commands = filter(None, (self.get_command(ctx, name) for name in _COMMANDS if "=" not in flag))
        options = (one for command in commands for one in command.params if isinstance(one, click.Option))
        return next((not one.is_flag for one in options if flag in one.opts), False)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]}, no_args_is_help=False)
@click.version_option(__version__, prog_name="unpend", message="%(prog)s %(version)s")
def group() -> None:
    """Says why a Kubernetes pod is not running. With no command it runs `why`."""


def run_cli(arguments: Sequence[str]) -> int:
    name = "kubectl unpend" if os.path.basename(sys.argv[0]).startswith("kubectl-") else "unpend"  # noqa: PTH119
    try:
        return int(
            group.main(list(arguments), prog_name=name, complete_var=COMPLETE_VARIABLE, standalone_mode=False) or 0
        )
    except click.ClickException as error:
        print_problem("error", f"{error.format_message()} (see {name} --help)")
        return 2
    except UnpendError as error:
        print_problem("error", str(error))
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED


def main() -> None:
    # A large cluster is millions of objects without cycles, which the collector would only walk again and again.
    gc.disable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run_cli(sys.argv[1:])
    gc.freeze()  # or they would be freed one by one at exit
    sys.exit(code)
