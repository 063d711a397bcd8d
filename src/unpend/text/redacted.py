"""What stands in a snapshot for a value that was left out."""

import msgspec

# Followed by a number. Stored snapshots hold it, so it can never change.
REDACTED_PREFIX = "unpend/redacted"


def contains_redacted_value(value: object) -> bool:
    """Such a value must never be written to a cluster."""
    return REDACTED_PREFIX.encode() in msgspec.json.encode(value).replace(b"~1", b"/")


def is_redacted(value: object) -> bool:
    """For a whole value: text, a list of words, or annotations."""
    return any(str(one).startswith(REDACTED_PREFIX) for one in (value if isinstance(value, (list, dict)) else [value]))
