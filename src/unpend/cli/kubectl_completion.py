"""The program `kubectl_complete-unpend`, through which kubectl completes `kubectl unpend`."""

import sys

import click
from click.shell_completion import ShellComplete

from unpend.cli.main import group
from unpend.cli.shared_options import COMPLETE_VARIABLE

# The last line tells kubectl whether to offer file names too.
_OFFER_FILES = ":0"
_OFFER_NO_FILES = ":4"


def main() -> None:
    """The last argument is the unfinished word."""
    *finished, unfinished = sys.argv[1:] or [""]
    items = ShellComplete(group, {}, "unpend", COMPLETE_VARIABLE).get_completions(finished, unfinished)
    words = [item.value for item in items if item.type == "plain"]
    directive = _OFFER_NO_FILES if len(words) == len(items) else _OFFER_FILES
    click.echo("\n".join([*words, directive]))
