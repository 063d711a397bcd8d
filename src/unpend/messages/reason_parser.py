"""The list of reasons in a scheduler's message, in every wording. cluster-autoscaler borrows it."""

import re
from functools import cache

from unpend.messages.parsed import MessageReason
from unpend.text import scheduler_phrases as w

# Up to 1.21 it stood beside the specific reason, so those nodes count twice.
GENERIC_POD_AFFINITY = "node(s) didn't match pod affinity/anti-affinity"
FILTERED_BY_PREFILTER = "node is filtered out by the prefilter result"

# People who redact a message write x for a number.
COUNT_PATTERN = r"(?:[0-9]{1,9}|[xXN]{1,4})"
# A reason may hold a comma, so only a comma before a count separates two.
_SEPARATOR = re.compile(rf", ?(?={COUNT_PATTERN} )")
_COUNTED = re.compile(rf"({COUNT_PATTERN}) (.*)", re.DOTALL)
_FULL_STOP = re.compile(r"\.(?![\w/])|; (?:waiting|retrying)")
_TAINT = re.compile(r"\{([^:{}]+): ?([^{}]*)\}")
_RESOURCE = re.compile(r"[Ii]nsufficient ([\w./-]{0,316}\w)")
_STANDARD_RESOURCES = ("cpu", "memory", "pods", "ephemeral-storage")
_CUT_MARKS = ("...", "\N{HORIZONTAL ELLIPSIS}")

# By the first entry that the reason contains.
_CODES = (
    (w.TOO_MANY_PODS, "insufficient:pods"),
    (w.CORDONED, "cordoned"),
    (w.NODE_NAME, "node-name"),
    (w.UNTOLERATED_TAINT, "taint"),
    ("node(s) had taint", "taint"),
    ("that the pod didn't tolerate", "taint"),
    (w.NODE_AFFINITY, "node-affinity"),
    ("node(s) didn't match Pod's node affinity", "node-affinity"),
    ("node(s) didn't match node selector", "node-affinity"),
    (FILTERED_BY_PREFILTER, "node-affinity"),
    (w.ENFORCED_AFFINITY, "node-affinity"),
    (w.PREFILTERED_BY_NODE_AFFINITY, "node-affinity"),
    ("didn't satisfy plugin NodeAffinity", "node-affinity"),
    (w.CONFLICTING_TERMS, "node-affinity"),
    (w.NO_FREE_PORTS, "host-port"),
    ("didn't have free ports", "host-port"),
    (w.DISK_CONFLICT, "volume-conflict"),
    ("ReadWriteOncePod", "volume-conflict"),
    (w.VOLUME_LIMIT, "volume-limit"),
    (w.VOLUME_AFFINITY, "volume-node-affinity"),
    (w.VOLUME_AFFINITY_TO_1_32, "volume-node-affinity"),
    (w.NO_VOLUME, "volume-no-pv"),
    (w.NO_CAPACITY, "volume-capacity"),
    (w.VOLUME_ZONE, "volume-zone"),
    (w.UNBOUND_IMMEDIATE_CLAIMS, "volume-unbound-immediate"),
    ("pod has unbound", "volume-unbound-immediate"),
    (w.VOLUME_MISSING, "volume-claim-missing"),
    (w.EPHEMERAL_CLAIM, "volume-claim-missing"),
    ('persistentvolumeclaim "', "volume-claim-missing"),
    ('persistentvolume "', "volume-claim-missing"),
    ("(pod is not owner)", "volume-claim-missing"),
    (w.TOPOLOGY_SPREAD_MISSING_LABEL, "topology-spread-missing-label"),
    (w.TOPOLOGY_SPREAD, "topology-spread"),
    (w.POD_AFFINITY, "pod-affinity"),
    (w.POD_ANTI_AFFINITY, "pod-anti-affinity"),
    (w.EXISTING_ANTI_AFFINITY, "existing-pod-anti-affinity"),
    (w.CANNOT_ALLOCATE, "device-claim"),
    ("resourceclaim", "device-claim"),
    ("device class", "device-claim"),
    ("resource claim", "device-claim"),
    ("timed out trying to allocate devices", "device-claim"),
    ("binding volumes: ", "volume-provisioning"),
    ("Failed to bind volumes", "volume-provisioning"),
    ("node(s) didn't match the requested hostname", "node-name"),
    ("node(s) were not ready", "not-ready"),
    ("node(s) had unknown conditions", "not-ready"),
    ("node(s) had unavailable network", "not-ready"),
    ("node(s) had memory pressure", "node-pressure"),
    ("node(s) had disk pressure", "node-pressure"),
    ("node(s) had pid pressure", "node-pressure"),
    ("node(s) were out of disk space", "node-pressure"),
    ("PersistentVolumeClaim is not bound", "volume-unbound-immediate"),
    (GENERIC_POD_AFFINITY, "other"),
    (w.MISSING_FEATURES, "other"),
    ("max node group size reached", "max-size"),
    ("max size reached", "max-size"),
    ("max limit reached", "max-size"),
    ("max cluster ", "max-size"),
    ("max total nodes in cluster reached", "max-size"),
    ("exceeds cluster node count limit", "max-size"),
    ('exceeded quota: "', "max-size"),
    ("in backoff after failed scale-up", "backoff"),
    ("not ready for scale-up", "other"),
)
# Up to 1.9 a reason is the name of a predicate.
LEGACY_PREDICATE_CODES = {
    "MatchNodeSelector": "node-affinity",
    "HostName": "node-name",
    "PodToleratesNodeTaints": "taint",
    "PodFitsHostPorts": "host-port",
    "NoDiskConflict": "volume-conflict",
    "NoVolumeZoneConflict": "volume-zone",
    "NoVolumeNodeConflict": "volume-node-affinity",
    "VolumeNodeAffinityConflict": "volume-node-affinity",
    "VolumeBindingNoMatch": "volume-no-pv",
    "MaxVolumeCount": "volume-limit",
    "MatchInterPodAffinity": "other",
    "PodAffinityRulesNotMatch": "pod-affinity",
    "PodAntiAffinityRulesNotMatch": "pod-anti-affinity",
    "ExistingPodsAntiAffinityRulesNotMatch": "existing-pod-anti-affinity",
    "NodeUnderMemoryPressure": "node-pressure",
    "NodeUnderDiskPressure": "node-pressure",
    "NodeUnderPIDPressure": "node-pressure",
    "NodeOutOfDisk": "node-pressure",
    "NodeNotReady": "not-ready",
    "NodeNetworkUnavailable": "not-ready",
    "NodeUnknownCondition": "not-ready",
    "NodeUnschedulable": "cordoned",
}
KNOWN_WORDINGS = (
    *(words for words, _ in _CODES),
    *LEGACY_PREDICATE_CODES,
    *(w.INSUFFICIENT + name for name in _STANDARD_RESOURCES),
)


