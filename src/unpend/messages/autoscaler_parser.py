"""cluster-autoscaler's reasons for adding no node. Its counts are of node groups."""

import re

from unpend.messages import reason_parser
from unpend.messages.parsed import ParsedMessage

NO_SCALE_UP_PATTERN = r"[Pp]od didn.?t trigger scale-up"
# In its log, for one pod and one group.
NODE_GROUP_LOG_PATTERN = (
    r"can.?t be scheduled on \S{1,512}, predicate (?:checking error|failed): |predicate checking error: "
)
_BEFORE_REASONS = r"(?: \(it wouldn.?t fit if a new node is added\))?:?"
_AFTER_LOGGED_REASONS = r"; predicateName=|; debugInfo=|, taints on node: | \(predicate | \(debugInfo"
_BEFORE_LOGGED_REASONS = r'\breason: |predicateReasons=\[|^predicate "\w+" didn.t pass \('


def parse_autoscaler_message(text: str) -> ParsedMessage | None:
    if opening := re.search(NO_SCALE_UP_PATTERN + _BEFORE_REASONS, text):
        found, cut_off = reason_parser.parse_reason_list(text[opening.end() :])
        return ParsedMessage("cluster-autoscaler", found, cut_off=cut_off)
    if opening := re.search(NODE_GROUP_LOG_PATTERN, text):
        said = re.split(_AFTER_LOGGED_REASONS, text[opening.end() :], maxsplit=1)[0]
        said = re.split(_BEFORE_LOGGED_REASONS, said)[-1].removesuffix("]")
        parts = [
            reason_parser.parse_reason_list(part)
            for part in re.split(r", (?=Insufficient |Too many pods|node\(s\) )", said)
        ]
        return ParsedMessage("cluster-autoscaler", [one for found, _ in parts for one in found], cut_off=parts[-1][1])
    return None
