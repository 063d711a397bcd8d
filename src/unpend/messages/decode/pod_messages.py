"""Puts the messages about one pod together, and explains them as one case."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from unpend.catalog.operator_profiles import AgentSpec, OperatorProfile
from unpend.messages.decode import autoscalers, kube_scheduler, kubelet_and_controllers, node_counts
from unpend.messages.decode.explanations import Explanation, PodContext, RecognizedAgent
from unpend.messages.parsed import ParsedMessage
from unpend.messages.paste.pasted_messages import PastedMessage
from unpend.messages.paste.pasted_pods import PastedPod
from unpend.text.english import format_count, lower_first

_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
# Stands for the name of the pod where the paste gives none.
_UNNAMED = ""
_MAX_OTHER_MESSAGES = 3


class PodMessages(NamedTuple):
    """Pods that got the same messages, and of which the paste shows nothing else that differs."""

    pods: list[PastedPod]
    # Positions among the pasted messages, in the order in which each last appears.
    message_indexes: tuple[int, ...]


def group_messages_by_pod(pasted_messages: list[PastedMessage]) -> list[PodMessages]:
    """Returns the cases in a paste, those with the most pods first."""
    pods_by_name: dict[str, PastedPod] = {}
    # For each pod's name and each message's index, the line on which the pod last got the message.
    last_lines_by_name: dict[str, dict[int, int]] = {}
    for index, pasted in enumerate(pasted_messages):
        for pod, line_number in pasted.last_line_by_pod.items():
            name = pod.full_name if pod.is_pod else _UNNAMED
            # A pod may appear several times, and a place that shows its spec tells the most.
            if name not in pods_by_name or pod.requests or pod.node_selector:
                pods_by_name[name] = pod if pod.is_pod else PastedPod(pod.namespace)
            last_lines_by_name.setdefault(name, {})[index] = line_number
    _merge_partly_named_pods(pods_by_name, last_lines_by_name)

    cases: dict[Hashable, PodMessages] = {}
    for name, last_lines in last_lines_by_name.items():
        pod = pods_by_name[name]
        node_selector = pod.node_selector or {}
        key = frozenset(last_lines), pod.node_name, tuple(pod.requests.items()), tuple(node_selector.items())
        if key not in cases:
            cases[key] = PodMessages([], tuple(sorted(last_lines, key=last_lines.__getitem__)))
        cases[key].pods.append(pod)
    return sorted(cases.values(), key=lambda case: -len(case.pods))


def _merge_partly_named_pods(pods_by_name: dict[str, PastedPod], last_lines_by_name: dict[str, dict[int, int]]) -> None:
    """Gives a pod the lines that name it without its namespace. The only named pod also gets those that name none."""
    for name, pod in pods_by_name.items():
        if pod.namespace and pod.name and pod.name in last_lines_by_name:
            last_lines_by_name[name] |= last_lines_by_name.pop(pod.name)

    names = [name for name in last_lines_by_name if name != _UNNAMED]
    if _UNNAMED not in last_lines_by_name or len(names) != 1:
        return
    [name] = names
    last_lines_by_name[name] |= last_lines_by_name.pop(_UNNAMED)
    unnamed_pod = pods_by_name[_UNNAMED]
    if unnamed_pod.is_pod:
        # The paste shows the pod's spec, but not the top of it, where its name is.
        unnamed_pod.namespace = pods_by_name[name].namespace
        unnamed_pod.name = pods_by_name[name].name
        pods_by_name[name] = unnamed_pod


def explain_pod_messages(
    case: PodMessages, pasted_messages: list[PastedMessage], profiles: Sequence[OperatorProfile]
) -> Explanation:
    """Explains the message that says most about the pods' state, and mentions the others."""
    newest_first = [pasted_messages[index].message for index in reversed(case.message_indexes)]
    main_message = max(newest_first, key=_rank_message)
    other_messages = [message for message in newest_first if message is not main_message]
    is_other_message_cut_off = any(message.cut_off for message in other_messages)
    autoscaler_message = _choose_autoscaler_message(other_messages)
    context = PodContext(
        case.pods[0],
        _recognize_agent(case.pods, main_message, profiles),
        may_fit_new_node=autoscaler_message is not None
        and not autoscalers.has_only_label_or_taint_reasons(autoscaler_message),
    )

    explanation = _explain_main_message(main_message, context)
    if main_message.source == "scheduler" and autoscaler_message:
        other_messages.remove(autoscaler_message)
        pinned = node_counts.is_probably_pinned(main_message, context)
        explanation = _with_addition(
            explanation, autoscalers.explain_autoscaler_message(autoscaler_message, pinned=pinned)
        )

    proven = [*explanation.proven, *_describe_other_messages(main_message, other_messages, context)]
    if is_other_message_cut_off:
        proven.append("One of the messages is cut off.")
    return replace(
        explanation,
        proven=proven,
        likely=[*_describe_agent(context.agent), *explanation.likely],
        command=_suggest_command(case.pods, main_message, context.agent),
        pods=[pod.full_name for pod in case.pods if pod.name],
        messages=sorted(case.message_indexes),
    )


