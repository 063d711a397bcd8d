"""What a page is made of. Text here is as it came from the cluster: escaping is the renderer's job."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from unpend.diagnosis.causes import SharedCause
from unpend.model.fixes import Fix
from unpend.report.pages.node_map import NodeMap

Tone = Literal["bad", "doubtful", "good", "quiet", ""]


class TableCell(NamedTuple):
    text: str
    tone: Tone = ""


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[TableCell]]
    notes: Sequence[str] = ()
    # Whether the columns after the first hold short marks, as in the coverage grid.
    is_grid: bool = False


def build_table(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[str | TableCell]], notes: Sequence[str] = ()
) -> Table:
    cells = [[cell if isinstance(cell, TableCell) else TableCell(cell) for cell in row] for row in rows]
    return Table(title, headings, cells, notes)


class CodeBlock(NamedTuple):
    """To be copied as it is."""

    text: str
    language: Literal["sh", "yaml", "diff", "text"] = "sh"
    lead: str = ""


class FixBlock(NamedTuple):
    fix: Fix
    notes: list[str]
    where: str
    code: list[CodeBlock]


class PageCase(NamedTuple):
    """One workload, agent or pasted message: the cause, the evidence, and what to do."""

    name: str
    facts: Sequence[str]
    verdict: TableCell
    summary: str
    nodes: NodeMap | None = None
    tables: Sequence[Table] = ()
    # Each is a heading and its sentences.
    lists: Sequence[tuple[str, Sequence[str]]] = ()
    advice: Sequence[str] = ()
    fixes: Sequence[FixBlock] = ()
    next_step: CodeBlock | None = None
    recorded_message: str | None = None


class CaseList(NamedTuple):
    title: str
    cases: Sequence[PageCase]


class SharedCauseSection(NamedTuple):
    """A cause that many workloads have."""

    headline: str
    advice: Sequence[str]
    cases: Sequence[PageCase]
    cause: SharedCause


PageSection = Table | CaseList | SharedCauseSection


class Page(NamedTuple):
    command: str
    headline: str
    tone: Tone
    # Where the facts are from: the context, the namespace, the release.
    origin: Sequence[str]
    warnings: Sequence[str]
    sections: Sequence[PageSection]

    @property
    def subject(self) -> str:
        """Whom a headline means by "it"."""
        cases = (case for section in self.sections if isinstance(section, CaseList) for case in section.cases)
        return next((case.name for case in cases if case.summary == self.headline), "")
