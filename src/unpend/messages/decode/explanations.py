"""What `decode` says about one pod's messages, and what it knows of the pod besides them."""

from typing import Literal, NamedTuple

import msgspec

from unpend.catalog.operators.operator_profiles import AgentSpec
from unpend.messages.paste.event_rows import EventRow
from unpend.messages.paste.pasted_objects import PastedObject
from unpend.model.meta import ObjectRef
from unpend.text.notes import Note

# What an explanation has found, from the most to the least: what holds up other cases, a cause, only that something
# is wrong, or that nothing is.
Weight = Literal["root", "cause", "symptom", "well"]


class Row(msgspec.Struct, frozen=True):
    """One reason in the scheduler's message, and how many nodes it holds for."""

    count: int | None
    meaning: str


class Explanation(msgspec.Struct, frozen=True):
    """The answer for one pod, or for several pods that got the same messages."""

    # The cause. It says "probably" where it goes beyond the text.
    summary: str
    # The reasons of the scheduler's message, the one to look at first on top.
    nodes: list[Row] = []
    proven: list[str] = []
    likely: list[str] = []
    # What to do about it, where the message alone tells.
    advice: list[Note] = []
    # What to run, with access to the cluster, to settle the question.
    command: str = ""
    pods: list[str] = []
    # What it is about if that is no pod.
    other_objects: list[ObjectRef] = []
    # Positions in the report's list of messages.
    messages: list[int] = []
    # The code that `why` gives for the same cause. Empty if the text names none.
    cause_code: str = ""
    weight: Weight = "cause"
    # The container's termination message. It counts as a log, so it is no part of the JSON.
    last_words: list[str] = []


class RecognizedAgent(NamedTuple):
    """A product's pod, known by the start of its name."""

    product: str
    # One for each range of the product's versions.
    specs: list[AgentSpec]

    @property
    def placement(self) -> str:
        return self.specs[0].placement

    @property
    def description(self) -> str:
        return f"By its name it is {self.product}'s {self.specs[0].name} pod"


class PodContext(NamedTuple):
    """What is known of the pod besides the message."""

    pod: PastedObject
    agent: RecognizedAgent | None = None
    # The autoscaler has not ruled out every new node by its labels or taints, so the pod is unlikely to be pinned.
    may_fit_new_node: bool = False
    # The row in which the message stood, if it was an event.
    event: EventRow | None = None
