"""Explains the scheduler's message, starting from the nodes that the pod was meant for."""

from collections.abc import Iterator

from unpend.messages import reason_parser
from unpend.messages.decode import meanings
from unpend.messages.decode.explanations import Explanation, PodContext, Row
from unpend.messages.parsed import MessageReason, ParsedMessage
from unpend.model.objects.nodes import HOSTNAME_LABEL, Taint
from unpend.text import scheduler_phrases as w
from unpend.text.english import format_amount, format_count, format_list, format_quote, format_resource, upper_first

_ABOUT_THE_POD = {
    "no-nodes": "The cluster has no nodes",
    "gate": "The pod has a scheduling gate, so the scheduler has not tried it",
    "volume-unbound-immediate": "A PersistentVolumeClaim of the pod has no volume, so no node was considered",
    "volume-claim-missing": "A claim or volume that the pod mounts is missing: {said}",
    "volume-provisioning": "A node was chosen, but the pod's volume was not made: {said}",
    "device-claim": "A device claim of the pod is not ready: {said}",
    "other": 'The scheduler cannot place the pod: "{said}"',
}
# One filter gives all of these that apply to a node.
_BINDING = ("volume-node-affinity", "volume-no-pv", "volume-capacity")


def explain_scheduler_message(message: ParsedMessage, clues: PodContext) -> Explanation:
    ranked = sorted(message.reasons, key=_priority)
    lead = ranked[0] if ranked else None
    likely = [cause] if lead and (cause := meanings.describe_usual_cause(lead)) else []
    if lead and _is_about_the_pod(lead, message):
        said = _ABOUT_THE_POD[lead.code].format(said=format_quote(lead.detail))
        if message.topic == "gang":
            said, likely = "The pod belongs to a gang, which starts all at once or not at all", []
        return Explanation(f"{said}.", likely=likely)
    explanation = Explanation(
        _summary(message, ranked, clues),
        [Row(one.count, meanings.describe_reason(one, one.count)) for one in ranked],
        [*_own_spec(message, clues), *_counting(message), *_preemption(message)],
        [*_guesses(message, clues), *likely],
    )
    if len(ranked) == 1:
        explanation.nodes = []
    return explanation


def is_probably_pinned(message: ParsedMessage, clues: PodContext) -> bool:
    """Surely or probably."""
    return _is_surely_pinned(message, clues) or _looks_pinned(message, clues)


def _is_about_the_pod(lead: MessageReason, message: ParsedMessage) -> bool:
    whole = lead.count is None or (lead.code.startswith("volume-") and lead.count == message.total_nodes)
    return whole and lead.code in _ABOUT_THE_POD


def _priority(reason: MessageReason) -> tuple[int, ...]:
    """The nodes that got furthest come first. Of the rest, those that were never compared with the selector."""
    if meanings.is_after_node_affinity(reason):
        return 0, -meanings.filter_order_of(reason), -(reason.count or 0)
    noise = 3 if meanings.is_generic_pod_affinity(reason) or meanings.is_control_plane_taint(reason) else 1
    return 2 if reason.code == "node-affinity" else noise, 0, -(reason.count or 0)


def _fewest_counted(message: ParsedMessage) -> int:
    """How many nodes the counts stand for at least, if each node failed one filter only."""
    by_filter: dict[str, int] = {}
    for reason in message.reasons:
        shared = (
            "binding" if reason.code in _BINDING else "room" if meanings.base_code_of(reason) == "insufficient" else ""
        )
        if not meanings.is_generic_pod_affinity(reason):
            by_filter[shared or reason.detail] = max(by_filter.get(shared or reason.detail, 0), reason.count or 0)
    return sum(by_filter.values())


def _overlaps(message: ParsedMessage) -> bool:
    """Old schedulers count a node under several checks."""
    by_name = any(reason.detail in reason_parser.LEGACY_PREDICATE_CODES for reason in message.reasons)
    return by_name or _fewest_counted(message) > (message.total_nodes or _fewest_counted(message))


def _wanted(message: ParsedMessage) -> int | None:
    """How many nodes got past the taints and the selector. None if the counts do not tell."""
    if not message.total_nodes or message.cut_off or _overlaps(message):
        return None
    if any(reason.count is None for reason in message.reasons):
        return None
    late = [one for one in message.reasons if meanings.is_after_node_affinity(one)]
    early = [
        one
        for one in message.reasons
        if not (meanings.is_after_node_affinity(one) or meanings.is_generic_pod_affinity(one))
    ]
    left = message.total_nodes - sum(one.count or 0 for one in early)
    return left if left <= sum(one.count or 0 for one in late) else None


