"""What `decode` says about one pod's messages."""

from typing import NamedTuple

import msgspec

from unpend.catalog.operator_profiles import AgentSpec
from unpend.messages.paste.pasted_pods import PastedPod


class Row(msgspec.Struct):
    count: int | None
    meaning: str


class Explanation(msgspec.Struct, rename="camel"):
    # The cause. It says "probably" where it goes beyond the text.
    summary: str
    # The reasons of the scheduler's message, the one to look at first on top.
    nodes: list[Row] = []
    proven: list[str] = []
    likely: list[str] = []
    command: str = ""
    pods: list[str] = []
    # Positions in `messages`.
    messages: list[int] = []


class RecognizedAgent(NamedTuple):
    """A product's pod, known by the start of its name."""

    product: str
    # One for each range of versions.
    specs: list[AgentSpec]

    @property
    def placement(self) -> str:
        return self.specs[0].placement

    @property
    def description(self) -> str:
        return f"By its name it is {self.product}'s {self.specs[0].name} pod"


class PodContext(NamedTuple):
    """What is known of the pod besides the message."""

    pod: PastedPod
    agent: RecognizedAgent | None = None
    # The autoscaler has not ruled out every new node by its labels, which speaks against a pin.
    may_fit_new_node: bool = False
