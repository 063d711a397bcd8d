"""Failures that end a command with one line and an exit code."""


class UnpendError(Exception):
    """Its text is one line that names the cause."""

    exit_code = 2


class InputError(UnpendError):
    """Wrong usage, or a file that cannot be understood."""


class ClusterError(UnpendError):
    """The cluster is unreachable, or refuses the pods that were asked about."""

    exit_code = 3
