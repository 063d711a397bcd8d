"""kube-scheduler's "0/N nodes are available", and the lists of reasons that the autoscaler borrows from it."""

import re

from unpend.messages.readings import Message, Reason
from unpend.model import wordings as w

_OPENING = re.compile(r"\b0/([0-9]{1,9}) nodes are available:")
_POST_FILTER = re.compile(
    rf"(?:^|\.) (?:{w.PREEMPTION}|{w.NO_CLAIMS}|{w.CLAIMS_KEPT}|{w.CLAIM_RELEASED}|{w.NO_DEVICE_STATE}\Z)"
)
# A reason may hold a comma, so only a comma before a count separates two.
_SEPARATOR = re.compile(r", (?=[0-9]{1,9} )")
_COUNTED = re.compile(r"([0-9]{1,9}) (.*)", re.DOTALL)
_TAINT = re.compile(r"\{([^:{}]+): ?([^{}]*)\}")
_CUT_MARK = " ..."

# By the first entry that the reason contains.
_CODES = (
    (w.TOO_MANY_PODS, "insufficient:pods"),
    (w.CORDONED, "cordoned"),
    (w.NODE_NAME, "node-name"),
    (w.TAINT, "taint"),
    ("node(s) had taint", "taint"),
    ("node(s) didn't match Pod's node affinity", "node-affinity"),
    ("node(s) didn't match node selector", "node-affinity"),
    ("filtered out by the prefilter result", "node-affinity"),
    (w.ENFORCED_AFFINITY, "node-affinity"),
    (w.UNNAMED_NODE, "node-affinity"),
    (w.CONFLICTING_TERMS, "node-affinity"),
    (w.PORTS, "host-port"),
    (w.DISK, "volume-conflict"),
    ("ReadWriteOncePod", "volume-conflict"),
    (w.VOLUME_LIMIT, "volume-limit"),
    (w.VOLUME_AFFINITY, "volume-node-affinity"),
    (w.VOLUME_AFFINITY_TO_1_32, "volume-node-affinity"),
    (w.NO_VOLUME, "volume-no-pv"),
    (w.NO_CAPACITY, "volume-capacity"),
    (w.VOLUME_ZONE, "volume-zone"),
    ("pod has unbound", "volume-unbound-immediate"),
    (w.VOLUME_GONE, "volume-claim-missing"),
    ('persistentvolumeclaim "', "volume-claim-missing"),
    ('persistentvolume "', "volume-claim-missing"),
    ("(pod is not owner)", "volume-claim-missing"),
    (w.SPREAD_LABEL, "topology-spread-missing-label"),
    (w.SPREAD, "topology-spread"),
    (w.POD_AFFINITY, "pod-affinity"),
    (w.POD_ANTI_AFFINITY, "pod-anti-affinity"),
    (w.EXISTING_ANTI_AFFINITY, "existing-pod-anti-affinity"),
    (w.CANNOT_ALLOCATE, "device-claim"),
    ("resourceclaim", "device-claim"),
    ("device class", "device-claim"),
    ("max node group size reached", "max-size"),
    ("in backoff after failed scale-up", "backoff"),
)


def read(text: str) -> Message | None:
    if w.NO_NODES in text:
        return Message("scheduler", [Reason("no-nodes", w.NO_NODES)])
    if not (opening := _OPENING.search(text)):
        return None
    listed, *post_filter = _POST_FILTER.split(text[opening.end() :], maxsplit=1)
    cut_off = text.endswith(_CUT_MARK) and not post_filter
    found = reasons(listed.removesuffix(_CUT_MARK))
    return Message("scheduler", found[:-1] if cut_off else found, int(opening[1]), cut_off)


def reasons(listed: str) -> list[Reason]:
    return [_reason(part) for part in _SEPARATOR.split(listed.strip().rstrip(".")) if part]


def _reason(part: str) -> Reason:
    counted = _COUNTED.fullmatch(part)
    count, text = (int(counted[1]), counted[2]) if counted else (None, part)
    if text.startswith(w.INSUFFICIENT):
        return Reason("insufficient:" + text.removeprefix(w.INSUFFICIENT), text, count)
    code = next((code for words, code in _CODES if words in text), "other")
    taint = _TAINT.search(text) if code == "taint" else None
    return Reason(code, text, count, facts={"key": taint[1], "value": taint[2]} if taint else {})
