"""A dry run charges a quota for an object and for its successor, though the two never exist together."""

import re

from unpend.model.quantities import parse_quantity

_REFUSAL = re.compile(r"exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)$")


def is_quota_exceeded(said: str) -> bool:
    return "exceeded quota: " in said


def fits_quota_after_delete(of_successor: str, of_original: str) -> bool:
    """From what the server says to creating each of the two. A share that it does not name counts as none."""
    new, old = _REFUSAL.search(of_successor), _REFUSAL.search(of_original)
    if not new:
        return False
    try:
        requested, used, limits = map(_amounts, new.groups()[1:])
        freed = _amounts(old[2]) if old and old[1] == new[1] else {}
        return all(used[name] - freed.get(name, 0) + requested[name] <= limits[name] for name in requested)
    except (KeyError, ValueError):  # the message was cut short
        return False


def _amounts(listed: str) -> dict[str, int]:
    return {name: parse_quantity(amount) for name, amount in (pair.split("=") for pair in listed.split(","))}
