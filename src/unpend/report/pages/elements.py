"""What a page is made of. These elements are all that the renderers know.

Text is as it came from the cluster, and escaping it is the renderer's job. So is choosing how much to show. Whatever is
costly to work out stands behind a function, which a renderer calls only for what it shows. The classes are
structs because those take the least time to define, which counts at start-up.

To add an element, add it to `Block`. mypy and tests/report/test_elements.py then ask for it in every renderer.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import astuple

Tone = Literal["bad", "doubtful", "good", "quiet", ""]


class Badge(Struct, frozen=True):
    """A word or a figure that is good or bad news."""

    text: str
    tone: Tone

    def __str__(self) -> str:
        return self.text


# Prose and code


class Paragraph(Struct, frozen=True):
    """Some sentences, and perhaps the command that they lead up to."""

    text: str
    command: str = ""
    emphasis: Literal["strong", "quiet", ""] = ""


class Advice(Struct, frozen=True):
    """What to know or do about a case, other than its fixes."""

    paragraphs: Sequence[Paragraph]


class SentenceList(Struct, frozen=True):
    """Sentences that each stand by themselves."""

    sentences: Sequence[str]
    title: str = ""


class CodeBlock(Struct, frozen=True):
    """Text that must be shown as it is, so that it can be copied."""

    text: str
    language: Literal["sh", "yaml", "diff", "text"] = "sh"
    lead_in: str = ""


class Background(Struct, frozen=True):
    """What helps someone who reads the report later, and would crowd a terminal. A title lets a format fold it."""

    blocks: "Sequence[Block]"
    title: str = ""


# Tables. A format that has only one kind of table calls `to_table` on the others.


class Table(Struct, frozen=True):
    """Rows of short cells."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Badge]]
    # Facts that did not fit into a column.
    notes: Sequence[str] = ()
    legend: Sequence[str] = ()
    # How many rows most readers want. None stands for all.
    preview_size: int | None = None


class LabelledList(Struct, frozen=True):
    """Phrases that each follow a label, and read well as "label: phrase"."""

    headings: tuple[str, str]
    rows: Sequence[tuple[str, str]]
    title: str = ""
    legend: Sequence[str] = ()
    preview_size: int | None = None

    def to_table(self) -> Table:
        return Table(self.title, self.headings, self.rows, legend=self.legend, preview_size=self.preview_size)


class RankedTable(Struct, frozen=True):
    """Labelled phrases, the most important first."""

    label_heading: str
    # What each phrase is, in the singular: "reason".
    noun: str
    reading_hint: str
    rows: Sequence[tuple[str, str]]

    def to_table(self) -> Table:
        return Table("", (self.label_heading, f"{self.noun.capitalize()} ({self.reading_hint})"), self.rows)


class ExampleTable(Struct, frozen=True):
    """A phrase for each of some nodes. They are examples, so a format may stop anywhere without saying so."""

    title: str
    headings: tuple[str, str]
    # Takes the number of rows that are wanted, or None for all.
    list_rows: Callable[[int | None], Sequence[tuple[str, str]]]

    def to_table(self, max_rows: int | None) -> Table:
        return Table(self.title, self.headings, self.list_rows(max_rows))


class Grid(Struct, frozen=True):
    """A short mark for each pair of a row and a column."""

    title: str
    row_heading: str
    # Each column's name, and how many things it stands for.
    columns: Sequence[tuple[str, int]]
    rows: Sequence[tuple[str, Sequence[Badge]]]
    legend: Sequence[str]

    def to_table(self) -> Table:
        headings = [self.row_heading, *(f"{name} ({size})" for name, size in self.columns)]
        return Table(self.title, headings, [[name, *marks] for name, marks in self.rows], legend=self.legend)


# Nodes


class NodeRow(Struct, frozen=True):
    """Nodes of which the same is true."""

    # A key of `NodeMap.kind_labels`.
    kind: str
    node_count: int
    details: Sequence[str]
    list_names: Callable[[], list[str]]

    @property
    def label(self) -> str:
        return ", ".join(self.list_names()) if self.node_count <= 2 else f"{self.node_count} nodes"


