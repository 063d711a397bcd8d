"""Failures that end a command with one line and an exit code."""


class UnpendError(Exception):
    """The base of every failure that unpend expects. Its text is one line that names the cause."""

    exit_code = 2


class InputError(UnpendError):
    """The command was used wrongly, or a file cannot be understood."""


class ClusterError(UnpendError):
    """The cluster is unreachable, or refuses to show the pods that were asked about."""

    exit_code = 3


def to_one_line(text: str) -> str:
    """Makes text from a server or another program fit for an error: short, on one line, with no control characters."""
    printable = "".join(character if character.isprintable() else " " for character in text[:400])
    return " ".join(printable.split())