def _uncounted(message: ParsedMessage) -> int:
    if message.cut_off or any(reason.count is None for reason in message.reasons):
        return 0
    return max((message.total_nodes or 0) - sum(reason.count or 0 for reason in message.reasons), 0)


def _is_surely_pinned(message: ParsedMessage, clues: PodContext) -> bool:
    unnamed = sum(
        one.count or 0
        for one in message.reasons
        if one.detail in (w.PREFILTERED_BY_NODE_AFFINITY, reason_parser.FILTERED_BY_PREFILTER)
    )
    by_name = unnamed > 0 and unnamed + 1 == message.total_nodes
    return by_name or clues.pod.is_daemon_set_pod or HOSTNAME_LABEL in (clues.pod.node_selector or {})


def _looks_pinned(message: ParsedMessage, clues: PodContext) -> bool:
    if clues.agent and clues.agent.placement == "hostname":
        return True
    if clues.may_fit_new_node:
        return False
    unselected = message.counts_by_code.get("node-affinity", 0)
    all_but_one = _wanted(message) == 1 and unselected >= 2 and not clues.pod.node_selector
    return all_but_one or (_uncounted(message) > 0 and _fewest_counted(message) == 1)


def _summary(message: ParsedMessage, ranked: list[MessageReason], clues: PodContext) -> str:
    if not ranked:
        if message.cut_off or not message.total_nodes:
            return "No node takes the pod, but the part of the message that says why is cut off."
        return "No node was checked, so the pod is probably pinned to a node that no longer exists."
    late = [one for one in ranked if meanings.is_after_node_affinity(one)]
    if is_probably_pinned(message, clues) and (said := _about_the_pin(message, late, clues)):
        return said
    return _by_counts(message, ranked, late)


def _by_counts(message: ParsedMessage, ranked: list[MessageReason], late: list[MessageReason]) -> str:
    wanted = _wanted(message)
    if late and wanted and wanted != message.total_nodes:
        allowed = f"the {'one node' if wanted == 1 else f'{wanted} nodes'} that the pod may use"
        if all(one.count == wanted for one in late):
            return f"{upper_first(allowed)} {meanings.describe_reasons(late, wanted)}."
        return f"Of {allowed}, {format_list((f'{one.count} {meanings.describe_reason(one, one.count)}' for one in late), 3)}."
    shown = (
        late
        if late and not _overlaps(message)
        else [one for one in ranked if not meanings.is_generic_pod_affinity(one)] or ranked
    )
    if message.total_nodes and all(one.count == message.total_nodes for one in shown):
        everyone = "The only node" if message.total_nodes == 1 else f"All {message.total_nodes} nodes"
        return f"{everyone} {meanings.describe_reasons(shown, message.total_nodes)}."
    parts = (
        f"{format_count(one.count, 'node') if one.count else 'some nodes'} {meanings.describe_reason(one, one.count)}"
        for one in shown
    )
    return f"No node takes the pod: {format_list(parts, 3)}."


def _about_the_pin(message: ParsedMessage, late: list[MessageReason], clues: PodContext) -> str | None:
    node = (clues.pod.node_selector or {}).get(HOSTNAME_LABEL, "one node")
    opening = f"The pod is {'' if _is_surely_pinned(message, clues) else 'probably '}pinned to {node}"
    if late and all(one.count == 1 for one in late):
        return f"{opening}, which {meanings.describe_reasons(late, 1)}."
    others = [one for one in message.reasons if one.code != "node-affinity"]
    if late or message.cut_off or _overlaps(message):
        return None
    if not others:
        return f"{opening}, and no node matches: it is probably gone, or has other labels."
    return (
        f"{opening}, which probably {format_list((meanings.describe_reason(one, 1) for one in others), 3, last='or')}."
    )


