"""Finds where each message starts and ends in a line of other text."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from unpend.messages import autoscaler_parser, parsing, reason_parser
from unpend.messages.parsed import ParsedMessage
from unpend.messages.paste.openings import MESSAGE_OPENINGS
from unpend.text.credentials import hide_credentials

_MAX_MESSAGE_LENGTH = 16384
# For a Karpenter message that is put together from its errors.
_MAX_JOINED_LENGTH = 4 * _MAX_MESSAGE_LENGTH
# Keywords are first looked for in this many lines at once, so that each line is searched for only a few.
_LINES_PER_CHUNK = 200

_KEYWORDS_AND_PATTERNS = [(keyword, opening.pattern) for opening in MESSAGE_OPENINGS for keyword in opening.keywords]
# A row of `kubectl describe`, up to its message.
_FAILED_SCHEDULING_ROW = re.compile(r"FailedScheduling\s[^|]{0,80}?scheduler\s++(?!skip schedule)(?=\S)")

# After a space, these show that the message is over.
_AFTER_MESSAGE = (
    r"  |\|"  # The edge of a column.
    r"|\s?(?:Warning|Normal) "  # The next event.
    r"|0/[0-9]{1,9} nodes"  # The next message of the scheduler.
    rf"|{autoscaler_parser.NO_SCALE_UP_PATTERN}"  # The next message of the autoscaler.
    r'|\{"commit"'  # The fields that follow a message in Karpenter's log.
)
# A message ends at the quote that encloses it, at a column's edge, or where the next one starts.
# The repeats are possessive, as a guard against backtracking.
_MESSAGE_TEXT = re.compile(
    rf"""(?:
        [^"'`\t <\u2502]++                                  # Characters that cannot end a message.
      | (?<=[ ={{(\[:,]) " (?![,}}\]\s]) [^"]{{0,1024}}+ "  # Quotes that open and close inside it.
      | (?<=[ ]) ` [^`]{{1,512}}+ `
      | (?<=[ ]) ' [^' ]{{1,512}}+ '
      | ' (?=[a-z])                                         # An apostrophe.
      | < (?!/|br)                                          # Not a closing tag or a line break in HTML.
      | (?<=preemption:) [ ]                                # The "0/N nodes" after this is the same message.
      | [ ]{{1,64}}+ (?=OutOf)                              # Two columns of `kubectl get pods`.
      | [ ] (?!(?-x:{_AFTER_MESSAGE}))                      # Any other space.
    )*+""",
    re.VERBOSE,
)


class MessageSpan(NamedTuple):
    """A message, and where it stands in its line."""

    message: ParsedMessage
    start: int
    end: int


def find_messages(lines: Iterable[str]) -> Iterator[tuple[str, list[MessageSpan]]]:
    """Yields every line with the messages in it, even if it has none."""
    remaining_lines = iter(lines)
    while chunk := list(islice(remaining_lines, _LINES_PER_CHUNK)):
        chunk_text = "\n".join(chunk)
        candidates = [(keyword, pattern) for keyword, pattern in _KEYWORDS_AND_PATTERNS if keyword in chunk_text]
        for line in chunk:
            patterns = {pattern for keyword, pattern in candidates if keyword in line}
            yield line, _find_messages_in_line(line, patterns)


def _find_messages_in_line(line: str, opening_patterns: set[re.Pattern[str]]) -> list[MessageSpan]:
    starts = {opening.start() for pattern in opening_patterns for opening in pattern.finditer(line)}
    spans: list[MessageSpan] = []
    end = 0
    for start in sorted(starts):
        if start < end:
            continue
        end = _find_message_end(line, start)
        message = _parse_pasted_message(line[start:end])
        if not message:
            continue
        if spans and _is_more_karpenter_errors(message, spans[-1].message):
            spans[-1] = _with_more_errors(spans[-1], message, end)
        else:
            spans.append(MessageSpan(message, start, end))
    if not spans:
        return _find_unknown_scheduler_message(line)
    # Karpenter's opening says nothing without its errors.
    return [span for span in spans if span.message.reasons or span.message.source != "karpenter"]


def _find_unknown_scheduler_message(line: str) -> list[MessageSpan]:
    """Takes the text of a FailedScheduling event as a single reason, although it has no known form."""
    row = _FAILED_SCHEDULING_ROW.search(line)
    if not row:
        return []
    start = row.end()
    end = _find_message_end(line, start)
    text = hide_credentials(line[start:end]).strip()
    if not text:
        return []
    return [MessageSpan(ParsedMessage("scheduler", [reason_parser.classify_reason(text)]), start, end)]


def _find_message_end(line: str, start: int) -> int:
    match = _MESSAGE_TEXT.match(line, start, start + _MAX_MESSAGE_LENGTH)
    return match.end() if match else start


# A log repeats the same few messages.
@lru_cache(maxsize=4096)
def _parse_pasted_message(text: str) -> ParsedMessage | None:
    return parsing.parse_message(hide_credentials(text.replace("`", "").strip()))


def _is_more_karpenter_errors(message: ParsedMessage, previous: ParsedMessage) -> bool:
    return message.is_fragment and message.source == "karpenter" and previous.source == "karpenter"


def _with_more_errors(span: MessageSpan, errors: ParsedMessage, end: int) -> MessageSpan:
    """Adds the errors that a message lacks. Karpenter's JSON log gives the opening, the errors, and each one again."""
    if end - span.start > _MAX_JOINED_LENGTH:
        return span
    known_details = {reason.detail for reason in span.message.reasons}
    new_reasons = [reason for reason in errors.reasons if reason.detail not in known_details]
    message = replace(span.message, reasons=span.message.reasons + new_reasons, cut_off=errors.cut_off)
    return MessageSpan(message, span.start, end)
