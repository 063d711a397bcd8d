"""Finds where each message starts and ends in a line of other text."""
# ruff: noqa: E501 - one opening to a line

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from unpend.messages import autoscaler_parser, karpenter_parser, parsing, reason_parser, scheduler_parser
from unpend.messages.parsed import ParsedMessage
from unpend.text import credentials
from unpend.text import scheduler_phrases as w

# Each pattern is tried only on a line that holds one of its words, which is what makes a large log fast.
_OPENINGS = tuple((words, re.compile(pattern)) for words, pattern in (
    (("available",), rf"(?=[p0n])(?:(?:{w.PREEMPTION_PREFIX})?{scheduler_parser.NODES_AVAILABLE_PATTERN}|{w.NO_NODES})"),
    (("predicates:", "fit failure"), f"{scheduler_parser.LEGACY_PREDICATES_PATTERN}|{scheduler_parser.LEGACY_FIT_FAILURE_PATTERN}"),
    (("olumeClaim", "olumeclaim", "resourceclaim", "ind volumes", "ing volumes"), scheduler_parser.POD_REASON_PATTERN),
    (("node(s)", "nsufficient ", "many pods", "prefilter"), rf"(?=[0-9nIiT])(?:^|(?<=[ `\"'(\t]))(?:(?=[0-9]|node)|(?<![\w,] )){scheduler_parser.NODE_REASON_PATTERN}"),
    (("scheduling gates", "in gang", "pod group"), r"Scheduling is blocked due|[0-9]{1,9}/[0-9]{1,9} tasks in gang|pod group is not ready"),
    (("scale-up",), rf"{autoscaler_parser.NO_SCALE_UP_PATTERN}|[Pp]od triggered scale-up"),
    (("be scheduled on", "predicate checking"), autoscaler_parser.NODE_GROUP_LOG_PATTERN),
    (("Scale-up f", "ode group", "scale up in", "total nodes", "to register"), r"Scale-up failed for|Nodes added to group|Node scale up in zones|Skipping node group|Node group \S{1,512} is not ready|Max total nodes in"),
    (("schedule pod", "should schedule"), rf"{karpenter_parser.OPENING_PATTERN}|(?<=\")could not schedule pod|Pod should schedule on"),
    (("incompatible", "not tolerate", "instance type", "nodepool", "unsatisfiable"), karpenter_parser.ERROR_PATTERN),
    (("Predicate ", "resource: ", "had condition"), r"Predicate \w{1,64} failed|Node didn't have enough resource: |The node (?:had condition|was low on resource): "),
    (("was rejected", "Allocate failed", "to admit pod", "Topology locality", "AppArmor", "node features", "GroupsPolicy=", "admission failure"), r"Pod was rejected|Allocate failed due|Failed to admit pod as|Resources cannot be allocated|Cannot enforce AppArmor|Pod requires node features|SupplementalGroupsPolicy=Strict|Unexpected error while attempting"),
    (("OutOf",), r"0/[0-9]{1,3} ++OutOf\S"),
    (("for deletion Pod", "Taint manager"), r"Marking for deletion Pod |Taint manager: deleting"),
    (("forbidden", "quota", "violates PodS"), r'[Pp]ods? "[^" ]{0,253}" is forbidden: (?!User )|(?:[Ee]xceeded|[Ff]ailed) quota: |violates PodSecurity'),
    (("Error creating",), r"(?<=Error creating: )\S"),
    ((' image "', "Volume.", "Multi-Attach", "mount volumes", "pod sandbox", "provision volume", "Error: "), r"(?:Failed to pull|Back-off pulling) image |(?:Mount|Map|Attach)Volume\.\w{1,32} failed|Multi-Attach error|Unable to (?:attach or )?mount volumes|Failed (?:to )?create pod sandbox|[Ff]ailed to provision volume|(?<=Error: )(?:secret \"|configmap \"|couldn't find key )"),
))  # fmt: skip
_WORDS = tuple((word, pattern) for words, pattern in _OPENINGS for word in words)
# A row of `kubectl describe` whose text is of no known form.
_SCHEDULERS_ROW = re.compile(r"FailedScheduling\s[^|]{0,80}?scheduler\s++(?!skip schedule)(?=\S)")

# A message ends at the quote that encloses it, at a column's edge, or where the next one starts.
_EXTENT = re.compile(
    r"""(?:[^"'`\t <\u2502]++"""
    r"""|(?<=[ ={(\[:,])"(?![,}\]\s])[^"]{0,1024}+"|(?<= )`[^`]{1,512}+`|(?<= )'[^' ]{1,512}+'|'(?=[a-z])"""
    r"""|<(?!/|br)|(?<=preemption:) | {1,64}+(?=OutOf)"""
    rf"""| (?!  |\||\s?(?:Warning|Normal) |0/[0-9]{{1,9}} nodes|{autoscaler_parser.NO_SCALE_UP_PATTERN}|\{{"commit"))*+"""
)
_LONGEST = 16384
_BATCH = 200


class MessageSpan(NamedTuple):
    message: ParsedMessage
    start: int
    end: int


def find_messages(lines: Iterable[str]) -> Iterator[tuple[str, list[MessageSpan]]]:
    """Each line, with its messages."""
    remaining = iter(lines)
    while batch := list(islice(remaining, _BATCH)):
        together = "\n".join(batch)
        words = [(word, pattern) for word, pattern in _WORDS if word in together]
        for line in batch:
            yield line, _messages_in(line, {pattern for word, pattern in words if word in line})


def _messages_in(line: str, patterns: set[re.Pattern[str]]) -> list[MessageSpan]:
    found: list[MessageSpan] = []
    end = 0
    for start in sorted({opening.start() for pattern in patterns for opening in pattern.finditer(line)}):
        if start < end:
            continue
        end = _end(line, start)
        if message := _read(line[start:end]):
            if found and message.is_fragment and message.source == found[-1].message.source == "karpenter":
                found[-1] = _with_errors(found[-1], message, end)
            else:
                found.append(MessageSpan(message, start, end))
    if not found and (row := _SCHEDULERS_ROW.search(line)):
        end = _end(line, row.end())
        if said := credentials.hide_credentials(line[row.end() : end]).strip():
            return [MessageSpan(ParsedMessage("scheduler", [reason_parser.classify_reason(said)]), row.end(), end)]
    return [one for one in found if one.message.reasons or one.message.source != "karpenter"]


def _end(line: str, start: int) -> int:
    extent = _EXTENT.match(line, start, start + _LONGEST)
    return extent.end() if extent else start


@lru_cache(maxsize=4096)
def _read(text: str) -> ParsedMessage | None:
    return parsing.parse_message(credentials.hide_credentials(text.replace("`", "").strip()))


def _with_errors(whole: MessageSpan, errors: ParsedMessage, end: int) -> MessageSpan:
    """Karpenter's JSON log gives the opening, then the errors, then each error again."""
    if end - whole.start > 4 * _LONGEST:
        return whole
    known = whole.message.reasons
    details = {reason.detail for reason in known}
    fresh = [reason for reason in errors.reasons if reason.detail not in details]
    return MessageSpan(replace(whole.message, reasons=known + fresh, cut_off=errors.cut_off), whole.start, end)
