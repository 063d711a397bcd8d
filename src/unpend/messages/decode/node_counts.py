"""Works out what the counts in a scheduler's message prove: how many nodes the pod may use, and whether it is pinned.

The scheduler counts a node under the first filter that it fails, and it checks taints and the pod's selector early.
So the nodes that fail a later filter are the ones that the pod was meant for.
"""

from collections.abc import Iterable

from unpend.messages import reason_parser
from unpend.messages.decode import meanings
from unpend.messages.decode.explanations import PodContext
from unpend.messages.parsed import MessageReason, ParsedMessage
from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.text import scheduler_phrases

# One filter gives all of these that apply to a node.
_VOLUME_BINDING_CODES = ("volume-node-affinity", "volume-no-pv", "volume-capacity")
# The reasons for the nodes that a pin by name excludes.
_PREFILTER_REASONS = (scheduler_phrases.PREFILTERED_BY_NODE_AFFINITY, reason_parser.FILTERED_BY_PREFILTER)


def has_overlapping_counts(message: ParsedMessage) -> bool:
    """Whether the message counts a node under several filters, as old schedulers do."""
    if any(reason.detail in reason_parser.LEGACY_PREDICATE_CODES for reason in message.reasons):
        return True
    if not message.total_nodes:
        return False
    return _count_fewest_nodes(message) > message.total_nodes


def count_allowed_nodes(message: ParsedMessage) -> int | None:
    """Counts the nodes that got past the taints and the selector. Returns None if the counts do not tell."""
    if not message.total_nodes or not _has_every_count(message) or has_overlapping_counts(message):
        return None
    allowed = message.total_nodes
    later_failures = 0
    for reason in message.reasons:
        if meanings.is_after_node_affinity(reason):
            later_failures += reason.count or 0
        elif not meanings.is_generic_pod_affinity(reason):
            allowed -= reason.count or 0
    # Each allowed node must have failed later, or the message leaves some nodes out.
    return allowed if allowed <= later_failures else None


def count_unreported_nodes(message: ParsedMessage) -> int:
    """Counts the nodes that are surely in none of the message's counts."""
    if not _has_every_count(message):
        return 0
    return max((message.total_nodes or 0) - _sum_counts(message.reasons), 0)


def is_surely_pinned(message: ParsedMessage, context: PodContext) -> bool:
    """Whether the text proves that the pod may run on one node only."""
    if context.pod.is_daemon_set_pod or HOSTNAME_LABEL in (context.pod.node_selector or {}):
        return True
    excluded_by_name = _sum_counts(reason for reason in message.reasons if reason.detail in _PREFILTER_REASONS)
    return excluded_by_name > 0 and excluded_by_name + 1 == message.total_nodes


def is_probably_pinned(message: ParsedMessage, context: PodContext) -> bool:
    """Whether the text proves or suggests that the pod may run on one node only."""
    if is_surely_pinned(message, context):
        return True
    if context.agent and context.agent.placement == "hostname":
        return True
    if context.may_fit_new_node:
        return False
    unselected_nodes = message.counts_by_code.get("node-affinity", 0)
    if count_allowed_nodes(message) == 1 and unselected_nodes >= 2 and not context.pod.node_selector:
        return True
    # Some releases leave out the nodes that a pin by name excludes.
    return count_unreported_nodes(message) > 0 and _count_fewest_nodes(message) == 1


def _has_every_count(message: ParsedMessage) -> bool:
    return not message.cut_off and all(reason.count is not None for reason in message.reasons)


def _sum_counts(reasons: Iterable[MessageReason]) -> int:
    return sum(reason.count or 0 for reason in reasons)


def _count_fewest_nodes(message: ParsedMessage) -> int:
    """Counts the fewest nodes that the reasons can stand for, if each node failed one filter only."""
    nodes_by_filter: dict[str, int] = {}
    for reason in message.reasons:
        if not meanings.is_generic_pod_affinity(reason):
            filter_key = _filter_key_of(reason)
            nodes_by_filter[filter_key] = max(nodes_by_filter.get(filter_key, 0), reason.count or 0)
    return sum(nodes_by_filter.values())


def _filter_key_of(reason: MessageReason) -> str:
    """Returns a key that reasons share if one filter can give them together for the same node."""
    if reason.code in _VOLUME_BINDING_CODES:
        return "VolumeBinding"
    if meanings.base_code_of(reason) == "insufficient":
        return "NodeResourcesFit"
    return reason.detail
