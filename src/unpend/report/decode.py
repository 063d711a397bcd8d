"""The report of `decode`: the cause, what the text proves, what is likely, and the command that settles it."""

from collections.abc import Iterator
from typing import NamedTuple

from unpend.decoding.explanations import Explanation
from unpend.decoding.growth import PROGRESS
from unpend.diagnosis.words import count, listing
from unpend.messages.pastes import Sighting
from unpend.report.decode_entries import DecodeDocument, MessageEntry, ReasonEntry
from unpend.report.terminal import faint, plain, strong, table, wrap

_MOST_IN_FULL = 3
_MOST_ROWS = 12


class DecodeReport(NamedTuple):
    sightings: list[Sighting]
    explanations: list[Explanation]
    warnings: list[str]

    def document(self) -> DecodeDocument:
        return DecodeDocument(
            kubernetes=None,
            context=None,
            namespace=None,
            warnings=self.warnings,
            messages=[_entry(one) for one in self.sightings],
            explanations=self.explanations,
        )

    def text(self, width: int) -> str:
        shown, rest = self.explanations[:_MOST_IN_FULL], self.explanations[_MOST_IN_FULL:]
        blocks: list[list[str]] = []
        for explanation in shown:
            blocks += [faint(["-" * width])] if blocks else []
            blocks += self._blocks(explanation, width)
        blocks.append(
            _list("Other cases", [f"{listing(one.pods, 1) or 'A pod'}: {one.summary}" for one in rest], width)
        )
        commands = {one.command for one in self.explanations}
        command = commands.pop() if len(commands) == 1 else "unpend why -A"
        blocks.append([*wrap("To settle it, with access to the cluster:", width), f"  {plain(command)}"])
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)

    def _blocks(self, explanation: Explanation, width: int) -> Iterator[list[str]]:
        repeats = sum(self.sightings[position].repeats for position in explanation.messages)
        folded = f"{count(len(explanation.messages), 'message')}, seen {repeats} times"
        about = [listing(explanation.pods, 2), folded if repeats > len(explanation.messages) else ""]
        yield strong(wrap(explanation.summary, width)) + faint(wrap("; ".join(filter(None, about)), width))
        if explanation.nodes:
            rows = [(str(row.count or "some"), [row.meaning]) for row in explanation.nodes[:_MOST_ROWS]]
            if left := len(explanation.nodes[_MOST_ROWS:]):
                rows.append(("", [f"and {count(left, 'more reason')}"]))
            yield table(("NODES", "REASON (look at the top one first)"), rows, width)
        yield _list("The text proves", explanation.proven, width)
        yield _list("Likely, but not proven", explanation.likely, width)


def _list(heading: str, sentences: list[str], width: int) -> list[str]:
    lines = [line for sentence in dict.fromkeys(sentences) for line in wrap(sentence, width, "  - ", "    ")]
    return [f"{heading}:", *lines] if lines else []


def _entry(sighting: Sighting) -> MessageEntry:
    message = sighting.message
    obstacles = [] if message.topic in PROGRESS else message.reasons
    reasons = [ReasonEntry(one.code, one.count, one.detail) for one in obstacles]
    return MessageEntry(message.source, message.total_nodes, reasons, message.cut_off, sighting.repeats)
