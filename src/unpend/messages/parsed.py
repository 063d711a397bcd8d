"""What a message was understood to say."""

from typing import Literal

import msgspec

MessageSource = Literal["scheduler", "cluster-autoscaler", "karpenter", "kubelet", "controller"]


class MessageReason(msgspec.Struct, frozen=True):
    code: str
    detail: str
    count: int | None = None
    # Finer than the code, for messages that are about one thing: "image", "missing-object".
    topic: str = ""
    # The names and numbers in the text.
    facts: dict[str, str] = {}


class ParsedMessage(msgspec.Struct, frozen=True):
    source: MessageSource
    reasons: list[MessageReason]
    total_nodes: int | None = None
    cut_off: bool = False
    # The scheduler's second count of the same nodes, or why it made none.
    preemption_reasons: list[MessageReason] = []
    # Only a piece of a message, such as reasons without their opening.
    is_fragment: bool = False

    @property
    def topic(self) -> str:
        return self.reasons[0].topic if self.reasons else ""

    @property
    def counts_by_code(self) -> dict[str, int]:
        """Nodes for each code. A reason that has no count holds for every node."""
        totals: dict[str, int] = {}
        for reason in self.reasons:
            count = (self.total_nodes or 0) if reason.count is None else reason.count
            totals[reason.code] = totals.get(reason.code, 0) + count
        return totals
