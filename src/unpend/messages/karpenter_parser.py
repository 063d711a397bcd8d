"""Karpenter's reasons for making no node. It gives one for each NodePool, and no counts."""

import re

from unpend.messages.parsed import MessageReason, ParsedMessage

# kube-scheduler logs "Unable to schedule pod; no fit".
OPENING_PATTERN = r"(?:Failed to|Unable to|[Cc]ould not) schedule pod(?: [a-z0-9./-]{1,320}(?=,))?(?:,|$)"
# In a JSON log the errors stand apart from the opening.
ERROR_PATTERN = (
    r"incompatible with (?:nodepool|provisioner)|incompatible requirements, |did not tolerate (?:taint |\S{1,400}:No)"
    r"|no instance type (?:satisfied|met|has|which)|all available instance types exceed|no (?:dynamic )?nodepools found"
    r"|node limits have been exhausted|nodepool requirements filtered out|unsatisfiable topology constraint"
)
_FACTS = {
    "pool": r'(?:nodepool|provisioner):? "([^"]{1,253})"|\(NodePool=([\w.-]{1,253})',
    "taint": r"did not tolerate (?:taint \(taint=)?([^\s()]{1,400})",
    "label": r'label "([^"]{1,320})" does not have known values',
    "typo": r'typo of "([^"]{1,320})"',
    "key": r"incompatible requirements, (?:.{0,200}, )??key ([^\s,]{1,320})",
    "resources": r"resources[ =]\{([^{}]{1,400})\}",
}
# By the first entry that an error contains.
_CODES = (
    ("did not tolerate", "taint"),
    ("exceed limits for", "max-size"),
    ("exceed provisioner limits", "max-size"),
    ("node limits have been exhausted", "max-size"),
    ("no instance type", "no-instance-type"),
    ("minValues requirement", "no-instance-type"),
    ("filtered out all available instance types", "no-instance-type"),
    ("unsatisfiable topology constraint for pod anti-affinity", "pod-anti-affinity"),
    ("unsatisfiable topology constraint for pod affinity", "pod-affinity"),
    ("unsatisfiable topology constraint", "topology-spread"),
    ("checking host port usage", "host-port"),
    ("incompatible requirements", "node-affinity"),
)


def parse_karpenter_message(text: str) -> ParsedMessage | None:
    opening = re.search(OPENING_PATTERN, text)
    if not opening and not re.match(ERROR_PATTERN, text):
        return None
    errors = [
        error for part in re.split(r";(?: |$)", text[opening.end() if opening else 0 :]) if (error := part.strip(" ,"))
    ]
    cut_off = bool(errors) and _stops_short(errors[-1])
    return ParsedMessage("karpenter", [_reason(error) for error in errors], cut_off=cut_off, is_fragment=not opening)


def _stops_short(error: str) -> bool:
    unclosed = sum(map(error.count, "([{")) > sum(map(error.count, ")]}"))
    # The cause follows the DaemonSets' overhead.
    causeless = bool(re.search(r"overhead=\{[^{}]{0,400}\}$", error)) or "incompatible with nodepool".startswith(error)
    return unclosed or causeless or error.endswith("...")


def _reason(error: str) -> MessageReason:
    facts = {
        name: found[found.lastindex or 0] for name, pattern in _FACTS.items() if (found := re.search(pattern, error))
    }
    return MessageReason(next((code for words, code in _CODES if words in error), "other"), error, facts=facts)
