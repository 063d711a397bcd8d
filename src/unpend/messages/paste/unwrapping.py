"""Undoes what terminals, JSON, YAML and Markdown do to a message, so that each stands whole on one line."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from unpend.messages import reason_parser
from unpend.text import scheduler_phrases as w

_BORDER = "\N{BOX DRAWINGS LIGHT VERTICAL}"
_REPLACEMENTS = (
    ("\r\n", "\n"),
    ("\r", "\n"),
    ('\\\\\\"', '"'),
    ('\\"', '"'),
    ("**", ""),
    ("n''t", "n't"),
    ("d''s", "d's"),
    ("e''s", "e's"),
    ("\N{BOX DRAWINGS HEAVY VERTICAL}", _BORDER),
    ("\N{BOX DRAWINGS DOUBLE VERTICAL}", _BORDER),
    ("\N{NO-BREAK SPACE}", " "),
    ("\N{ZERO WIDTH SPACE}", ""),
    ("\N{ZERO WIDTH NO-BREAK SPACE}", ""),
    ("\N{LEFT SINGLE QUOTATION MARK}", "'"),
    ("\N{RIGHT SINGLE QUOTATION MARK}", "'"),
    ("\N{LEFT DOUBLE QUOTATION MARK}", '"'),
    ("\N{RIGHT DOUBLE QUOTATION MARK}", '"'),
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_ENTITY = re.compile(r"&(?:quot|apos|amp|lt|gt|nbsp|#[0-9]{2,4}|#x[0-9a-fA-F]{2,4});")
# Last: the fold of a double-quoted YAML string.
_ESCAPE = re.compile(r"""\\\\{0,3}(?:u(00[0-9a-fA-F]{2})|([nrt'"/()\[\]_])|\n *+(?:\\(?= ))?)""")
_CONTROLS = {"n": "\n", "r": "", "t": "\t"}
_QUOTATION = re.compile(r"(?: {0,3}> ?)++")

_MESSAGE_KEY = re.compile(r"[ -]*+(?=(?:[Mm]essage|note):)")
_KEY = re.compile(r'"?([\w./ -]{1,64})"?:(?: |$)')
_NEW_RECORD = re.compile(
    r'(?:Warning|Normal)\b|[IWEF][0-9]{4} |[0-9]{4}[-/][0-9]{2}|(?:[0-9]{1,4}[smhd]){1,2}\s|<unknown>|\{"|```|time='
)
_MORE_REASONS = re.compile(r", [0-9]{1,9} (?:node|Insufficient|Too many)|preemption: ")
_OWN_MESSAGE = re.compile(r"\s(?:Warning|Normal)\s|\S {2,64}\S|trigger scale-up|(?<!preemption: )\b0/[0-9]{1,9} nodes")
_REST_OF_DOMAIN = re.compile(r"(?:com|io|ai|dev|org|sh)/[a-z]")
_OPEN_TAINT = re.compile(r"taint \{[^{}]*+$")
_PHRASES = (
    *reason_parser.KNOWN_WORDINGS,
    w.NO_NODES,
    w.READ_WRITE_ONCE_POD,
    w.READ_WRITE_ONCE_POD_TO_1_33,
    w.DEVICE_ELSEWHERE,
    w.CLAIM_DEALLOCATED,
    w.NO_CLAIMS_TO_DEALLOCATE,
    w.STILL_NOT_SCHEDULABLE,
    w.PREEMPTION_NOT_HELPFUL,
    w.NO_VICTIMS,
    "nodes are available: preemption: taints taint(s) tolerate",
    "No nodes are available that match all of the following predicates: fit failure summary on node",
    "pod didn't trigger scale-up: (it wouldn't fit if a new node is added):",
    "Pod was rejected: Predicate TaintToleration failed: Marking for deletion",
    "Node didn't have enough resource: requested: used: capacity: limited: exceeded quota: is forbidden: must specify",
    "Failed to schedule pod incompatible with nodepool provisioner daemonset overhead did not tolerate requirements",
    "no instance type satisfied resources label does not have known values",
)
_PUNCTUATION = ",.:;'\"`"
_WORDS = frozenset(word.strip(_PUNCTUATION) for phrase in _PHRASES for word in phrase.split()) - {""}
_WORDS_BEFORE_COLON = frozenset(word[:-1] for phrase in _PHRASES for word in phrase.split() if word.endswith(":"))
_NUMBER = re.compile(r"(?:0/)?[0-9]{1,9}")
# The end of a row that is looked at. It keeps a join as cheap on a long row as on a short one.
_TAIL = 400


class _Row(NamedTuple):
    text: str
    # It reaches the border of its box, so it may end in mid-word.
    full: bool = False


def unwrap_lines(paste: str) -> Iterator[str]:
    parts: list[str] = []
    above = _Row("")
    for row in map(_unboxed, _unescaped(paste).split("\n")):
        joint = _joint(parts[0], above, row.text) if parts and row.text.strip() else None
        if joint is None:
            if parts:
                yield "".join(parts)
            parts = [row.text.rstrip()] if row.text.strip() else []
        else:
            parts += [joint, row.text.strip()]
        above = row
    if parts:
        yield "".join(parts)


def _unescaped(text: str) -> str:
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _COLOUR.sub("", text))
    for old, new in _REPLACEMENTS:
        text = text.replace(old, new)
    return _ESCAPE.sub(
        lambda found: chr(int(found[1], 16)) if found[1] else _CONTROLS.get(found[2], found[2] or ""), text
    )


def _unboxed(text: str) -> _Row:
    if quotation := _QUOTATION.match(text):
        text = text[quotation.end() :]
    if _BORDER not in text:
        return _Row(text)
    if text.lstrip(" `").startswith(_BORDER):
        text = text.partition(_BORDER)[2].removeprefix(" ")
    if not text.rstrip().endswith(_BORDER):
        return _Row(text)
    text = text.rpartition(_BORDER)[0].removesuffix(" ")
    return _Row(text, full=not text.endswith(" "))


def _joint(first: str, above: _Row, text: str) -> str | None:
    """What joins a row to the one above: a space, nothing in mid-word, or None if it starts a line of its own."""
    start = text.lstrip()
    if (key := _MESSAGE_KEY.match(first, 0, _TAIL)) and len(text) - len(start) > key.end():
        return " "
    if _NEW_RECORD.match(start):
        return None
    end = above.text[-_TAIL:]
    before, head = end.rsplit(None, 3)[-3:] or [""], start[:_TAIL].split(None, 1)[0]
    touching = not end[-1].isspace() and not text[0].isspace()
    if touching and _is_one_word(before[-1], head):
        return ""
    open_taint = bool(_OPEN_TAINT.search(end))
    if not (above.full or open_taint or _reads_on(before, start)):
        return None
    # A short word could as well be the end of a name.
    starts_word = head[0] == "{" or (_is_known(head) and len(head.strip(_PUNCTUATION)) > 2 and not open_taint)
    apart = starts_word or _is_known(before[-1]) or before[-1].endswith(tuple(",:;}"))
    return "" if touching and not apart else " "


def _is_one_word(tail: str, head: str) -> bool:
    if head[0] in ",.:;" and _is_known(tail):
        return True
    if tail.endswith("0") and head[0] == "/":
        return True
    if tail.endswith(".") and _REST_OF_DOMAIN.match(head):
        return not _is_known(tail)
    return _is_known(tail + head) and not tail.endswith(tuple(",.:"))


def _reads_on(before: list[str], start: str) -> bool:
    """Whether a row goes on in the words of a message, after one that stops short."""
    words = start[:_TAIL].split(None, 2)
    more_reasons = bool(_MORE_REASONS.search(start, 0, _TAIL)) and not _OWN_MESSAGE.search(start, 0, _TAIL)
    key = _KEY.match(start)
    if key and not _WORDS_BEFORE_COLON.intersection(key[1].split()[-1:]):
        return not start[0].isupper() and any(map(_is_known, before)) and more_reasons
    if before[-1].endswith((".", "`", '"')):
        return start.startswith((w.PREEMPTION_PREFIX.strip(), "no new", "still not"))
    after_count = len(before) > 1 and before[-2].endswith((",", ":")) and before[-1].isdigit()
    if not after_count and not any(
        word.strip(_PUNCTUATION) in _WORDS or word.startswith("0/") or word.endswith("},") for word in before
    ):
        return False
    return (
        all(map(_is_known, words[:2]))
        or start.startswith("taint {")
        or (after_count and words[0] == "Insufficient")
        or before[-1] in ("Insufficient", "taint", "requested:", "used:", "limited:", "quota:")
        or more_reasons
    )


def _is_known(word: str) -> bool:
    bare = word.strip(_PUNCTUATION)
    return bare in _WORDS or bool(_NUMBER.fullmatch(bare))
