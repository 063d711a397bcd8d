"""The words with which each known message starts, for finding it in a line of other text."""

import re
from typing import NamedTuple

from unpend.messages import autoscaler_parser, karpenter_parser, scheduler_parser
from unpend.messages.signatures.table import SIGNATURES
from unpend.text import scheduler_phrases


class MessageOpening(NamedTuple):
    """A pattern that matches at the start of a message."""

    # The pattern is tried only on a line that holds one of these, which is what makes a large log fast.
    # Some lack their first letter, so that they match in either case.
    keywords: tuple[str, ...]
    pattern: re.Pattern[str]


def _compile_any(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives))


# In these two, a look at the first character spares most positions the rest of the pattern.
_SCHEDULER_MESSAGE = (
    r"(?=[p0n])"
    rf"(?:(?:{scheduler_phrases.PREEMPTION_PREFIX})?{scheduler_parser.NODES_AVAILABLE_PATTERN}"
    rf"|{scheduler_phrases.NO_NODES})"
)
_LONE_NODE_REASON = (
    r"(?=[0-9nIiT])"
    r"(?:^|(?<=[ `\"'(\t]))"  # It starts a word.
    r"(?:(?=[0-9]|node)|(?<![\w,] ))"  # Without a count, "insufficient memory" in mid-sentence is prose.
    rf"{scheduler_parser.NODE_REASON_PATTERN}"
)

MESSAGE_OPENINGS = (
    # Schedulers.
    MessageOpening(("available",), re.compile(_SCHEDULER_MESSAGE)),
    MessageOpening(
        ("predicates:", "fit failure"),
        _compile_any(scheduler_parser.LEGACY_PREDICATES_PATTERN, scheduler_parser.LEGACY_FIT_FAILURE_PATTERN),
    ),
    MessageOpening(
        ("olumeClaim", "olumeclaim", "resourceclaim", "ind volumes", "ing volumes"),
        re.compile(scheduler_parser.POD_REASON_PATTERN),
    ),
    MessageOpening(("node(s)", "nsufficient ", "many pods", "prefilter"), re.compile(_LONE_NODE_REASON)),
    MessageOpening(
        ("scheduling gates", "in gang", "pod group"),
        _compile_any(r"Scheduling is blocked due", r"[0-9]{1,9}/[0-9]{1,9} tasks in gang", r"pod group is not ready"),
    ),
    # cluster-autoscaler.
    MessageOpening(("scale-up",), _compile_any(autoscaler_parser.NO_SCALE_UP_PATTERN, r"[Pp]od triggered scale-up")),
    MessageOpening(("be scheduled on", "predicate checking"), re.compile(autoscaler_parser.NODE_GROUP_LOG_PATTERN)),
    MessageOpening(
        ("Scale-up f", "ode group", "scale up in", "total nodes", "to register"),
        _compile_any(
            r"Scale-up failed for",
            r"Nodes added to group",
            r"Node scale up in zones",
            r"Skipping node group",
            r"Node group \S{1,512} is not ready",
            r"Max total nodes in",
        ),
    ),
    # Karpenter.
    MessageOpening(
        ("schedule pod", "should schedule"),
        _compile_any(karpenter_parser.OPENING_PATTERN, r'(?<=")could not schedule pod', r"Pod should schedule on"),
    ),
    MessageOpening(
        ("incompatible", "not tolerate", "instance type", "nodepool", "unsatisfiable"),
        re.compile(karpenter_parser.ERROR_PATTERN),
    ),
    # The kubelet refuses or evicts a pod.
    MessageOpening(
        ("Predicate ", "resource: ", "had condition"),
        _compile_any(
            r"Predicate \w{1,64} failed",
            r"Node didn't have enough resource: ",
            r"The node (?:had condition|was low on resource): ",
        ),
    ),
    MessageOpening(
        (
            "was rejected",
            "Allocate failed",
            "to admit pod",
            "Topology locality",
            "AppArmor",
            "node features",
            "GroupsPolicy=",
            "admission failure",
        ),
        _compile_any(
            r"Pod was rejected",
            r"Allocate failed due",
            r"Failed to admit pod as",
            r"Resources cannot be allocated",
            r"Cannot enforce AppArmor",
            r"Pod requires node features",
            r"SupplementalGroupsPolicy=Strict",
            r"Unexpected error while attempting",
        ),
    ),
    # The same in a row of `kubectl get pods`.
    MessageOpening(("OutOf",), re.compile(r"0/[0-9]{1,3} ++OutOf\S")),
    # A controller deletes a pod for a taint.
    MessageOpening(
        ("for deletion Pod", "Taint manager"), _compile_any(r"Marking for deletion Pod ", r"Taint manager: deleting")
    ),
    # The API server refuses to create a pod.
    MessageOpening(
        ("forbidden", "quota", "violates PodS"),
        _compile_any(
            r'[Pp]ods? "[^" ]{0,253}" is forbidden: (?!User )',
            r"(?:[Ee]xceeded|[Ff]ailed) quota: ",
            r"violates PodSecurity",
        ),
    ),
    MessageOpening(("Error creating",), re.compile(r"(?<=Error creating: )\S")),
    # A pod lacks a volume or its configuration.
    MessageOpening(
        ("Volume.", "Multi-Attach", "mount volumes", "provision volume", "Error: "),
        _compile_any(
            r"(?:Mount|Map|Attach)Volume\.\w{1,32} failed",
            r"Multi-Attach error",
            r"Unable to (?:attach or )?mount volumes",
            r"[Ff]ailed to provision volume",
            r"(?<=Error: )(?:secret \"|configmap \"|couldn't find key )",
        ),
    ),
    # The signatures whose own pattern starts where the message does.
    *(
        MessageOpening(signature.keywords, re.compile(signature.pattern))
        for signature in SIGNATURES
        if signature.keywords
    ),
)
