"""Shows what differs between two objects, field by field, without the values that may be secret."""

import json
from collections.abc import Iterator

from unpend.model.patches import FieldPath
from unpend.text.secrets import find_secrets, is_secret, walk_scalars

_HIDDEN = "(hidden)"
# Hiding anything shorter would garble the words around it.
_SHORTEST_SECRET = 6


def diff_objects(before: object, after: object) -> Iterator[str]:
    """Yields a `-` line for each value that goes, and a `+` line for each that comes."""
    old_values = dict(walk_scalars(before))
    new_values = dict(walk_scalars(after))
    for path in old_values | new_values:
        if old_values.get(path) == new_values.get(path):
            continue
        if path in old_values:
            yield f"- {_format_field(path, old_values[path])}"
        if path in new_values:
            yield f"+ {_format_field(path, new_values[path])}"


def hide_quoted_secrets(text: str, documents: object) -> str:
    """Hides the documents' secrets in a message of the server, which may quote an object when it refuses it."""
    secrets = {value for _, value in find_secrets(documents) if isinstance(value, str)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            json_escaped = json.dumps(secret)[1:-1]
            text = text.replace(secret, _HIDDEN).replace(json_escaped, _HIDDEN)
    return text


def _format_field(path: FieldPath, value: object) -> str:
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
    shown_value = _HIDDEN if is_secret(path, value) else json.dumps(value)
    return f"{field}: {shown_value}"
