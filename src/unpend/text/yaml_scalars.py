"""Tells what an unquoted YAML scalar means to kubectl, whose rules are not quite those of YAML 1.1 or 1.2."""

import math
import re
from functools import lru_cache

YamlScalar = str | int | float | bool | None

_LOWER_CASE_KEYWORDS: dict[str, YamlScalar] = {
    **dict.fromkeys(("y", "yes", "true", "on"), True),
    **dict.fromkeys(("n", "no", "false", "off"), False),
    **dict.fromkeys(("", "~", "null"), None),
}
# A keyword has three spellings: `yes`, `Yes` and `YES`. Any other, such as `yES`, is text.
_KEYWORDS = {
    spelling: value
    for keyword, value in _LOWER_CASE_KEYWORDS.items()
    for spelling in (keyword, keyword.title(), keyword.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(
    r"[-+]?(0[xX][0-9a-fA-F]{1,64}|0[oO][0-7]{1,64}|0[bB][01]{1,64}|(?P<bare_octal>0[0-7]{0,64})|[1-9][0-9]{0,19})"
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


@lru_cache(maxsize=16384)
def parse_yaml_scalar(text: str) -> YamlScalar:
    """Returns the boolean, null, number or text that an unquoted scalar stands for.

    Dates, `12:30` and `=` stay text. Raises ValueError for `.inf` and `.nan`, which JSON cannot hold.
    """
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a number that Kubernetes accepts; put it in quotes")
    number = _parse_number(text.replace("_", ""))
    return text if number is None else number


def _parse_number(digits: str) -> int | float | None:
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match["bare_octal"] else 0)
        if -(2**63) <= integer < 2**64:
            return integer
    if not _FLOAT.fullmatch(digits):
        return None
    number = float(digits)
    if not math.isfinite(number):
        return None
    if number.is_integer() and abs(number) < 2**63:
        return int(number)  # kubectl goes through JSON, where Go writes 1e3 as 1000
    return number
