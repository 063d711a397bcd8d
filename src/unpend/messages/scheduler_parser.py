"""kube-scheduler's messages: "0/N nodes are available", its forerunners, and its parts when they stand alone."""

import re
from collections import Counter

from unpend.messages import reason_parser
from unpend.messages.parsed import MessageReason, ParsedMessage
from unpend.text import scheduler_phrases as w

# The patterns are left to `re`'s own cache, so that importing this costs nothing. Volcano writes "unavailable".
NODES_AVAILABLE_PATTERN = rf"\b0/({reason_parser.COUNT_PATTERN}) nodes (?:are )?(?:un)?available(?::|(?=\.?$))"
LEGACY_PREDICATES_PATTERN = (
    r"No nodes are available that match all of the (?:following )?predicates:+|fit failure summary on nodes ?:"
)
LEGACY_FIT_FAILURE_PATTERN = r"fit failure on node \([^()]{1,253}\): "
# What rejects a pod before any node is looked at. Old releases write it with no opening.
POD_REASON_PATTERN = (
    r"pod has unbound (?:immediate )?PersistentVolumeClaims|PersistentVolumeClaim is not bound"
    r'|persistentvolumeclaim "?[^" ]{1,253}"? (?:not found|is being deleted|bound to non-existent)'
    r"|waiting for (?:ephemeral volume|dynamic resource) controller|binding volumes: |Failed to bind volumes"
)
NODE_REASON_PATTERN = (
    rf"(?:{reason_parser.COUNT_PATTERN} )?(?:node\(s\) (?:had|did|were|exceed|unavailable)|Too many pods|{reason_parser.FILTERED_BY_PREFILTER}"
    r"|[Ii]nsufficient (?:cpu|memory|pods|ephemeral-storage|hugepages-|[a-z0-9.-]{1,253}/))"
)
_POST_FILTER = (
    rf"(?:^|\.) ?(?:{w.PREEMPTION_PREFIX}|{w.NO_CLAIMS_TO_DEALLOCATE}|{w.STILL_NOT_SCHEDULABLE}|{w.CLAIM_DEALLOCATED}|{w.NO_DEVICE_STATE}\Z)"
    rf"|,? {w.PREEMPTION_PREFIX}"
)


def parse_scheduler_message(text: str) -> ParsedMessage | None:
    if w.NO_NODES in text:
        return ParsedMessage("scheduler", [MessageReason("no-nodes", w.NO_NODES)])
    if (opening := re.search(NODES_AVAILABLE_PATTERN, text)) and not text.endswith(
        w.PREEMPTION_PREFIX, 0, opening.start()
    ):
        return _with_preemption(text[opening.end() :], reason_parser.parse_count(opening[1]))
    if opening := re.search(LEGACY_PREDICATES_PATTERN, text):
        return _by_predicate(text[opening.end() :])
    if failures := re.split(LEGACY_FIT_FAILURE_PATTERN, text)[1:]:
        counts = Counter(name.strip(" .") for failure in failures for name in failure.split(", "))
        return ParsedMessage(
            "scheduler", [reason_parser.classify_reason(name, count) for name, count in counts.items() if name]
        )
    return None


def parse_scheduler_fragment(text: str) -> ParsedMessage | None:
    """Only at the start of the text, since other components quote these words."""
    if re.match(w.PREEMPTION_PREFIX + NODES_AVAILABLE_PATTERN, text):
        return ParsedMessage("scheduler", [], cut_off=True, preemption_reasons=_preemption(text), is_fragment=True)
    if re.match(POD_REASON_PATTERN, text):
        return _with_preemption(re.sub(r" \(repeated [0-9]+ times\)", "", text), None)
    return _with_preemption(text, None, fragment=True) if re.match(NODE_REASON_PATTERN, text) else None


def _with_preemption(text: str, total: int | None, *, fragment: bool = False) -> ParsedMessage:
    listed, *post_filter = re.split(_POST_FILTER, text, maxsplit=1)
    found, cut_off = reason_parser.parse_reason_list(listed + "." if post_filter else listed)
    return ParsedMessage("scheduler", found, total, cut_off or not (found or post_filter), _preemption(text), fragment)


def _preemption(text: str) -> list[MessageReason]:
    said = text.partition(w.PREEMPTION_PREFIX)[2]
    opening = re.match(NODES_AVAILABLE_PATTERN, said)
    return reason_parser.parse_reason_list(said[opening.end() :] if opening else said)[0]


def _by_predicate(text: str) -> ParsedMessage:
    found, at = [], 0
    entry = re.compile(r",? *+([^(),]{1,320}) \(([0-9]{1,9})\)")
    while counted := entry.match(text, at):
        found.append(reason_parser.classify_reason(counted[1], int(counted[2])))
        at = counted.end()
    return ParsedMessage("scheduler", found, cut_off=not found or text.startswith(",", at))
