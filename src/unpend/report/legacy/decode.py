"""The report of `decode`: the cause, what the text proves, what is likely, and the command that settles it."""

from collections.abc import Iterator
from typing import NamedTuple

from unpend.messages.decode.autoscalers import SCALE_UP_PROGRESS_TOPICS
from unpend.messages.decode.explanations import Explanation
from unpend.messages.paste.pasted_messages import PastedMessage
from unpend.report.decode_entries import DecodeDocument, MessageEntry, ReasonEntry
from unpend.report.terminal import escape_unprintable, format_two_column_table, style_bold, style_dim, wrap_text
from unpend.text.english import format_count, format_list

_MOST_IN_FULL = 3
_MOST_ROWS = 12


class DecodeResult(NamedTuple):
    pasted_messages: list[PastedMessage]
    explanations: list[Explanation]
    warnings: list[str]

    def to_document(self) -> DecodeDocument:
        return DecodeDocument(
            kubernetes=None,
            context=None,
            namespace=None,
            warnings=self.warnings,
            messages=[_entry(one) for one in self.pasted_messages],
            explanations=self.explanations,
        )

    def render_text(self, width: int) -> str:
        shown, rest = self.explanations[:_MOST_IN_FULL], self.explanations[_MOST_IN_FULL:]
        blocks: list[list[str]] = []
        for explanation in shown:
            blocks += [style_dim(["-" * width])] if blocks else []
            blocks += self._blocks(explanation, width)
        blocks.append(
            _list("Other cases", [f"{format_list(one.pods, 1) or 'A pod'}: {one.summary}" for one in rest], width)
        )
        commands = {one.command for one in self.explanations}
        command = commands.pop() if len(commands) == 1 else "unpend why -A"
        blocks.append(
            [*wrap_text("To settle it, with access to the cluster:", width), f"  {escape_unprintable(command)}"]
        )
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)

    def _blocks(self, explanation: Explanation, width: int) -> Iterator[list[str]]:
        repeats = sum(self.pasted_messages[position].repeats for position in explanation.messages)
        folded = f"{format_count(len(explanation.messages), 'message')}, seen {repeats} times"
        about = [format_list(explanation.pods, 2), folded if repeats > len(explanation.messages) else ""]
        yield style_bold(wrap_text(explanation.summary, width)) + style_dim(
            wrap_text("; ".join(filter(None, about)), width)
        )
        if explanation.nodes:
            rows = [(str(row.count or "some"), [row.meaning]) for row in explanation.nodes[:_MOST_ROWS]]
            if left := len(explanation.nodes[_MOST_ROWS:]):
                rows.append(("", [f"and {format_count(left, 'more reason')}"]))
            yield format_two_column_table(("NODES", "REASON (look at the top one first)"), rows, width)
        yield _list("The text proves", explanation.proven, width)
        yield _list("Likely, but not proven", explanation.likely, width)
        yield _list("What to do", explanation.advice, width)


def _list(heading: str, sentences: list[str], width: int) -> list[str]:
    lines = [line for sentence in dict.fromkeys(sentences) for line in wrap_text(sentence, width, "  - ", "    ")]
    return [f"{heading}:", *lines] if lines else []


def _entry(sighting: PastedMessage) -> MessageEntry:
    message = sighting.message
    obstacles = [] if message.topic in SCALE_UP_PROGRESS_TOPICS else message.reasons
    reasons = [ReasonEntry(one.code, one.count, one.detail) for one in obstacles]
    return MessageEntry(message.source, message.total_nodes, reasons, message.cut_off, sighting.repeats)
