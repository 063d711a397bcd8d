"""Puts shell commands together for pasting."""

from collections.abc import Iterable


def chain_commands(commands: Iterable[str]) -> str:
    """Gives each a line, and lets it run only if the one before has succeeded.

    A shell goes on after a pasted line has failed, and would delete a pod although its template is not mended.
    """
    return " &&\n".join(commands)
