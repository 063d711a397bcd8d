"""What differs between two objects, field by field, without the values that may be secret."""

import json
from collections.abc import Iterator, Sequence

from unpend.model.patches import FieldPath, PatchOperation, parse_json_pointer

HIDDEN = "(hidden)"
_FREE_TEXT = frozenset({"annotations", "args", "command", "httpHeaders", "options", "parameters", "volumeAttributes"})
# Hiding anything shorter would garble the words around it.
_SHORTEST_SECRET = 6


def diff_objects(before: object, after: object) -> Iterator[str]:
    old, new = dict(_leaves(before)), dict(_leaves(after))
    for path in old | new:
        if path not in old or path not in new or old[path] != new[path]:
            yield from (_line(sign, path, side[path]) for sign, side in (("-", old), ("+", new)) if path in side)


def reveals_secrets(patch: Sequence[PatchOperation]) -> bool:
    values = (_leaves(one["value"], parse_json_pointer(one["path"])) for one in patch if "value" in one)
    return any(_is_secret(path) for leaves in values for path, _ in leaves)


def hide_quoted_secrets(text: str, documents: object) -> str:
    """The server may quote an object when it refuses it."""
    secrets = {value for path, value in _leaves(documents) if isinstance(value, str) and _is_secret(path)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN).replace(json.dumps(secret)[1:-1], HIDDEN)
    return text


def _leaves(value: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, object]]:
    if isinstance(value, (dict, list)) and value:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, step))
    elif value not in (None, {}, []):
        yield path, value


def _is_secret(path: FieldPath) -> bool:
    return not _FREE_TEXT.isdisjoint(path) or ("env" in path and path[-1] == "value")


def _line(sign: str, path: FieldPath, value: object) -> str:
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
    return f"{sign} {field}: {HIDDEN if _is_secret(path) else json.dumps(value)}"
