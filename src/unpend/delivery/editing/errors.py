"""The error for a change that is valid, but cannot be made in the user's files."""


class UneditableError(Exception):
    """The user's files cannot carry a change. Its text is a clause that says why."""
