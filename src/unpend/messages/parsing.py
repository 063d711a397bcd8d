"""Reads one message, whoever wrote it."""
# ruff: noqa: E501 - one form to a line

import re
from functools import cache

from unpend.messages import autoscaler_parser, karpenter_parser, scheduler_parser
from unpend.messages.parsed import MessageReason, MessageSource, ParsedMessage

# Enough for any event. A longer status message says what matters in its first part.
_LONGEST = 4096

_NAME, _REST = r'[^"\s]{1,512}', r"(?P<cause>.*)"
_FOR_VOLUME = rf'for volume "(?P<volume>{_NAME})"'

# Source, code, topic, pattern. The first match wins, so a specific form stands before the one that wraps it.
_FORMS: tuple[tuple[MessageSource, str, str, str], ...] = (
    ("controller", "quota", "quota", r"[Ee]xceeded quota: (?P<quota>[^,\s]++), requested: (?P<requested>\S+), used: (?P<used>\S+), limited: (?P<limited>\S+)"),
    ("controller", "quota", "quota-unspecified", r"[Ff]ailed quota: (?P<quota>[^:\s]+): must specify (?P<cause>.*)"),
    ("controller", "quota", "quota-other", r"(?P<cause>(?:status unknown for quota|insufficient quota to match|[Ee]xceeded quota: ).*)"),
    ("controller", "admission", "webhook-denied", rf'admission webhook "(?P<webhook>{_NAME})" denied the request:?\s*{_REST}'),
    ("controller", "admission", "webhook-down", rf'failed calling webhook "(?P<webhook>{_NAME})": {_REST}'),
    ("controller", "admission", "pod-security", rf'violates PodSecurity "(?P<level>{_NAME})": {_REST}'),
    ("controller", "admission", "admission", rf'[Pp]ods? "[^"]{{0,512}}" is (?:forbidden|invalid): {_REST}'),
    ("kubelet", "other", "image", rf'(?:Failed to pull image|Back-off pulling image|Failed to (?:inspect image|apply default image tag)) "(?P<image>[^"]{{1,512}})"(?:: {_REST})?'),
    ("kubelet", "other", "image", rf'Container image "(?P<image>{_NAME})" (?P<cause>is not present with pull policy of Never)'),
    ("kubelet", "other", "mount", rf"M(?:ount|ap)Volume\.\w+ failed {_FOR_VOLUME} ?: (?P<cause>(?:kubernetes\.io/csi|fetching \w+Ref|rpc error)(?!.*registered CSI drivers).*)"),
    ("kubelet", "other", "missing-object", rf'\b(?P<kind>secret|configmap)s? "(?P<name>{_NAME})" not found'),
    ("kubelet", "other", "missing-key", r"couldn't find key (?P<key>\S+) in (?P<kind>Secret|ConfigMap) (?P<name>\S+)"),
    ("controller", "volume-attach", "multi-attach", rf"Multi-Attach error {_FOR_VOLUME} {_REST}"),
    ("controller", "volume-attach", "attach", rf"AttachVolume\.\w+ failed {_FOR_VOLUME} ?: {_REST}"),
    ("kubelet", "volume-attach", "driver-missing", r"driver name (?P<driver>\S+) not found in the list of registered CSI drivers"),
    ("kubelet", "other", "mount", rf"M(?:ount|ap)Volume\.\w+ failed {_FOR_VOLUME} ?: {_REST}"),
    ("kubelet", "volume-attach", "mount-timeout", rf"Unable to (?:attach or )?mount volumes[^:]{{0,512}}: {_REST}"),
    ("kubelet", "other", "sandbox", rf"(?:Failed (?:to )?create pod sandbox|network is not ready): {_REST}"),
    ("controller", "volume-provisioning", "provisioning-failed", rf'[Ff]ailed to provision volume with StorageClass "{_NAME}": {_REST}'),
    ("controller", "volume-provisioning", "provisioning", r"aiting for a volume to be created,? either by (?:the )?external provisioner ['\"](?P<driver>[^'\"]+)"),
    ("kubelet", "insufficient:{resource}", "refused", r"Node didn't have enough resource: (?P<resource>[^,\s]+), requested: (?P<requested>[0-9]{1,19}), used: (?P<used>[0-9]{1,19}), capacity: (?P<capacity>[0-9]{1,19})"),
    ("kubelet", "taint", "refused", r"Predicate (?:TaintToleration|PodToleratesNodeTaints) failed"),
    ("kubelet", "node-affinity", "refused", r"Predicate (?:NodeAffinity|MatchNodeSelector) failed"),
    ("kubelet", "host-port", "refused", r"Predicate (?:NodePorts|PodFitsHostPorts) failed"),
    ("kubelet", "node-pressure", "refused", r"The node had condition: |The node was low on resource: "),
    ("kubelet", "other", "refused", r"Pod was rejected|Failed to admit pod as the |Allocate failed due to |Resources cannot be allocated with Topology locality|Cannot enforce AppArmor|Predicate \w+ failed|Pod requires node features|SupplementalGroupsPolicy=Strict is not|Unexpected error while attempting to recover from admission"),
    ("kubelet", "insufficient:{lacking}", "listed", r"^0/[0-9]{1,3} ++OutOf(?P<lacking>[\w./-]{1,316})"),
    ("controller", "taint", "taint-eviction", r"Marking for deletion Pod |Taint manager: deleting due to NoExecute taint"),
    ("cluster-autoscaler", "other", "scale-up", rf"[Pp]od triggered scale-up: {_REST}"),
    ("cluster-autoscaler", "other", "group-scaled", r"Scale-up: (?:setting )?group (?P<group>\S+) size "),
    ("cluster-autoscaler", "backoff", "scale-up-failed", r"(?:Scale-up failed for|Nodes added to) group (?P<group>\S+?):? "),
    ("cluster-autoscaler", "backoff", "scale-up-failed", r"Node scale up in zones .{0,200} failed"),
    ("cluster-autoscaler", "max-size", "group-skipped", r"Skipping node group \S+ - max size reached|Max total nodes in cluster reached"),
    ("cluster-autoscaler", "backoff", "group-skipped", r"Node group \S+ is not ready for scaleup - backoff"),
    ("cluster-autoscaler", "other", "group-skipped", r"Node group \S+ is not ready for scaleup"),
    ("scheduler", "gate", "gate", r"Scheduling is blocked due to non-empty scheduling gates"),
    ("scheduler", "other", "gang", r"tasks in gang unschedulable|pod group is not ready"),
    ("karpenter", "other", "nominated", r"Pod should schedule on:? (?P<cause>(?:(?:nodeclaim|machine)/(?P<claim>[^,\s]+))?.*)"),
)  # fmt: skip


def parse_message(text: str) -> ParsedMessage | None:
    """None if the text is of no known form."""
    if (
        message := autoscaler_parser.parse_autoscaler_message(text)
        or scheduler_parser.parse_scheduler_message(text)
        or karpenter_parser.parse_karpenter_message(text)
    ):
        return message
    for source, code, topic, pattern in _compiled():
        if found := pattern.search(text[:_LONGEST]):
            facts = found.groupdict("")
            reason = MessageReason(code.format_map(facts), text.strip(), topic=topic, facts=facts)
            # A row of `kubectl get pods` has the reason without its message.
            return ParsedMessage(source, [reason], is_fragment=topic == "listed")
    return scheduler_parser.parse_scheduler_fragment(text)


def parse_single_reason(text: str) -> MessageReason | None:
    """The reason in a message that is about one thing."""
    message = parse_message(text)
    return message.reasons[0] if message and message.reasons and message.reasons[0].topic else None


@cache
def _compiled() -> list[tuple[MessageSource, str, str, re.Pattern[str]]]:
    return [(source, code, topic, re.compile(pattern, re.DOTALL)) for source, code, topic, pattern in _FORMS]
