"""Recognises the placeholder that a snapshot has instead of a value that may be secret."""

import msgspec

# A number follows it. Stored snapshots hold it, so it can never change.
REDACTED_PREFIX = "unpend/redacted"


def contains_redacted_value(value: object) -> bool:
    """Whether a placeholder is anywhere in a manifest or a patch, which must then never be written to a cluster."""
    # In annotations the prefix is also a key, and the path of a patch writes its slash as `~1`.
    return REDACTED_PREFIX.encode() in msgspec.json.encode(value).replace(b"~1", b"/")


def is_redacted(value: object) -> bool:
    """Whether a field's own value was left out. The value is a string, a list of words, or a map of annotations."""
    if isinstance(value, list | dict):
        return any(str(item).startswith(REDACTED_PREFIX) for item in value)
    return str(value).startswith(REDACTED_PREFIX)
