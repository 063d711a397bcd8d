"""kube-scheduler's messages: "0/N nodes are available", its forerunners, and its parts when they stand alone."""

import re
from collections import Counter

from unpend.messages import reasons
from unpend.messages.readings import Message, Reason
from unpend.model import wordings as w

# The patterns are left to `re`'s own cache, so that importing this costs nothing. Volcano writes "unavailable".
COUNTS = rf"\b0/({reasons.NUMBER}) nodes (?:are )?(?:un)?available(?::|(?=\.?$))"
PREDICATES = r"No nodes are available that match all of the (?:following )?predicates:+|fit failure summary on nodes ?:"
NODE_BY_NODE = r"fit failure on node \([^()]{1,253}\): "
# What rejects a pod before any node is looked at. Old releases write it with no opening.
ABOUT_THE_POD = (
    r"pod has unbound (?:immediate )?PersistentVolumeClaims|PersistentVolumeClaim is not bound"
    r'|persistentvolumeclaim "?[^" ]{1,253}"? (?:not found|is being deleted|bound to non-existent)'
    r"|waiting for (?:ephemeral volume|dynamic resource) controller|binding volumes: |Failed to bind volumes"
)
ABOUT_NODES = (
    rf"(?:{reasons.NUMBER} )?(?:node\(s\) (?:had|did|were|exceed|unavailable)|Too many pods|{reasons.PREFILTERED}"
    r"|[Ii]nsufficient (?:cpu|memory|pods|ephemeral-storage|hugepages-|[a-z0-9.-]{1,253}/))"
)
_POST_FILTER = (
    rf"(?:^|\.) ?(?:{w.PREEMPTION}|{w.NO_CLAIMS}|{w.CLAIMS_KEPT}|{w.CLAIM_RELEASED}|{w.NO_DEVICE_STATE}\Z)"
    rf"|,? {w.PREEMPTION}"
)


def read(text: str) -> Message | None:
    if w.NO_NODES in text:
        return Message("scheduler", [Reason("no-nodes", w.NO_NODES)])
    if (opening := re.search(COUNTS, text)) and not text.endswith(w.PREEMPTION, 0, opening.start()):
        return _with_preemption(text[opening.end() :], reasons.number(opening[1]))
    if opening := re.search(PREDICATES, text):
        return _by_predicate(text[opening.end() :])
    if failures := re.split(NODE_BY_NODE, text)[1:]:
        counts = Counter(name.strip(" .") for failure in failures for name in failure.split(", "))
        return Message("scheduler", [reasons.coded(name, count) for name, count in counts.items() if name])
    return None


def read_fragment(text: str) -> Message | None:
    """Only at the start of the text, since other components quote these words."""
    if re.match(w.PREEMPTION + COUNTS, text):
        return Message("scheduler", [], cut_off=True, preemption=_preemption(text), fragment=True)
    if re.match(ABOUT_THE_POD, text):
        return _with_preemption(re.sub(r" \(repeated [0-9]+ times\)", "", text), None)
    return _with_preemption(text, None, fragment=True) if re.match(ABOUT_NODES, text) else None


def _with_preemption(text: str, total: int | None, *, fragment: bool = False) -> Message:
    listed, *post_filter = re.split(_POST_FILTER, text, maxsplit=1)
    found, cut_off = reasons.listed(listed + "." if post_filter else listed)
    return Message("scheduler", found, total, cut_off or not (found or post_filter), _preemption(text), fragment)


def _preemption(text: str) -> list[Reason]:
    said = text.partition(w.PREEMPTION)[2]
    opening = re.match(COUNTS, said)
    return reasons.listed(said[opening.end() :] if opening else said)[0]


def _by_predicate(text: str) -> Message:
    found, at = [], 0
    entry = re.compile(r",? *+([^(),]{1,320}) \(([0-9]{1,9})\)")
    while counted := entry.match(text, at):
        found.append(reasons.coded(counted[1], int(counted[2])))
        at = counted.end()
    return Message("scheduler", found, cut_off=not found or text.startswith(",", at))
