"""Karpenter's reasons for making no node. It gives one for each NodePool, and no counts."""

import re

from unpend.messages.readings import Message, Reason

_OPENING = re.compile(r"(?:Failed|Unable) to schedule pod\b|[Cc]ould not schedule pod\b")
# By the first entry that an error contains.
_CODES = (
    ("did not tolerate", "taint"),
    ("exceed limits for", "max-size"),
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


def read(text: str) -> Message | None:
    if not (opening := _OPENING.search(text)):
        return None
    errors = (part.strip(" ,") for part in text[opening.end() :].split("; "))
    return Message(
        "karpenter", [Reason(next((c for words, c in _CODES if words in one), "other"), one) for one in errors if one]
    )