def _own_spec(message: ParsedMessage, clues: PodContext) -> Iterator[str]:
    pod, counts = clues.pod, message.counts_by_code
    resources = (code.partition(":")[2] for code in counts)
    if lacking := [resource for resource in resources if resource not in ("", "pods")]:
        asked = [
            f"{format_amount(r, pod.effective_request(r), round_up=True)} {format_resource(r)}"
            for r in lacking
            if pod.effective_request(r)
        ]
        opening = f"The pod asks for {format_list(asked)}. " if asked else ""
        yield f"{opening}Room is what other pods have not requested. Actual usage plays no part."
    if pod.is_daemon_set_pod:
        yield "It is a DaemonSet's pod, made for one node. The other nodes' reasons do not matter."
    if "node-affinity" in counts and pod.node_selector:
        yield f"Its node selector is {', '.join(f'{key}={value}' for key, value in list(pod.node_selector.items())[:10])}."
    elif "node-affinity" in counts and pod.node_selector is not None and not pod.is_daemon_set_pod:
        yield "It has no node selector, so the rule is a node affinity, which kubectl describe does not show."
    if "taint" in counts and pod.tolerations is not None:
        yield from _tolerations(message, clues)


def _tolerations(message: ParsedMessage, clues: PodContext) -> Iterator[str]:
    own = [one for one in clues.pod.tolerations or () if not one.key.startswith("node.kubernetes.io/")]
    written = [str(Taint(one.key or "any key", one.value, one.effect or "any effect")) for one in own]
    yield f"It tolerates {format_list(written)}." if own else "It has only the default tolerations."
    for facts in (one.facts for one in message.reasons if one.facts):
        if any(one.key == facts["key"] for one in own):
            yield f"Its toleration of {facts['key']} has another value or effect than the taint."


def _counting(message: ParsedMessage) -> Iterator[str]:
    if _overlaps(message):
        yield "This scheduler counts a node under several checks, so the counts overlap."
    elif message.reasons and set(message.counts_by_code) != {"node-affinity"}:
        early = [one for one in message.reasons if not meanings.is_after_node_affinity(one)]
        if early or len({meanings.base_code_of(one) for one in message.reasons}) > 1:
            yield "A node is counted under its first failed check only, so it may have more obstacles."
    if sum(meanings.base_code_of(one) == "insufficient" for one in message.reasons) > 1:
        yield "A node is counted under every resource that it lacks, so those counts may be of the same nodes."
    if any(map(meanings.is_generic_pod_affinity, message.reasons)) and len(message.reasons) > 1:
        yield "The count for some affinity or anti-affinity rule repeats nodes of the more exact reason."
    if any(one.detail == f"{w.UNTOLERATED_TAINT}(s)" for one in message.reasons):
        yield "This release does not name the taints."
    if missing := _uncounted(message):
        yield f"At least {missing} of the {message.total_nodes} nodes are in no count."


def _preemption(message: ParsedMessage) -> Iterator[str]:
    said = {one.detail: one.count for one in message.preemption_reasons}
    if refusal := next((detail for detail in said if detail.startswith("not eligible")), None):
        yield f"No pods were evicted for it: it is {format_quote(refusal)}."
    elif said:
        no_victims = said.get(w.NO_VICTIMS)
        parts = [f"on {format_count(no_victims, 'node')} no pod has a lower priority"] if no_victims else []
        if not parts or len(said) > 1:
            parts.append(f"{'on the rest ' if parts else ''}evicting pods would not help")
        yield f"The preemption part only counts the same nodes again: {', and '.join(parts)}."


def _guesses(message: ParsedMessage, clues: PodContext) -> Iterator[str]:
    late = any(map(meanings.is_after_node_affinity, message.reasons))
    if is_probably_pinned(message, clues):
        if (
            not _is_surely_pinned(message, clues)
            and _wanted(message) == 1
            and "node-affinity" in message.counts_by_code
        ):
            yield "Only one node passes its selector, as with a per-node agent. It could also be a pool of one."
    elif not late and not message.cut_off and not _overlaps(message):
        yield from _when_no_node_is_allowed(message)
    if _uncounted(message) and message.reasons:
        yield "Some releases leave out the nodes that a pin by name excludes. An extender's nodes may be missing too."


def _when_no_node_is_allowed(message: ParsedMessage) -> Iterator[str]:
    taints = [one for one in message.reasons if one.code == "taint" and not meanings.is_node_state_taint(one)]
    if any(not meanings.is_control_plane_taint(one) for one in taints):
        yield "If the pod is meant for the tainted nodes, it needs a toleration."
    elif taints and len(message.reasons) == 1:
        yield "No worker has joined. On a cluster of one machine, remove that taint or tolerate it."
    if "node-affinity" in message.counts_by_code:
        yield "A label in the selector may be misspelt, or the pool that has it may have no nodes now."