class ResourceBar(Struct, frozen=True):
    """One resource that is short, on the node of its group that is closest to fitting."""

    resource: str
    node: str
    group_size: int
    requested: str
    free: str
    allocatable: str
    shortfall: str
    # The free amount as a share of the requested one.
    free_share: float
    # Without the node's pods, only its whole allocatable is known.
    are_pods_known: bool


class NodeMap(ABC):
    """Every node of the cluster by what it means for one case. Nodes are described only when a method is called."""

    HEADINGS = ("Nodes", "Blocked by")
    FURTHER_FROM_FITTING = "further from fitting"

    # The kinds of node that a picture tells apart, in the order in which it shows them.
    kind_labels: Mapping[str, str]
    # The number of nodes in each group that has the same blockers, the closest to fitting first.
    group_sizes: Sequence[int]

    @abstractmethod
    def describe_groups(self, max_groups: int | None) -> list[NodeRow]:
        """Returns a row for each of the first groups of blocked nodes."""

    @abstractmethod
    def describe_all_nodes(self, max_groups: int) -> list[NodeRow]:
        """Adds the further groups, merged by kind, and the nodes that are not blocked. Each node is in one row."""

    @abstractmethod
    def build_bars(self) -> list[ResourceBar]:
        """Compares what is requested with what is free, for a few of the closest nodes."""


# Fixes


class FixTitle(Struct, frozen=True):
    """What a fix does, in one line."""

    id: str
    text: str
    # Such as "low risk".
    risk: Badge
    # "Fix", or for a suggestion "Try" or "Or try".
    opening: str = "Fix"

    def format_label(self, shown_id: str) -> str:
        """Returns the words that stand before the text in a line of prose. The id may be empty."""
        return " ".join(filter(None, (self.opening, shown_id, f"({self.risk}):")))


class FixDetails(Struct, frozen=True):
    """A fix, what the simulation showed, and how to make the change."""

    title: FixTitle
    checked: str
    notes: Sequence[str]
    lead_in: str
    instructions: Sequence[CodeBlock]

    @property
    def checked_label(self) -> str:
        return "Checked:"


class FixList(Struct, frozen=True):
    """The fixes of one case, best first, and then its suggestions."""

    fixes: Sequence[FixDetails]
    # Whether the reader is to choose among them, and so needs their ids.
    is_choice: bool = False
    next_step: Paragraph | None = None
    # Set if the list is long. A format with little space then shows the best fix without its instructions, and this.
    next_step_if_abridged: Paragraph | None = None
    heading: str = "Fix"


# Cases


class Case(Struct, frozen=True):
    """One workload or agent: what is wrong with it, the evidence, and what to do."""

    name: str
    tone: Tone
    verdict: Badge
    summary: str
    build_blocks: "Callable[[], Sequence[Block]]"
    # With the summary, this stands for the blocks where a case is abridged.
    best_fix: FixTitle | None = None
    # What else it stands for: "and 2 more pods".
    others: str = ""
    # What sort of thing it is, if neither the name nor the facts say so.
    kind: str = ""
    # The file and line in which it is written.
    location: str = ""
    facts: Sequence[str] = ()

    @property
    def full_name(self) -> str:
        return f"{self.name} {self.others}" if self.others else self.name

    @property
    def all_facts(self) -> list[str]:
        return list(filter(None, [self.kind, *self.facts, self.location]))


class CaseGroup(Struct, frozen=True):
    """Cases that have one cause. It is told once, and the cases are abridged."""

    summary: str
    advice: Advice
    cases: Sequence[Case]
    # What each case is, in the singular: "workload".
    noun: str
    # Whether the summary says all that each case's own would.
    is_summary_complete: bool
    # The nodes as they are for the first case.
    nodes: NodeMap | None = None
    # The broken object that is the cause. It is told in full.
    root: Case | None = None


