"""cluster-autoscaler's reasons for adding no node. Its counts are of node groups."""

import re

from unpend.messages import reasons
from unpend.messages.readings import Message

NO_SCALE_UP = r"[Pp]od didn.?t trigger scale-up"
# In its log, for one pod and one group.
ONE_GROUP = r"can.?t be scheduled on \S{1,512}, predicate (?:checking error|failed): |predicate checking error: "
_BEFORE_REASONS = r"(?: \(it wouldn.?t fit if a new node is added\))?:?"
_AFTER_LOGGED_REASONS = r"; predicateName=|; debugInfo=|, taints on node: | \(predicate | \(debugInfo"
_BEFORE_LOGGED_REASONS = r'\breason: |predicateReasons=\[|^predicate "\w+" didn.t pass \('


def read(text: str) -> Message | None:
    if opening := re.search(NO_SCALE_UP + _BEFORE_REASONS, text):
        found, cut_off = reasons.listed(text[opening.end() :])
        return Message("cluster-autoscaler", found, cut_off=cut_off)
    if opening := re.search(ONE_GROUP, text):
        said = re.split(_AFTER_LOGGED_REASONS, text[opening.end() :], maxsplit=1)[0]
        said = re.split(_BEFORE_LOGGED_REASONS, said)[-1].removesuffix("]")
        parts = [reasons.listed(part) for part in re.split(r", (?=Insufficient |Too many pods|node\(s\) )", said)]
        return Message("cluster-autoscaler", [one for found, _ in parts for one in found], cut_off=parts[-1][1])
    return None
