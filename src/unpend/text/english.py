"""Small pieces of English: amounts, lists, counts and quotations."""

from collections.abc import Iterable
from datetime import timedelta

from unpend.text.credentials import hide_credentials

_KIBIBYTE = 1 << 10
_MEBIBYTE = 1 << 20
_GIBIBYTE = 1 << 30
# From here on, a sentence says 400.1Gi for 409650Mi. A round figure, as a fix would set it, stays as it is.
_LONG_IN_MEBIBYTES = 100 * _GIBIBYTE
# An amount of bytes is written in the first of these that divides it.
_EXACT_UNITS = (("Ti", 1 << 40), ("Gi", _GIBIBYTE), ("Mi", _MEBIBYTE), ("G", 10**9), ("M", 10**6))
_LONGEST_QUOTE = 400
_TIME_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def format_quantity(resource: str, value: int, *, round_up: bool = False) -> str:
    """Like `format_amount`, but as a manifest has it: whole CPUs have no unit, and bytes have no decimals."""
    if resource == "cpu" and not value % 1000:
        return str(value // 1000)
    if value and _is_in_bytes(resource):
        return _format_bytes(value, round_up=round_up)
    return format_amount(resource, value, round_up=round_up)


def format_named_amount(resource: str, value: int, *, round_up: bool = False) -> str:
    """Like `format_amount`, with the resource's name: `500m CPU`, `2 CPUs` or `1Gi memory`."""
    amount = format_amount(resource, value, round_up=round_up)
    return amount if _is_whole_cpus(resource, value) else f"{amount} {format_resource(resource)}"


def _is_whole_cpus(resource: str, value: int) -> bool:
    return resource == "cpu" and value > 0 and not value % 1000


def format_amount(resource: str, value: int, *, round_up: bool = False) -> str:
    """Writes, with its unit, an amount that is given in the scheduler's units: millicores, bytes or a count.

    Round what is needed up, and what is free down, so that a shortfall never reads as a fit.
    """
    if _is_whole_cpus(resource, value):
        return format_count(value // 1000, "CPU")
    if resource == "cpu":
        return f"{value}m"
    if not (value and _is_in_bytes(resource)):
        return str(value)
    text = _format_bytes(value, round_up=round_up)
    if value < _LONG_IN_MEBIBYTES or not text.endswith("Mi") or text.endswith("00Mi"):
        return text
    tenths, rest = divmod(value * 10, _GIBIBYTE)
    whole, tenth = divmod(tenths + (round_up and rest > 0), 10)
    return f"{whole}.{tenth}Gi" if tenth else f"{whole}Gi"


def _is_in_bytes(resource: str) -> bool:
    return resource in ("memory", "storage", "ephemeral-storage") or resource.startswith("hugepages-")


def _format_bytes(value: int, *, round_up: bool) -> str:
    for suffix, size in _EXACT_UNITS:
        if value % size == 0:
            return f"{value // size}{suffix}"
    if value >= _MEBIBYTE:
        # It is no whole number of mebibytes, so rounding up always adds one.
        mebibytes = value // _MEBIBYTE
        return f"{mebibytes + 1 if round_up else mebibytes}Mi"
    if value % _KIBIBYTE == 0:
        return f"{value // _KIBIBYTE}Ki"
    return format_count(value, "byte")


def format_resource(resource: str) -> str:
    return {"cpu": "CPU", "ephemeral-storage": "ephemeral storage"}.get(resource, resource)


def format_count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def format_duration(duration: timedelta) -> str:
    """Writes `40s`, `12m`, `3h` or `2d`, in the largest unit of which there are at least two."""
    seconds = max(int(duration.total_seconds()), 0)
    for unit, size in _TIME_UNITS:
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def format_list(items: Iterable[str], most: int = 5, *, total: int | None = None, last: str = "and") -> str:
    """Writes `a, b and c`, or `a, b and 7 more` if there are more than `most`. Repeated items count once.

    `total` is for a list that has been cut short already. `last` is the word before the last item.
    """
    distinct_items = list(dict.fromkeys(items))
    shown = distinct_items[:most]
    omitted_count = max(total or 0, len(distinct_items)) - len(shown)
    if omitted_count:
        shown.append(f"{omitted_count} more")
    if len(shown) <= 1:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}"


def to_safe_line(text: str) -> str:
    """Puts someone else's words on one line, without credentials or a full stop."""
    return " ".join(hide_credentials(text).split()).rstrip(".")


def format_quote(text: str) -> str:
    """Like `to_safe_line`, but a long quote loses its middle. It keeps its end, where Go puts the cause."""
    line = to_safe_line(text)
    half = _LONGEST_QUOTE // 2
    return line if len(line) <= _LONGEST_QUOTE else f"{line[:half]} ... {line[-half:]}"


def upper_first(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def lower_first(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def to_clause(sentence: str) -> str:
    """Readies a sentence to stand inside another."""
    return lower_first(sentence).rstrip(".")


def join_sentences(*sentences: str) -> str:
    """Joins sentences with spaces, and leaves out those that are empty."""
    return " ".join(filter(None, sentences))