class OverviewGroup(Struct, frozen=True):
    """A cause that several workloads share, in an overview."""

    summary: str
    workloads: str
    remedy: str


class OverviewRow(Struct, frozen=True):
    """One workload in an overview. A cell is empty where there is nothing to say."""

    name: str
    ready: str
    duration: str
    cause: str
    # Says itself whether it is a checked fix or advice.
    remedy: str


class CaseOverview(Struct, frozen=True):
    """All the cases of a list at a glance."""

    HEADINGS: ClassVar = ("Workload", "Ready", "For", "Cause", "What to do")

    headline: str
    groups: Sequence[OverviewGroup]
    rows: Sequence[OverviewRow]
    next_step: Paragraph

    def to_table(self) -> Table:
        group_rows = [(group.workloads, "", "", group.summary, group.remedy) for group in self.groups]
        return Table("Overview", self.HEADINGS, [*group_rows, *map(astuple, self.rows)])


class CaseList(Struct, frozen=True):
    """The cases that a page is about: first those that share a cause, and then the others."""

    cases: Sequence[Case]
    # What a terminal may do with the later cases of a long list. "omit" suits cases that a table has listed already.
    when_long: Literal["keep", "abridge", "omit"]
    groups: Sequence[CaseGroup] = ()
    # How to see all of a case that was abridged.
    abridged_hint: str = ""
    # If there is one, a terminal shows it in place of the cases.
    overview: CaseOverview | None = None

    @property
    def title(self) -> str:
        """The heading of the cases that are in no group."""
        return "Other causes" if self.groups else ""


class SideCaseList(Struct, frozen=True):
    """Cases that are beside the point of the page, and that another report tells in full."""

    title: str
    # The same as the title, as the end of a sentence about one case: "waits for a node".
    predicate: str
    cases: Sequence[Case]
    # Takes the number of cases that were left out, and says where to find them.
    describe_omitted: Callable[[int], str]


class Topic(Struct, frozen=True):
    """A case that opens with its summary, because what it is about may have no name."""

    summary: str
    facts: Sequence[str]
    blocks: "Sequence[Block]"
    # Stands before the summary where the topic is abridged.
    label: str


class TopicList(Struct, frozen=True):
    """Topics that have nothing to do with each other."""

    topics: Sequence[Topic]

    def abridge_from(self, position: int) -> SentenceList:
        sentences = (f"{topic.label}: {topic.summary}" for topic in self.topics[position:])
        return SentenceList(list(dict.fromkeys(sentences)), "Other cases")


# An element with nothing in it, such as a table with no rows, is not shown at all.
Block = (
    Paragraph
    | Advice
    | SentenceList
    | CodeBlock
    | Background
    | Table
    | LabelledList
    | RankedTable
    | ExampleTable
    | Grid
    | NodeMap
    | FixList
    | CaseList
    | SideCaseList
    | TopicList
)


# The page


class Overview(Struct, frozen=True):
    """Sums up the cases of a page that has no other headline. It says nothing that they do not."""

    text: str
    # The element whose summary the text is. A format that shows the overview need not repeat it there.
    subject: Case | CaseGroup | Topic | None = None
    # What the whole answer rests on, if the page has no origin to say so.
    basis: str = ""
    # Lists the cases, unless they can be taken in at a glance.
    table: Table | None = None


class Page(Struct, frozen=True):
    """All that one command has to say to a person."""

    # The command that made the page, for its title.
    command: str
    tone: Tone
    headline: Paragraph | Overview
    blocks: Sequence[Block]
    # Which cluster the facts are from: the context, the namespace, the release.
    origin: Sequence[str]
    # A terminal gets these on stderr, and not as part of the page.
    warnings: Sequence[str]

    @property
    def subject(self) -> Case | CaseGroup | Topic | None:
        return self.headline.subject if isinstance(self.headline, Overview) else None
