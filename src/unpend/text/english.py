"""Small pieces of English: amounts, lists, counts and quotations."""

from collections.abc import Iterable

from unpend.text.credentials import hide_credentials

_BINARY = (("Ti", 1 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20))
_DECIMAL = (("G", 10**9), ("M", 10**6), ("Ki", 1 << 10))
_LONGEST_QUOTE = 400


def format_amount(resource: str, value: int, *, round_up: bool = False) -> str:
    """From the scheduler's units. Round needs up and room down, so that a shortfall never reads as a fit."""
    if resource == "cpu":
        return f"{value}m" if value % 1000 else str(value // 1000)
    if not value or not (resource in ("memory", "storage", "ephemeral-storage") or resource.startswith("hugepages-")):
        return str(value)
    for suffix, size in _BINARY + _DECIMAL:
        if value % size == 0 and (suffix != "Ki" or value < 1 << 20):
            return f"{value // size}{suffix}"
    if value < 1 << 20:
        return format_count(value, "byte")
    return f"{-(-value >> 20) if round_up else value >> 20}Mi"


def format_resource(resource: str) -> str:
    return {"cpu": "CPU", "ephemeral-storage": "ephemeral storage"}.get(resource, resource)


def format_count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def format_list(items: Iterable[str], most: int = 5, *, total: int | None = None, last: str = "and") -> str:
    """`a, b and c`, or `a, b and 7 more`. `total` is for a list that has been cut short already."""
    shown = list(dict.fromkeys(items))
    left = max(total or 0, len(shown)) - min(most, len(shown))
    shown = [*shown[:most], f"{left} more"] if left else shown
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def format_quote(text: str) -> str:
    """Someone else's words on one line, without a full stop. A long one keeps its end, where Go puts the cause."""
    line = " ".join(hide_credentials(text).split()).rstrip(".")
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
    """Leaves out the empty ones."""
    return " ".join(filter(None, sentences))
