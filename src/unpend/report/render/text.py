"""Writes a page for a terminal.

Each element becomes some chunks, which are runs of lines that an empty line keeps apart. Prose is wrapped, but commands
never are, so that they can be pasted. The background is left out, and so is a headline that
only sums up the cases.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

import click
from msgspec.structs import replace

from unpend.report.pages.elements import (
    Advice,
    Background,
    Block,
    Case,
    CaseGroup,
    CaseList,
    CaseOverview,
    CodeBlock,
    ExampleTable,
    FixDetails,
    FixList,
    FixTitle,
    Grid,
    LabelledList,
    NodeMap,
    NodeRow,
    Page,
    Paragraph,
    RankedTable,
    SentenceList,
    SideCaseList,
    Table,
    TopicList,
)
from unpend.report.render.text_tables import (
    TONE_COLOURS,
    format_columns,
    format_grid,
    format_overview_rows,
    format_two_columns,
)
from unpend.report.terminal import escape_unprintable, split_escaped_lines, style_bold, style_dim, wrap_text
from unpend.text.english import format_count

_Chunk = list[str]

_INDENT = "  "
# --all-nodes lifts these two limits, and the preview size of a table.
_MAX_CASES = 10
_MAX_NODE_ROWS = 5
_SEE_ALL = "see --all-nodes"
# These hold in any case.
_MAX_SIDE_CASES = 10
_MAX_TOPICS = 3
_MAX_RANKED_ROWS = 12
# --all-nodes shows the cases in place of the overview.
_MAX_OVERVIEW_GROUPS = 10
_MAX_OVERVIEW_ROWS = 40


def render_text(page: Page, width: int, *, shows_all: bool) -> str:
    blocks = list(page.blocks)
    if isinstance(page.headline, Paragraph):
        blocks.insert(0, page.headline)
    if page.origin:
        blocks.append(Paragraph(", ".join(page.origin) + ".", emphasis="quiet"))
    chunks = _TextLayout(width, shows_all=shows_all).format_blocks(blocks, "")
    return "\n\n".join("\n".join(chunk) for chunk in chunks if chunk) + "\n"


class _TextLayout:
    """Lays elements out at one width. A chunk may be empty."""

    def __init__(self, width: int, *, shows_all: bool) -> None:
        self._width = width
        self._shows_all = shows_all

    def format_blocks(self, blocks: Iterable[Block], indent: str) -> Iterator[_Chunk]:
        """Indents prose and code by `indent`. Lists and tables have an indent of their own, wherever they stand."""
        for block in blocks:
            yield from self._format_block(block, indent)

    def _format_block(self, block: Block, indent: str) -> Iterator[_Chunk]:  # noqa: C901, PLR0912
        match block:
            case Paragraph():
                yield self._format_paragraph(block, indent)
            case Advice():
                yield from self.format_blocks(block.paragraphs, indent)
            case SentenceList():
                yield self._format_sentences(block)
            case CodeBlock():
                yield self._format_code(block, indent)
            case Background():
                pass
            case Table():
                yield from self._format_table(block)
            case LabelledList():
                yield from self._format_labelled_list(block)
            case RankedTable():
                yield self._format_ranked_table(block)
            case ExampleTable():
                yield self._format_example_table(block)
            case Grid():
                yield from self._format_grid(block)
            case NodeMap():
                yield self._format_nodes(block)
            case FixList():
                yield from self._format_fixes(block, indent)
            case CaseList():
                yield from self._format_cases(block)
            case SideCaseList():
                yield from self._format_side_cases(block)
            case TopicList():
                yield from self._format_topics(block)
            case _:
                assert_never(block)

    def _limit(self, limit: int | None) -> int | None:
        return None if self._shows_all else limit

    def _wrap(self, text: str, indent: str = "") -> _Chunk:
        return wrap_text(text, self._width, indent)

    def _wrap_items(self, items: Iterable[str], indent: str, bullet: str = "") -> _Chunk:
        """Wraps each item with a hanging indent."""
        return [line for item in items for line in wrap_text(item, self._width, indent + bullet, indent + _INDENT)]

    # Prose and code

    def _format_paragraph(self, paragraph: Paragraph, indent: str) -> _Chunk:
        lines = self._wrap(paragraph.text, indent)
        if paragraph.command:
            lines.append(indent + _INDENT + escape_unprintable(paragraph.command))
        if paragraph.emphasis == "strong":
            return style_bold(lines)
        return style_dim(lines) if paragraph.emphasis == "quiet" else lines

    def _format_sentences(self, sentences: SentenceList) -> _Chunk:
        if sentences.title and sentences.sentences:
            return [escape_unprintable(f"{sentences.title}:"), *self._wrap_items(sentences.sentences, _INDENT, "- ")]
        return self._wrap_items(sentences.sentences, _INDENT)

    def _format_code(self, code: CodeBlock, indent: str) -> _Chunk:
        return self._wrap(code.lead_in, indent) + [indent + _INDENT + line for line in split_escaped_lines(code.text)]

    # Tables

    def _format_table(self, table: Table) -> Iterator[_Chunk]:
        if not table.rows:
            return
        rows = table.rows[: self._limit(table.preview_size)]
        yield format_columns(table.headings, rows) + _count_omitted(len(table.rows) - len(rows))
        yield self._wrap_items(table.notes, "")
        yield self._format_legend(table.legend)

    def _format_labelled_list(self, labelled: LabelledList) -> Iterator[_Chunk]:
        if not labelled.rows:
            return
        rows = labelled.rows[: self._limit(labelled.preview_size)]
        title = [escape_unprintable(f"{labelled.title}:")] if labelled.title else []
        lines = self._wrap_items((f"{label}: {phrase}" for label, phrase in rows), _INDENT)
        yield title + lines + _count_omitted(len(labelled.rows) - len(rows))
        yield self._format_legend(labelled.legend)

    def _format_ranked_table(self, table: RankedTable) -> _Chunk:
        rows = [(label, [phrase]) for label, phrase in table.rows[:_MAX_RANKED_ROWS]]
        if omitted := len(table.rows) - len(rows):
            rows.append(("", [f"and {format_count(omitted, f'more {table.noun}')}"]))
        return format_two_columns((table.label_heading, table.noun), rows, self._width, table.reading_hint)

    def _format_example_table(self, table: ExampleTable) -> _Chunk:
        rows = [(label, [phrase]) for label, phrase in table.list_rows(self._limit(_MAX_NODE_ROWS))]
        return format_two_columns(table.headings, rows, self._width)

    def _format_grid(self, grid: Grid) -> Iterator[_Chunk]:
        if grid.rows:
            yield from format_grid(grid, self._width)
            yield self._format_legend(grid.legend)

    def _format_legend(self, legend: Sequence[str]) -> _Chunk:
        return style_dim(self._wrap("   ".join(legend)))

    def _format_nodes(self, nodes: NodeMap) -> _Chunk:
        rows = []
        for position, row in enumerate(nodes.describe_groups(self._limit(_MAX_NODE_ROWS))):
            details = list(row.details)
            if self._shows_all and row.node_count > 2:
                details.append(f"({', '.join(row.list_names())})")
            is_second_of_two = position == 1 and len(nodes.group_sizes) == 2
            rows.append((self._label_nodes(row, "other node" if is_second_of_two else "node"), details))
        if omitted := sum(nodes.group_sizes[len(rows) :]):
            rows.append((format_count(omitted, "more node"), [f"{nodes.FURTHER_FROM_FITTING}; {_SEE_ALL}"]))
        return format_two_columns(nodes.HEADINGS, rows, self._width)

    def _label_nodes(self, row: NodeRow, noun: str) -> str:
        if row.node_count == 1 or (row.node_count == 2 and len(row.label) <= self._width // 3):
            return row.label
        return format_count(row.node_count, noun)

    # Fixes

    def _format_fixes(self, fix_list: FixList, indent: str) -> Iterator[_Chunk]:
        fixes = fix_list.fixes
        if fix_list.next_step_if_abridged:
            fixes = [replace(fix, lead_in="", instructions=()) for fix in fixes]
        for fix in fixes:
            yield self._format_fix_title(fix.title, indent, shows_id=fix_list.is_choice) + self._format_fix(fix, indent)

        step = fix_list.next_step_if_abridged or fix_list.next_step
        if step and step.command:
            yield style_dim(
                [indent + escape_unprintable(step.text), indent + _INDENT + escape_unprintable(step.command)]
            )
        elif step:
            yield style_dim(self._wrap(step.text, indent))

    def _format_fix_title(self, title: FixTitle | None, indent: str, *, shows_id: bool = False) -> _Chunk:
        if title is None:
            return []
        lines = self._wrap_items([f"{title.format_label(title.id if shows_id else '')} {title.text}."], indent)
        return [click.style(line, fg=TONE_COLOURS.get(title.risk.tone), bold=True) for line in lines]

    def _format_fix(self, fix: FixDetails, indent: str) -> _Chunk:
        indent += _INDENT
        lines = self._wrap(f"{fix.checked_label} {fix.checked}", indent)
        lines += self._wrap_items((f"- {note}" for note in fix.notes), indent)
        lines += self._wrap(fix.lead_in, indent)
        for code in fix.instructions:
            lines += self._format_code(code, indent)
        return lines

    # Cases

    def _format_cases(self, case_list: CaseList) -> Iterator[_Chunk]:
        if case_list.overview and not self._shows_all:
            yield from self._format_overview(case_list.overview)
            return
        for group in case_list.groups:
            yield from self._format_group(group)

        full_cases = case_list.cases if case_list.when_long == "keep" else case_list.cases[: self._limit(_MAX_CASES)]
        for case in full_cases:
            yield from self._format_case_opening(case)
            yield from self.format_blocks(case.build_blocks(), _INDENT)

        later_cases = case_list.cases[len(full_cases) :]
        if case_list.when_long == "omit":
            yield _count_omitted(len(later_cases))
            return
        for case in later_cases:
            yield from self._format_case_opening(case)
            yield self._format_fix_title(case.best_fix, _INDENT)
        if case_list.groups or later_cases:
            yield self._wrap(case_list.abridged_hint)

    def _format_overview(self, overview: CaseOverview) -> Iterator[_Chunk]:
        yield style_bold(self._wrap(overview.headline))
        groups, rows = overview.groups[:_MAX_OVERVIEW_GROUPS], overview.rows[:_MAX_OVERVIEW_ROWS]
        for group in groups:
            details = filter(None, [group.workloads, group.remedy])
            yield style_bold(self._wrap(group.summary)) + self._wrap_items(details, _INDENT)
        yield _count_omitted(len(overview.groups) - len(groups))
        yield format_overview_rows(rows, self._width) + _count_omitted(len(overview.rows) - len(rows))
        yield self._format_paragraph(overview.next_step, "")

    def _format_case_opening(self, case: Case) -> Iterator[_Chunk]:
        yield _format_case_title(case, self._width)
        yield style_bold(self._wrap(case.summary, _INDENT))

    def _format_group(self, group: CaseGroup) -> Iterator[_Chunk]:
        yield style_bold(self._wrap(group.summary))
        if group.root:
            yield from self._format_case_opening(group.root)
            yield from self.format_blocks(group.root.build_blocks(), _INDENT)
        yield from self._format_block(group.advice, _INDENT)
        cases = group.cases[: self._limit(_MAX_CASES)]
        lines = ["Held up by it:"] if group.root else []
        for case in cases:
            lines += [_INDENT + line for line in _format_case_title(case, self._width - len(_INDENT))]
            if not group.is_summary_complete:
                lines += self._wrap(case.summary, 2 * _INDENT)
            lines += self._format_fix_title(case.best_fix, 2 * _INDENT)
        if omitted := len(group.cases) - len(cases):
            lines.append(f"{_INDENT}and {format_count(omitted, f'more {group.noun}')}; {_SEE_ALL}")
        yield lines

    def _format_side_cases(self, case_list: SideCaseList) -> Iterator[_Chunk]:
        """Gives each case a single chunk."""
        for case in case_list.cases[:_MAX_SIDE_CASES]:
            lines = style_bold([escape_unprintable(f"{case.full_name} {case_list.predicate}.")])
            lines += self._wrap(case.summary, _INDENT)
            for chunk in self.format_blocks(case.build_blocks(), _INDENT):
                lines += chunk
            yield lines
        if omitted := len(case_list.cases[_MAX_SIDE_CASES:]):
            yield self._wrap(case_list.describe_omitted(omitted))

    def _format_topics(self, topic_list: TopicList) -> Iterator[_Chunk]:
        for position, topic in enumerate(topic_list.topics[:_MAX_TOPICS]):
            if position:
                yield style_dim(["-" * self._width])
            yield style_bold(self._wrap(topic.summary)) + style_dim(self._wrap("; ".join(topic.facts)))
            yield from self.format_blocks(topic.blocks, "")
        yield self._format_sentences(topic_list.abridge_from(_MAX_TOPICS))


def _format_case_title(case: Case, width: int) -> _Chunk:
    """Breaks a title that is too long before its facts, or else after its location. A kind stays beside the name."""
    title = click.style(escape_unprintable(case.name), fg=TONE_COLOURS.get(case.tone), bold=True)
    if case.others:
        title += f" {escape_unprintable(case.others)}"
    if case.kind:
        title += f"   {escape_unprintable(case.kind)}"

    location = escape_unprintable(f"{case.location}: ") if case.location else ""
    line = location + title
    if case.facts:
        facts = escape_unprintable("   ".join(case.facts))
        joined = f"{line}   {facts}"
        return [joined] if _fits(joined, width) else [line, _INDENT + facts]
    if case.kind or _fits(line, width):
        return [line]
    return [location.rstrip(), title]


def _fits(line: str, width: int) -> bool:
    return len(click.unstyle(line)) <= width


def _count_omitted(count: int) -> _Chunk:
    return [f"{_INDENT}and {count} more; {_SEE_ALL}"] if count else []
