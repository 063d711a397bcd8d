"""Explains what cluster-autoscaler and Karpenter say about a new node."""

from unpend.messages.decode import meanings
from unpend.messages.decode.explanations import Explanation
from unpend.messages.parsed import MessageReason, ParsedMessage
from unpend.text.english import format_count, format_list, format_quote, format_resource

# These report progress, and no obstacle.
SCALE_UP_PROGRESS_TOPICS = ("scale-up", "nominated", "group-scaled")
_ABOUT_THE_GROUP = ("max-size", "backoff")
# A pool that the pod tolerates and selects is the one that it was meant for.
_LEAST_TELLING = {"node-affinity": 1, "taint": 2, "other": 3}


def explain_autoscaler_message(message: ParsedMessage, *, pinned: bool) -> Explanation:
    who = "Karpenter" if message.source == "karpenter" else "The autoscaler"
    if message.topic in SCALE_UP_PROGRESS_TOPICS:
        return Explanation(
            f"{who} has found a node for the pod, or is adding one.",
            proven=[f'{who} says: "{format_quote(message.reasons[0].detail)}".'],
            likely=["It starts within minutes. If it has waited longer, the new node did not join or did not fit."],
        )
    if message.topic:
        cause = meanings.describe_usual_cause(message.reasons[0]) if message.reasons[0].code != "other" else None
        return Explanation(
            f'{who} cannot add a node: "{format_quote(message.reasons[0].detail)}".', likely=[cause] if cause else []
        )
    explanation = _karpenter(message) if message.source == "karpenter" else _autoscaler(message)
    if pinned:
        explanation.summary, explanation.likely = f"{who} cannot help: a new node would not be the pinned one.", []
    return explanation


def _autoscaler(message: ParsedMessage) -> Explanation:
    if not message.reasons:
        why = "its reasons are cut off" if message.cut_off else "gives no reason"
        return Explanation(
            f"The autoscaler adds no node, and {why}.",
            likely=[] if message.cut_off else ["It manages no node group, or every group is at its maximum size."],
        )
    ranked = sorted(message.reasons, key=lambda one: -meanings.filter_order_of(one))
    parts = [_groups(one) for one in ranked]
    limited = [one for one in ranked if one.code in _ABOUT_THE_GROUP]
    proven = []
    if any(one.count for one in ranked):
        proven.append(f"The autoscaler counts node groups, even where it writes node(s): {'; '.join(parts[:8])}.")
    if limited:
        proven.append("A group at its limit or in backoff is skipped unchecked, so the pod may not fit there either.")
    likely = [cause for one in limited if (cause := meanings.describe_usual_cause(one))]
    if any(meanings.base_code_of(one) == "insufficient" for one in ranked):
        likely.append("The request is more than an empty node of that group offers, after its DaemonSets.")
    if not limited and ranked[0].code in ("node-affinity", "taint"):
        likely.append("If a group at size zero should match, the autoscaler does not know its labels or taints.")
    verdict = "adds no node" if limited or message.cut_off or ranked[0].code == "other" else "cannot help"
    if not limited and not any(one.count for one in ranked):
        return Explanation(
            f"The autoscaler passes over one node group, where a new node {meanings.describe_reasons(ranked, 1)}.",
            proven=["Its log has such a line for each group. Another group may still take the pod."],
            likely=likely,
        )
    telling = limited or [one for one in ranked if meanings.base_code_of(one) == meanings.base_code_of(ranked[0])]
    why = format_list(map(_groups, telling), 3)
    if len(telling) > 1 and meanings.base_code_of(telling[0]) == "insufficient":
        lacking = (format_resource(one.code.partition(":")[2]) for one in telling)
        why = f"a new node would lack {format_list(lacking, last='or')}"
    return Explanation(f"The autoscaler {verdict}: {why}.", proven=proven, likely=likely)


def has_only_label_or_taint_reasons(message: ParsedMessage) -> bool:
    return all(one.code in ("node-affinity", "taint") for one in message.reasons)


def _groups(reason: MessageReason) -> str:
    groups = format_count(reason.count, "node group") if reason.count else "a node group"
    if reason.code == "other" or (reason.code == "max-size" and reason.count is None):
        return (
            f'for {groups} it says "{format_quote(reason.detail)}"'
            if reason.count
            else f'"{format_quote(reason.detail)}"'
        )
    if reason.code in _ABOUT_THE_GROUP:
        return f"{groups} {meanings.describe_reason(reason, reason.count or 1)}"
    return f"in {groups} a new node {meanings.describe_reason(reason, 1)}"


def _karpenter(message: ParsedMessage) -> Explanation:
    ranked = sorted(message.reasons, key=lambda one: _LEAST_TELLING.get(one.code, 0))
    parts = list(dict.fromkeys(map(_pool, ranked)))
    proven = [f"Karpenter's other reasons: {format_list(parts[1:])}."] if parts[1:] else []
    if resources := ranked[0].facts.get("resources"):
        needs = resources.replace('"', "").replace(":", " ").replace(",", ", ")
        proven.insert(0, f"With the DaemonSets' share, the new node must hold: {needs}.")
    likely = [
        f"{one.facts['label']} may be a typo of {one.facts['typo']}."
        for one in ranked[:1]
        if "typo" in one.facts and "label" in one.facts
    ]
    if ranked[0].code == "no-instance-type":
        likely.append(
            "The NodePool's and the pod's requirements together leave only types that are too small, or none."
        )
    elif "label" in ranked[0].facts:
        likely.append("The NodePool needs that label in its template or its requirements.")
    return Explanation(f"Karpenter makes no node: {parts[0]}.", proven=proven, likely=likely)


def _pool(reason: MessageReason) -> str:
    facts = reason.facts
    pool = f"NodePool {facts['pool']}" if "pool" in facts else "a NodePool"
    if "taint" in facts:
        return f"{pool} has the untolerated taint {facts['taint']}"
    if "label" in facts:
        return f"{pool} does not set the label {facts['label']}, which the pod requires"
    if "key" in facts:
        return f"{pool} and the pod allow no common value of {facts['key']}"
    return {
        "no-instance-type": f"{pool} allows no instance type that suits the pod",
        "max-size": f"{pool} is at its limits",
        "other": f'"{format_quote(reason.detail)}"',
    }.get(reason.code, f"a new node of {pool} {meanings.describe_reason(reason, 1)}")
