"""A page as Markdown, for a pull request or a ticket."""

import re
from collections.abc import Iterable, Iterator, Sequence

from unpend.report.pages.elements import (
    CaseList,
    CodeBlock,
    FixBlock,
    Page,
    PageCase,
    SharedCauseSection,
    Table,
    build_table,
)
from unpend.report.terminal import escape_unprintable, split_escaped_lines, split_trailing_command
from unpend.text.english import format_count

# A forge refuses a comment of more than 65,536 characters.
_MOST_IN_FULL = 10
_MOST_BRIEFLY = 15
_MOST_ROWS = 50
_MOST_GROUPS = 5
_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&#!$]")
# What would begin a list or a rule.
_LEADING = re.compile(r"^([0-9]+(?=[.)](?: |$))|(?=[-+]))")
# A renderer makes links of addresses, and a forge calls the people that are named.
_AUTOMATIC = re.compile(r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def render_markdown(page: Page) -> str:
    parts = [f"## unpend {page.command}", f"**{_text(page.headline)}**"]
    for section in page.sections:
        match section:
            case Table():
                parts += _table(section, "###")
            case SharedCauseSection():
                parts += _shared(section, page)
            case CaseList(title, cases) if cases:
                parts += [f"### {title}"] if title else []
                parts += _cases(cases, page, "####" if title else "###")
    parts += ["### Warnings", _bullets(page.warnings)] if page.warnings else []
    return "\n\n".join([*parts, f"_{_text(', '.join(page.origin))}._"]) + "\n"


def _text(text: str) -> str:
    escaped = _LEADING.sub(r"\1\\", _SPECIAL.sub(r"\\\g<0>", escape_unprintable(text).strip()))
    return _AUTOMATIC.sub("<!-- -->", escaped)


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {_text(one)}" for one in sentences)


def _code(code: CodeBlock) -> Iterator[str]:
    if code.lead:
        yield _text(code.lead)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code.text))])
    yield "\n".join([fence + code.language, *split_escaped_lines(code.text), fence])


def _table(shown: Table, level: str, most: int = _MOST_ROWS) -> Iterator[str]:
    if not shown.rows:
        return
    if shown.title:
        yield f"{level} {shown.title}"
    rows = [
        [f"**{_text(cell.text)}**" if cell.tone == "bad" else _text(cell.text) for cell in row]
        for row in shown.rows[:most]
    ]
    lines = [list(map(_text, shown.headings)), ["---"] * len(shown.headings), *rows]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if left := len(shown.rows[most:]):
        yield f"And {left} more; `-o json` has them all."
    yield from map(_text, shown.notes)


def _advice(advice: Iterable[str]) -> Iterator[str]:
    for prose, command in map(split_trailing_command, advice):
        yield from _code(CodeBlock(command, lead=prose)) if command else [_text(prose)]


def _shared(shared: SharedCauseSection, page: Page) -> Iterator[str]:
    yield f"### {_text(shared.headline)}" if shared.headline != page.headline else "### Held up by it"
    yield from _advice(shared.advice)
    yield from _briefly("", shared.cases, "", with_cause=not shared.cause.is_complete)


def _briefly(title: str, cases: Sequence[PageCase], level: str, *, with_cause: bool) -> Iterator[str]:
    rows = [
        (
            case.name,
            case.summary if with_cause else ", ".join(case.facts),
            "".join(f"{one.fix.title} ({one.fix.risk} risk)" for one in case.fixes[:1]),
        )
        for case in cases
    ]
    return _table(
        build_table(title, ("Name", "Cause" if with_cause else "State", "Best fix"), rows), level, _MOST_BRIEFLY
    )


def _cases(cases: Sequence[PageCase], page: Page, level: str) -> Iterator[str]:
    for case in cases[:_MOST_IN_FULL]:
        yield f"{level} {_text(case.name)}: {case.verdict.text}"
        yield _text(", ".join(case.facts)) + "."
        if case.summary != page.headline:
            yield f"**{_text(case.summary)}**"
        yield from _evidence(case, level + "#")
        yield from (part for one in case.fixes for part in _remedy(one))
        yield from _code(case.next_step) if case.next_step else ()
    rest = cases[_MOST_IN_FULL:]
    yield from _briefly(format_count(len(rest), "more case"), rest, level, with_cause=True)


def _evidence(case: PageCase, level: str) -> Iterator[str]:
    if nodes := case.nodes:
        rows = [(nodes.format_label(row), "; ".join(row.details)) for row in nodes.build_rows(_MOST_GROUPS)]
        yield from _table(build_table("", ("Nodes", "Blocked by"), rows), level)
    for one in case.tables:
        yield from _table(one, level)
    for heading, sentences in case.lists:
        yield from [f"{level} {heading}", _bullets(sentences)] if sentences else ()
    yield from _advice(case.advice)


def _remedy(remedy: FixBlock) -> Iterator[str]:
    fix = remedy.fix
    yield f"**Fix `{fix.id}` ({fix.risk} risk): {_text(fix.title)}.**"
    yield _bullets([f"Checked: {fix.checked}.", *remedy.notes])
    if remedy.where:
        yield _text(remedy.where)
    yield from (part for code in remedy.code for part in _code(code))
