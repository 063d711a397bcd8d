"""Reads the server's "exceeded quota" messages, to tell whether a recreated object will fit.

A dry run charges a quota for both an object and its replacement, although the two never exist together.
"""

import re

from unpend.model.quantities import parse_quantity

_QUOTA_MESSAGE = re.compile(
    r"exceeded quota: (?P<quota>\S+), requested: (?P<requested>\S+), used: (?P<used>\S+), limited: (?P<limited>\S+)$"
)


def is_quota_exceeded(message: str) -> bool:
    return "exceeded quota: " in message


def fits_quota_after_delete(replacement_message: str, original_message: str) -> bool:
    """Whether the replacement fits the quota once the original's share is free.

    The messages are the server's answers to creating each of the two. A share that it does not name counts as zero.
    """
    replacement = _QUOTA_MESSAGE.search(replacement_message)
    if not replacement:
        return False
    original = _QUOTA_MESSAGE.search(original_message)
    try:
        requested = _parse_amounts(replacement["requested"])
        used = _parse_amounts(replacement["used"])
        limits = _parse_amounts(replacement["limited"])
        freed = {}
        if original and original["quota"] == replacement["quota"]:
            freed = _parse_amounts(original["requested"])
        return all(used[name] - freed.get(name, 0) + requested[name] <= limits[name] for name in requested)
    except (KeyError, ValueError):  # the message was cut short
        return False


def _parse_amounts(text: str) -> dict[str, int]:
    """Parses a list such as `cpu=600m,memory=1Gi`."""
    pairs = (pair.split("=") for pair in text.split(","))
    return {name: parse_quantity(amount) for name, amount in pairs}
