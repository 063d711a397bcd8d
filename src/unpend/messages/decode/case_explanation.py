"""Explains one case: finds its cause among the object's status, its messages and their echoes."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from enum import IntEnum, auto
from typing import NamedTuple

from msgspec.structs import replace

from unpend.catalog.operators.operator_profiles import AgentSpec, OperatorProfile
from unpend.messages.decode import autoscalers, kube_scheduler, kubelet_and_controllers, node_counts
from unpend.messages.decode.cases import Case
from unpend.messages.decode.explanations import Explanation, PodContext, RecognizedAgent
from unpend.messages.decode.next_commands import suggest_why
from unpend.messages.decode.object_states import explain_object_state
from unpend.messages.decode.pod_states import explain_pod_state
from unpend.messages.parsed import ParsedMessage
from unpend.messages.paste.event_rows import EventRow, sort_newest_first
from unpend.messages.paste.pasted_messages import PastedMessage
from unpend.messages.paste.pasted_objects import PastedObject
from unpend.messages.paste.rebuilt_objects import rebuild_object
from unpend.model.meta import ObjectRef
from unpend.model.objects.events import REASONS_AFTER_SANDBOX
from unpend.model.objects.pods import Pod
from unpend.text.english import format_count, lower_first

_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_MAX_OTHER_MESSAGES = 3
# By the reason of a warning, the reasons of the later events which show that the pod has got past that step.
_AFTER_VOLUMES = (*REASONS_AFTER_SANDBOX, "FailedCreatePodSandBox")
_LATER_STEPS = {
    "FailedMount": _AFTER_VOLUMES,
    "FailedMapVolume": _AFTER_VOLUMES,
    "FailedAttachVolume": (*_AFTER_VOLUMES, "SuccessfulAttachVolume"),
    "FailedCreatePodSandBox": REASONS_AFTER_SANDBOX,
    "NetworkNotReady": REASONS_AFTER_SANDBOX,
    **dict.fromkeys(("ExternalProvisioning", "ProvisioningFailed", "FailedBinding"), ("ProvisioningSucceeded",)),
}
# How the target of `unpend why` starts.
_TARGET_PREFIXES = {
    "Pod": "",
    "PersistentVolumeClaim": "pvc/",
    **{
        kind: f"{kind.lower()}/"
        for kind in ("Node", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob")
    },
}


class _Rank(IntEnum):
    """How much a message says about the object's present state, from the least to the most.

    What happens on a node comes after scheduling, so it is the newer news.
    """

    OUTDATED = auto()
    UNKNOWN_WARNING = auto()
    AUTOSCALER_LOG = auto()
    AUTOSCALER_EVENT = auto()
    SCHEDULER = auto()
    ECHO = auto()
    UNKNOWN_FAILURE = auto()
    UNREADY = auto()
    CAUSE = auto()
    REFUSAL = auto()


class _RankedMessage(NamedTuple):
    message: ParsedMessage
    event: EventRow | None
    rank: _Rank


def explain_case(
    case: Case, pasted_messages: list[PastedMessage], profiles: Sequence[OperatorProfile], log_lines: Sequence[str]
) -> Explanation | None:
    """Returns None for an object with no message, of whose status the text shows too little."""
    subject = case.objects[0]
    messages = _rank_messages(case, pasted_messages)
    state = _explain_state(subject, log_lines)
    if state and (not messages or _is_state_more_telling(state, messages[0], subject)):
        explanation = _with_messages_mentioned(state, messages, subject)
        command = _suggest_command(case.objects, None, None)
    elif messages:
        explanation, agent = _explain_messages(case.objects, messages, profiles)
        command = _suggest_command(case.objects, messages[0].message, agent)
        if state and subject.kind not in ("Pod", "PersistentVolumeClaim"):
            explanation = replace(explanation, proven=[state.summary, *explanation.proven])
    else:
        return None
    named = [place for place in case.objects if place.name]
    is_pod = subject.kind in ("", "Pod")
    return replace(
        explanation,
        command=command,
        pods=[place.full_name for place in named] if is_pod else [],
        other_objects=[] if is_pod else [ObjectRef(subject.kind, place.namespace, place.name) for place in named],
        messages=sorted(case.message_indexes),
    )


def explain_message(message: ParsedMessage, context: PodContext) -> Explanation:
    """Explains one message by itself."""
    if message.source == "scheduler":
        return kube_scheduler.explain_scheduler_message(message, context)
    if message.source in _AUTOSCALERS and message.topic != "node-launch":
        return autoscalers.explain_autoscaler_message(message, pinned=False)
    return kubelet_and_controllers.explain_kubelet_or_controller_message(message, context)


def _explain_state(subject: PastedObject, log_lines: Sequence[str]) -> Explanation | None:
    rebuilt = rebuild_object(subject.description, subject.namespace, subject.name)
    if rebuilt is None:
        return None
    if isinstance(rebuilt, Pod):
        return explain_pod_state(rebuilt, subject, log_lines)
    return explain_object_state(rebuilt, subject)


def _is_state_more_telling(state: Explanation, best: _RankedMessage, subject: PastedObject) -> bool:
    """A status is current, and an event may be an hour old. So a message wins only over a status with no cause."""
    if state.weight != "symptom":
        return True
    if subject.description.is_terminating:
        return best.message.topic not in ("stop", "taint-eviction")
    if best.rank is _Rank.ECHO:
        # A claim's wait and an image's back-off at least name the driver and the image.
        return best.message.topic not in ("provisioning", "image", "mount-timeout")
    if best.rank is _Rank.SCHEDULER:
        return "containerStatuses" in subject.description.status
    return best.rank is _Rank.OUTDATED or (best.rank is _Rank.UNKNOWN_WARNING and bool(state.cause_code))


def _with_messages_mentioned(state: Explanation, messages: list[_RankedMessage], subject: PastedObject) -> Explanation:
    """The explanation of a status has made use of the echoes, and of the events of probes and hooks."""
    context = PodContext(subject)
    further = [
        ranked.message
        for ranked in messages
        if ranked.rank is not _Rank.ECHO
        and (state.weight == "well" or ranked.message.topic not in ("probe", "probe-kill", "hook", "start"))
        and explain_message(ranked.message, context).cause_code != state.cause_code
    ]
    opening = "Earlier" if state.weight == "well" else "Also in the text"
    return replace(state, proven=[*state.proven, *_describe_messages(further, context, opening)])


def _explain_messages(
    objects: list[PastedObject], messages: list[_RankedMessage], profiles: Sequence[OperatorProfile]
) -> tuple[Explanation, RecognizedAgent | None]:
    """Explains the first message, and mentions the others."""
    main, *others = messages
    other_messages = [other.message for other in others if other.rank is not _Rank.ECHO]
    is_other_message_cut_off = any(message.cut_off for message in other_messages)
    autoscaler_message = _choose_autoscaler_message(other_messages)
    context = PodContext(
        objects[0],
        _recognize_agent(objects, main.message, profiles),
        may_fit_new_node=autoscaler_message is not None
        and not autoscalers.has_only_label_or_taint_reasons(autoscaler_message),
        event=main.event,
    )

    explanation = _explain_main_message(main, context)
    if main.message.source == "scheduler" and autoscaler_message:
        other_messages.remove(autoscaler_message)
        pinned = node_counts.is_probably_pinned(main.message, context)
        explanation = _with_addition(
            explanation, autoscalers.explain_autoscaler_message(autoscaler_message, pinned=pinned)
        )

    proven = list(explanation.proven)
    if main.rank <= _Rank.SCHEDULER and any(message.source == main.message.source for message in other_messages):
        proven.append("The reasons change within the text. The last such message is the one explained.")
    proven += _describe_messages(other_messages, context._replace(event=None), "Also in the text")
    if is_other_message_cut_off:
        proven.append("One of the messages is cut off.")
    likely = [*_describe_agent(context.agent), *explanation.likely]
    return replace(explanation, proven=proven, likely=likely), context.agent


def _rank_messages(case: Case, pasted_messages: list[PastedMessage]) -> list[_RankedMessage]:
    """The one to explain comes first. Among equals, a whole message wins, then a more exact one, then the newest."""
    outdated_events = _find_outdated_events(case.objects[0].events)
    messages = []
    for index in reversed(case.message_indexes):
        message, event = pasted_messages[index].message, case.events.get(index)
        rank = _Rank.OUTDATED if event in outdated_events else _rank_message(message, event)
        messages.append(_RankedMessage(message, event, rank))
    if all(ranked.event and ranked.event.age is not None for ranked in messages):
        messages.sort(key=lambda ranked: (ranked.event and ranked.event.age) or timedelta(0))
    return sorted(messages, key=lambda ranked: (-ranked.rank, ranked.message.cut_off, -_measure_detail(ranked.message)))


def _find_outdated_events(events: Sequence[EventRow]) -> set[EventRow]:
    outdated = set()
    later_reasons: set[str] = set()
    for event in sort_newest_first(events):
        if not later_reasons.isdisjoint(_LATER_STEPS.get(event.reason, ())):
            outdated.add(event)
        later_reasons.add(event.reason)
    return outdated


def _measure_detail(message: ParsedMessage) -> int:
    """A known cause inside a message says most, and the bare fact that a probe had a container killed least."""
    if message.topic == "probe-kill":
        return 0
    reason = message.reasons[0] if message.topic else None
    meaning = reason.explain() if reason else None
    return 2 if reason and reason.signature and meaning and meaning.cause_code != reason.signature.cause_code else 1


def _rank_message(message: ParsedMessage, event: EventRow | None) -> _Rank:
    if message.source in _AUTOSCALERS:
        return _Rank.AUTOSCALER_EVENT if _is_autoscaler_event(message) else _Rank.AUTOSCALER_LOG
    if message.source == "scheduler":
        return _Rank.SCHEDULER
    reason = message.reasons[0]
    meaning = reason.explain()
    if meaning is None or reason.signature is None:
        # The kubelet also warns of things that stop no pod, such as too many name servers.
        is_failure = event is not None and message.source == "kubelet" and event.reports_failure
        return _Rank.UNKNOWN_FAILURE if is_failure else _Rank.UNKNOWN_WARNING
    if meaning.is_echo:
        return _Rank.ECHO
    if message.topic == "refused":
        return _Rank.REFUSAL
    return _Rank.UNREADY if reason.signature.verdict == "unready" else _Rank.CAUSE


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


def _explain_main_message(main: _RankedMessage, context: PodContext) -> Explanation:
    """Explains a message, and warns in the summary if it is cut off or out of date."""
    message = main.message
    explanation = explain_message(message, context)
    summary = explanation.summary
    # The summary of a message with no reasons left already says that it is cut off.
    if message.cut_off and message.reasons:
        summary += " The message is cut off, so there may be more."
    if message.source == "scheduler" and context.pod.node_name:
        summary = f"The pod has since been given the node {context.pod.node_name}. Before that: {lower_first(summary)}"
    elif main.rank is _Rank.OUTDATED:
        summary += " Later events show that it has got past this since."
        return replace(explanation, summary=summary, weight="symptom")
    return replace(explanation, summary=summary)


def _with_addition(explanation: Explanation, addition: Explanation) -> Explanation:
    return replace(
        explanation,
        summary=f"{explanation.summary} {addition.summary}",
        proven=explanation.proven + addition.proven,
        likely=explanation.likely + addition.likely,
        advice=explanation.advice + addition.advice,
    )


def _describe_messages(messages: list[ParsedMessage], context: PodContext, opening: str) -> Iterator[str]:
    sentences = []
    for message in messages[:_MAX_OTHER_MESSAGES]:
        is_past = message.source == "scheduler" and context.pod.node_name
        sentences.append(f"{'Earlier' if is_past else opening}: {explain_message(message, context).summary}")
    yield from dict.fromkeys(sentences)
    if left_out := messages[_MAX_OTHER_MESSAGES:]:
        yield f"{format_count(len(left_out), 'more message')}: -o json lists them all."


def _recognize_agent(
    pods: list[PastedObject], message: ParsedMessage, profiles: Sequence[OperatorProfile]
) -> RecognizedAgent | None:
    """Finds the product whose pods are named as these are. The longest prefix wins."""
    specs_by_product_and_prefix: dict[tuple[str, str], list[AgentSpec]] = {}
    for profile in profiles:
        for spec in profile.agents:
            if _can_be_agent(pods, message, spec):
                specs_by_product_and_prefix.setdefault((profile.product, spec.name_prefix), []).append(spec)
    agents = [RecognizedAgent(product, specs) for (product, _), specs in specs_by_product_and_prefix.items()]
    return max(agents, key=lambda agent: len(agent.specs[0].name_prefix), default=None)


def _can_be_agent(pods: list[PastedObject], message: ParsedMessage, spec: AgentSpec) -> bool:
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


def _suggest_command(objects: list[PastedObject], message: ParsedMessage | None, agent: RecognizedAgent | None) -> str:
    """Returns the command that settles the case."""
    if agent and agent.placement == "nodeName":
        return "unpend coverage -A"
    first = objects[0]
    namespace = first.namespace if all(other.namespace == first.namespace for other in objects) else ""
    was_deleted = message is not None and message.topic == "taint-eviction"
    was_never_created = message is not None and any(reason.code in ("quota", "admission") for reason in message.reasons)
    is_gone = first.kind == "Pod" and (was_deleted or was_never_created)
    if len(objects) == 1 and first.name and first.kind in _TARGET_PREFIXES and not is_gone:
        return suggest_why(namespace, _TARGET_PREFIXES[first.kind] + first.name)
    return suggest_why(namespace, "")
