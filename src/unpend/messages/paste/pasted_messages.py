"""Lists every message in a paste once, with how often it is repeated and the pods that it is about."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import msgspec

from unpend.messages.parsed import ParsedMessage
from unpend.messages.paste import line_search, unwrapping
from unpend.messages.paste.line_search import MessageSpan
from unpend.messages.paste.pasted_pods import PastedPod, PastedPodReader
from unpend.messages.paste.pod_names import find_pod_name

# How many characters from a message its pod's name is looked for.
_MAX_NAME_DISTANCE = 1000
# A longer paste is not tried as the JSON of one pod.
_MAX_POD_JSON_LENGTH = 100_000


@dataclass(eq=False)
class PastedMessage:
    """A message and all its repeats in a paste."""

    message: ParsedMessage
    repeats: int = 0
    # For each pod, the line on which it last got this message.
    last_line_by_pod: dict[PastedPod, int] = field(default_factory=dict)


def parse_paste(paste: str) -> list[PastedMessage]:
    """Returns the messages in the order in which they first appear."""
    messages_by_key: dict[Hashable, PastedMessage] = {}
    pods_by_name: dict[tuple[str, str], PastedPod] = {}
    pod_reader = PastedPodReader()
    lines = unwrapping.unwrap_lines(_reformat_pod_json(paste))
    for line_number, (line, spans) in enumerate(line_search.find_messages(lines)):
        pod_reader.read_line(line)
        previous_end = 0
        for span in spans:
            pod = _choose_pod(_find_name_near(line, span, previous_end), pod_reader.current_pod, pods_by_name)
            previous_end = span.end
            key = _build_repeat_key(span.message)
            pasted = messages_by_key.get(key)
            if pasted is None:
                pasted = messages_by_key[key] = PastedMessage(span.message)
            pasted.repeats += 1
            pasted.last_line_by_pod[pod] = line_number
    return _drop_quoted_fragments(list(messages_by_key.values()))


def _reformat_pod_json(paste: str) -> str:
    """Sorts and indents a pod's JSON as kubectl does, which `PastedPodReader` needs. Other text is left as it is."""
    if len(paste) > _MAX_POD_JSON_LENGTH:
        return paste
    try:
        document = msgspec.json.decode(paste)
        if not isinstance(document, dict) or document.get("kind") != "Pod":
            return paste
        return msgspec.json.format(msgspec.json.encode(document, order="sorted"), indent=1).decode()
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return paste


def _find_name_near(line: str, span: MessageSpan, previous_end: int) -> tuple[str, str] | None:
    """Looks for a pod's name from the previous message to the end of this one, and then after it."""
    start = max(previous_end, span.start - _MAX_NAME_DISTANCE)
    return find_pod_name(line[start : span.end]) or find_pod_name(line[span.end : span.end + _MAX_NAME_DISTANCE])


def _choose_pod(
    namespace_and_name: tuple[str, str] | None, current_pod: PastedPod, pods_by_name: dict[tuple[str, str], PastedPod]
) -> PastedPod:
    """Returns the pod that the paste is describing, unless the line names another, which joins `pods_by_name`."""
    if namespace_and_name is None:
        return current_pod
    namespace, name = namespace_and_name
    if name == current_pod.name:
        return current_pod
    if namespace_and_name not in pods_by_name:
        pods_by_name[namespace_and_name] = PastedPod(namespace, name, is_pod=True)
    return pods_by_name[namespace_and_name]


def _build_repeat_key(message: ParsedMessage) -> Hashable:
    """Returns a key that the repeats of a message share.

    The text will not do: the autoscaler lists its reasons in any order, and a controller names another pod each time.
    """
    if message.topic == "taint-eviction":
        return message.topic
    if message.topic and message.reasons[0].facts:
        return message.topic, *message.reasons[0].facts.values()
    reasons = frozenset((reason.count, reason.detail.removeprefix("Pod was rejected: ")) for reason in message.reasons)
    return message.source, message.total_nodes, message.cut_off, reasons


def _drop_quoted_fragments(pasted_messages: list[PastedMessage]) -> list[PastedMessage]:
    """Drops the pieces that a bug report's title and prose quote from messages that it also holds whole."""
    whole_messages = [pasted.message for pasted in pasted_messages if not pasted.message.is_fragment]
    if not whole_messages:
        return pasted_messages
    whole_codes = {reason.code for message in whole_messages for reason in message.reasons}
    return [pasted for pasted in pasted_messages if not _is_quoted_fragment(pasted.message, whole_codes)]


def _is_quoted_fragment(message: ParsedMessage, whole_codes: set[str]) -> bool:
    return message.is_fragment and message.source != "karpenter" and whole_codes.issuperset(message.counts_by_code)
