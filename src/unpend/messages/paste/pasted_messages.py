"""Every message in a paste, with repeats folded and the pods that each is about."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from unpend.messages.parsed import ParsedMessage
from unpend.messages.paste import line_search, pasted_pods, unwrapping
from unpend.messages.paste.pasted_pods import PastedPod

# How far from a message its pod's name is looked for.
_NEAR = 1000
_LARGEST_POD = 100_000


@dataclass(eq=False)
class PastedMessage:
    message: ParsedMessage
    repeats: int = 0
    # For each pod, the line on which it last got this message.
    last_line_by_pod: dict[PastedPod, int] = field(default_factory=dict)


def parse_paste(paste: str) -> list[PastedMessage]:
    """In the order in which they first appear."""
    sightings: dict[Hashable, PastedMessage] = {}
    named: dict[tuple[str, str], PastedPod] = {}
    outline = pasted_pods.PastedPodReader()
    for number, (line, found) in enumerate(line_search.find_messages(unwrapping.unwrap_lines(_laid_out(paste)))):
        outline.read_line(line)
        since = 0
        for message, start, end in found:
            name = pasted_pods.find_pod_name(line[max(since, start - _NEAR) : end]) or pasted_pods.find_pod_name(
                line[end : end + _NEAR]
            )
            subject, since = outline.current_pod, end
            if name and name[1] != subject.name:
                subject = named.get(name) or named.setdefault(name, PastedPod(*name, is_pod=True))
            key = _sameness(message)
            sighting = sightings.get(key) or sightings.setdefault(key, PastedMessage(message))
            sighting.repeats += 1
            sighting.last_line_by_pod[subject] = number
    return _without_quotations(list(sightings.values()))


def _laid_out(paste: str) -> str:
    """A pod in JSON as kubectl writes it, sorted and indented, which is what the outline follows."""
    if len(paste) <= _LARGEST_POD:
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            document = msgspec.json.decode(paste)
            if isinstance(document, dict) and document.get("kind") == "Pod":
                return msgspec.json.format(msgspec.json.encode(document, order="sorted"), indent=1).decode()
    return paste


def _sameness(message: ParsedMessage) -> Hashable:
    """The autoscaler lists its reasons in any order, and a controller names another pod each time."""
    if message.topic == "taint-eviction":
        return message.topic
    if message.topic and (facts := message.reasons[0].facts):
        return message.topic, *facts.values()
    said = frozenset((one.count, one.detail.removeprefix("Pod was rejected: ")) for one in message.reasons)
    return message.source, message.total_nodes, message.cut_off, said


def _without_quotations(sightings: list[PastedMessage]) -> list[PastedMessage]:
    """A report's title and prose quote pieces of the messages that it also holds whole."""
    whole = [one.message for one in sightings if not one.message.is_fragment]
    codes = {reason.code for message in whole for reason in message.reasons}
    return [
        one
        for one in sightings
        if not (
            whole
            and one.message.is_fragment
            and one.message.source != "karpenter"
            and codes >= set(one.message.counts_by_code)
        )
    ]