def parse_reason_list(text: str) -> tuple[list[MessageReason], bool]:
    """The reasons up to the list's full stop, and whether it is cut off. Half a reason is never guessed."""
    text = text.strip()
    marked = text.endswith(_CUT_MARKS)
    for mark in _CUT_MARKS:
        text = text.removesuffix(mark).rstrip()
    parts = _SEPARATOR.split(text)
    found: list[MessageReason] = []
    for at, part in enumerate(parts):
        stop = _FULL_STOP.search(part)
        # A plugin's reason may be several sentences.
        if stop and not (
            at + 1 < len(parts)
            and parse_counted_reason(part).code == "other" != parse_counted_reason(parts[at + 1]).code
        ):
            last = part[: stop.start()].strip()
            return [*found, parse_counted_reason(last)] if last else found, False
        if part.strip(" ,"):
            found.append(parse_counted_reason(part))
    if text.endswith(","):
        return found, True
    if count_alone := re.search(r"(?:^|, )[0-9]{1,9}$", parts[-1]):
        whole = parts[-1][: count_alone.start()]
        return [*found[:-1], parse_counted_reason(whole)] if whole else found[:-1], True
    if found and _is_half(found[-1], marked=marked):
        return found[:-1], True
    return found, marked


def parse_counted_reason(part: str) -> MessageReason:
    part = part.strip(" ,")
    counted = _COUNTED.fullmatch(part)
    return classify_reason(counted[2], parse_count(counted[1])) if counted else classify_reason(part)


def classify_reason(text: str, count: int | None = None) -> MessageReason:
    if resource := _RESOURCE.match(text):
        return MessageReason("insufficient:" + resource[1], resource[0], count)
    # A redacted name may have lost its quotes.
    folded = _folded(text.replace("persistentvolumeclaim ", 'persistentvolumeclaim "'))
    code = LEGACY_PREDICATE_CODES.get(text) or next(
        (code for words, code in _folded_codes() if words in folded), "other"
    )
    taint = _TAINT.search(text) if code == "taint" else None
    return MessageReason(code, text, count, facts={"key": taint[1], "value": taint[2]} if taint else {})


def parse_count(text: str) -> int | None:
    return int(text) if text.isdigit() else None


def _is_half(reason: MessageReason, *, marked: bool) -> bool:
    if reason.code == "other" or reason.code.startswith("insufficient:"):
        known = reason.detail in KNOWN_WORDINGS
        return not known and (marked or any(words.startswith(reason.detail) for words in KNOWN_WORDINGS))
    return reason.detail.count("{") > reason.detail.count("}")


def _folded(text: str) -> str:
    """Case and apostrophes do not survive every copy."""
    return text.lower().replace("'", "").replace("\N{REPLACEMENT CHARACTER}", "")


@cache
def _folded_codes() -> list[tuple[str, str]]:
    return [(_folded(words), code) for words, code in _CODES]