def _rank_message(message: ParsedMessage) -> tuple[int, bool]:
    """Returns a key by which the message to explain is the greatest.

    What happens on a node comes after scheduling, so it is the newer news. A whole message beats one that is cut off.
    """
    if message.source in _AUTOSCALERS:
        stage = 1 if _is_autoscaler_event(message) else 0
    elif message.source == "scheduler":
        stage = 2
    elif message.topic != "refused":
        stage = 3
    else:
        stage = 4
    return stage, not message.cut_off


def _choose_autoscaler_message(messages: list[ParsedMessage]) -> ParsedMessage | None:
    """Returns the first event of an autoscaler, or else the first line of its log."""
    autoscaler_messages = [message for message in messages if message.source in _AUTOSCALERS]
    return max(autoscaler_messages, key=_is_autoscaler_event, default=None)


def _is_autoscaler_event(message: ParsedMessage) -> bool:
    """Whether this is the autoscaler's verdict on the pod. A line of its log is about one node group only."""
    return (
        message.source == "karpenter"
        or message.topic in autoscalers.SCALE_UP_PROGRESS_TOPICS
        or all(reason.count for reason in message.reasons)
    )


def _explain_message(message: ParsedMessage, context: PodContext) -> Explanation:
    if message.source == "scheduler":
        return kube_scheduler.explain_scheduler_message(message, context)
    if message.source in _AUTOSCALERS:
        return autoscalers.explain_autoscaler_message(message, pinned=False)
    return kubelet_and_controllers.explain_kubelet_or_controller_message(message, context)


def _explain_main_message(message: ParsedMessage, context: PodContext) -> Explanation:
    """Explains a message, and warns in the summary if it is cut off or out of date."""
    explanation = _explain_message(message, context)
    summary = explanation.summary
    # The summary of a message with no reasons left already says that it is cut off.
    if message.cut_off and message.reasons:
        summary += " The message is cut off, so there may be more."
    if message.source == "scheduler" and context.pod.node_name:
        summary = f"The pod has since been given the node {context.pod.node_name}. Before that: {lower_first(summary)}"
    return replace(explanation, summary=summary)


def _with_addition(explanation: Explanation, addition: Explanation) -> Explanation:
    return replace(
        explanation,
        summary=f"{explanation.summary} {addition.summary}",
        proven=explanation.proven + addition.proven,
        likely=explanation.likely + addition.likely,
        advice=explanation.advice + addition.advice,
    )


def _describe_other_messages(
    main_message: ParsedMessage, other_messages: list[ParsedMessage], context: PodContext
) -> Iterator[str]:
    if any(message.source == main_message.source for message in other_messages):
        yield "The reasons change within the text. The last such message is the one explained."
    summaries = [_explain_message(message, context).summary for message in other_messages[:_MAX_OTHER_MESSAGES]]
    for summary in dict.fromkeys(summaries):
        yield f"Also in the text: {summary}"
    if left_out := other_messages[_MAX_OTHER_MESSAGES:]:
        yield f"{format_count(len(left_out), 'more message')}: -o json lists them all."


def _recognize_agent(
    pods: list[PastedPod], message: ParsedMessage, profiles: Sequence[OperatorProfile]
) -> RecognizedAgent | None:
    """Finds the product whose pods are named as these are. The longest prefix wins."""
    specs_by_product_and_prefix: dict[tuple[str, str], list[AgentSpec]] = {}
    for profile in profiles:
        for spec in profile.agents:
            if _can_be_agent(pods, message, spec):
                specs_by_product_and_prefix.setdefault((profile.product, spec.name_prefix), []).append(spec)
    agents = [RecognizedAgent(product, specs) for (product, _), specs in specs_by_product_and_prefix.items()]
    return max(agents, key=lambda agent: len(agent.specs[0].name_prefix), default=None)


def _can_be_agent(pods: list[PastedPod], message: ParsedMessage, spec: AgentSpec) -> bool:
    if not spec.name_prefix or not all(pod.name.startswith(spec.name_prefix) for pod in pods):
        return False
    # A pod that went through the scheduler was not placed by spec.nodeName, whatever it is called.
    return spec.placement != "nodeName" or message.topic in ("refused", "taint-eviction")


def _describe_agent(agent: RecognizedAgent | None) -> list[str]:
    if agent is None:
        return []
    if agent.placement == "anywhere":
        return [f"{agent.description}."]
    return [f"{agent.description}, which is made for one node and must run there."]


def _suggest_command(pods: list[PastedPod], message: ParsedMessage, agent: RecognizedAgent | None) -> str:
    """Returns the command that settles the case. Names were checked when they were read, so they need no quoting."""
    if agent and agent.placement == "nodeName":
        return "unpend coverage -A"
    first_pod = pods[0]
    is_one_namespace = first_pod.namespace and all(pod.namespace == first_pod.namespace for pod in pods)
    scope = f"-n {first_pod.namespace}" if is_one_namespace else "-A"
    was_deleted = message.topic == "taint-eviction"
    was_never_created = any(reason.code in ("quota", "admission") for reason in message.reasons)
    if len(pods) == 1 and first_pod.name and not was_deleted and not was_never_created:
        return f"unpend why {first_pod.name} {scope}"
    return f"unpend why {scope}"
