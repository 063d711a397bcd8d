"""Puts the messages about one pod together, and explains them as one case."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from unpend.catalog.operator_profiles import OperatorProfile
from unpend.messages.decode import autoscalers, kube_scheduler, kubelet_and_controllers
from unpend.messages.decode.explanations import Explanation, PodContext, RecognizedAgent
from unpend.messages.parsed import ParsedMessage
from unpend.messages.paste.pasted_messages import PastedMessage
from unpend.messages.paste.pasted_pods import PastedPod
from unpend.text.english import format_count, lower_first

_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_MOST_OTHERS = 3


class PodMessages(NamedTuple):
    # Pods that got the same messages, of which the paste shows nothing else that differs.
    pods: list[PastedPod]
    # Positions among the sightings, in the order in which each last appears.
    message_indexes: tuple[int, ...]


def group_messages_by_pod(sightings: list[PastedMessage]) -> list[PodMessages]:
    """Those with the most pods first."""
    pods: dict[str, PastedPod] = {}
    lines: dict[str, dict[int, int]] = {}
    for position, sighting in enumerate(sightings):
        for subject, line in sighting.last_line_by_pod.items():
            name = subject.full_name if subject.is_pod else ""
            if name not in pods or subject.requests or subject.node_selector:
                pods[name] = subject if subject.is_pod else PastedPod(subject.namespace)
            lines.setdefault(name, {})[position] = line
    _join_aliases(pods, lines)
    cases: dict[Hashable, PodMessages] = {}
    for name, seen in lines.items():
        pod = pods[name]
        key = frozenset(seen), pod.node_name, tuple(pod.requests.items()), tuple((pod.node_selector or {}).items())
        cases.setdefault(key, PodMessages([], tuple(sorted(seen, key=seen.__getitem__)))).pods.append(pod)
    return sorted(cases.values(), key=lambda case: -len(case.pods))


def _join_aliases(pods: dict[str, PastedPod], lines: dict[str, dict[int, int]]) -> None:
    """Some lines name a pod without its namespace, and some not at all."""
    for name, pod in pods.items():
        if pod.namespace and pod.name and pod.name in lines:
            lines[name] |= lines.pop(pod.name)
    named = [name for name in lines if name]
    if "" in lines and len(named) == 1:
        lines[named[0]] |= lines.pop("")
        if pods[""].is_pod:
            pods[""].namespace, pods[""].name = pods[named[0]].namespace, pods[named[0]].name
            pods[named[0]] = pods[""]


def explain_pod_messages(
    case: PodMessages, sightings: list[PastedMessage], profiles: Sequence[OperatorProfile]
) -> Explanation:
    messages = [sightings[position].message for position in case.message_indexes]
    lead = max(reversed(messages), key=_weight)
    others = [one for one in reversed(messages) if one is not lead]
    scaling = max((one for one in others if one.source in _AUTOSCALERS), key=_is_event, default=None)
    may_move = scaling is not None and not autoscalers.has_only_label_or_taint_reasons(scaling)
    clues = PodContext(case.pods[0], _agent(case.pods, lead, profiles), may_move)
    explanation = _alone(lead, clues)
    if lead.cut_off and "cut off" not in explanation.summary:
        explanation.summary += " The message is cut off, so there may be more."
    if lead.source == "scheduler" and clues.pod.node_name:
        explanation.summary = f"The pod has since been given the node {clues.pod.node_name}. Before that: {lower_first(explanation.summary)}"
    if lead.source == "scheduler" and scaling:
        others.remove(scaling)
        added = autoscalers.explain_autoscaler_message(scaling, pinned=kube_scheduler.is_probably_pinned(lead, clues))
        explanation.summary += f" {added.summary}"
        explanation.proven += added.proven
        explanation.likely += added.likely
    explanation.proven += _about_the_text(lead, others, clues)
    if any(one.cut_off for one in messages if one is not lead):
        explanation.proven.append("One of the messages is cut off.")
    if clues.agent:
        made = "" if clues.agent.placement == "anywhere" else ", which is made for one node and must run there"
        explanation.likely.insert(0, f"{clues.agent.description}{made}.")
    explanation.pods = [pod.full_name for pod in case.pods if pod.name]
    explanation.messages = sorted(case.message_indexes)
    explanation.command = _command(case, lead, clues)
    return explanation


def _is_event(message: ParsedMessage) -> bool:
    """An autoscaler's event is its verdict on the pod. A line of its log is about one group."""
    return (
        message.source == "karpenter"
        or message.topic in autoscalers.SCALE_UP_PROGRESS_TOPICS
        or all(one.count for one in message.reasons)
    )


def _weight(message: ParsedMessage) -> tuple[int, bool]:
    """What happens on a node comes after scheduling, so it is the newer news."""
    if message.source in _AUTOSCALERS:
        return int(_is_event(message)), not message.cut_off
    stage = 2 if message.source == "scheduler" else 4 if message.topic == "refused" else 3
    return stage, not message.cut_off


def _alone(message: ParsedMessage, clues: PodContext) -> Explanation:
    if message.source == "scheduler":
        return kube_scheduler.explain_scheduler_message(message, clues)
    if message.source in _AUTOSCALERS:
        return autoscalers.explain_autoscaler_message(message, pinned=False)
    return kubelet_and_controllers.explain_kubelet_or_controller_message(message, clues)


def _about_the_text(lead: ParsedMessage, others: list[ParsedMessage], clues: PodContext) -> list[str]:
    said = []
    if any(one.source == lead.source for one in others):
        said.append("The reasons change within the text. The last such message is the one explained.")
    summaries = dict.fromkeys(_alone(one, clues).summary for one in others[:_MOST_OTHERS])
    said += [f"Also in the text: {summary}" for summary in summaries]
    if left := len(others[_MOST_OTHERS:]):
        said.append(f"{format_count(left, 'more message')}: -o json lists them all.")
    return said


def _agent(pods: list[PastedPod], lead: ParsedMessage, profiles: Sequence[OperatorProfile]) -> RecognizedAgent | None:
    """The longest prefix wins. A pod that the scheduler judged was not placed by name, whatever it is called."""
    found = [
        (profile.product, role)
        for profile in profiles
        for role in profile.agents
        if role.name_prefix and all(pod.name.startswith(role.name_prefix) for pod in pods)
        if role.placement != "nodeName" or lead.topic in ("refused", "taint-eviction")
    ]
    if not found:
        return None
    product, best = max(found, key=lambda one: len(one[1].name_prefix))
    return RecognizedAgent(
        product, [role for one, role in found if (one, role.name_prefix) == (product, best.name_prefix)]
    )


def _command(case: PodMessages, lead: ParsedMessage, clues: PodContext) -> str:
    """Names were checked when they were read, so they need no quoting."""
    if clues.agent and clues.agent.placement == "nodeName":
        return "unpend coverage -A"
    pod = case.pods[0]
    scope = (
        f"-n {pod.namespace}" if pod.namespace and all(one.namespace == pod.namespace for one in case.pods) else "-A"
    )
    exists = lead.topic != "taint-eviction" and not lead.counts_by_code.keys() & {"quota", "admission"}
    return f"unpend why {pod.name} {scope}" if pod.name and exists and len(case.pods) == 1 else f"unpend why {scope}"
