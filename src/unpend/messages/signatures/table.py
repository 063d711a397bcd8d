"""All signatures, in the order in which they are tried."""

import re
from functools import cache

from unpend.messages.signatures import not_created, refused, starting, waiting
from unpend.messages.signatures.signature import Signature

# The first match wins, so a specific form must stand before any form that would also match it.
SIGNATURES = (*not_created.SIGNATURES, *starting.SIGNATURES, *refused.SIGNATURES, *waiting.SIGNATURES)
# Enough for any event. A longer status message says what matters in its first part.
_MAX_SEARCHED_LENGTH = 4096


def match_signature(text: str) -> tuple[Signature, dict[str, str]] | None:
    """The first signature that the text has, with the values of its pattern's groups."""
    for signature, pattern in _compile_patterns():
        if match := pattern.search(text, 0, _MAX_SEARCHED_LENGTH):
            return signature, match.groupdict("")
    return None


@cache
def _compile_patterns() -> list[tuple[Signature, re.Pattern[str]]]:
    return [(signature, re.compile(signature.pattern, re.DOTALL)) for signature in SIGNATURES]
