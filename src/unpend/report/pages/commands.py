"""The page of each command."""

from collections import Counter
from collections.abc import Sequence
from functools import singledispatch

from unpend.decoding.explanations import Explanation
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import count, listing
from unpend.report import coverage, forecasts, outline, pools
from unpend.report.decode import DecodeReport
from unpend.report.pages import cases
from unpend.report.pages.parts import Case, Cases, Cell, Code, Page, Section, Shared, Table, Tone, table
from unpend.report.reports import Report

_FEW = 10
_STATES: dict[str, Tone] = {"blocked": "bad", "unknown": "doubtful", "covered": "good", "excluded": "quiet"}


@singledispatch
def page_of(report: object) -> Page:
    raise NotImplementedError(type(report).__name__)


@page_of.register
def _why(report: Report) -> Page:
    shared, single = _findings(report)
    waiting = [*(case for one in shared for case in one.cases), *single]
    stuck = sum(case.verdict.tone != "good" for case in waiting)
    if len(waiting) == 1:
        headline = waiting[0].summary
    elif shared:
        headline = shared[0].headline
    elif stuck:
        headline = f"{count(stuck, 'workload')} {'is' if stuck == 1 else 'are'} not running."
    else:
        headline = "Nothing is stuck: these pods have only just been created." if waiting else outline.all_clear(report)
    return Page(
        "fix" if report.setting.thorough else "why",
        headline,
        "bad" if stuck else "doubtful" if report.stuck else "good",
        outline.origin(report.setting, report.target.namespace),
        [*report.warnings, *report.notes],
        [_overview(shared, single), *shared, Cases("Other causes" if shared else "", single)],
    )


def _overview(shared: Sequence[Shared], single: Sequence[Case]) -> Table:
    """Empty unless one long list of cases would hide another cause."""
    tally = Counter(map(_nearest_obstacle, single))
    rows = [(one.cause.sentence, str(len(one.cases))) for one in shared]
    rows += [
        (f"Various; nearest obstacle: {obstacle.lower()}", str(number)) for obstacle, number in tally.most_common()
    ]
    total = len(single) + sum(len(one.cases) for one in shared)
    wanted = total > _FEW and len(rows) > 1
    return table(f"All {total} workloads", ("Cause", "Workloads"), rows if wanted else [])


def _nearest_obstacle(case: Case) -> str:
    nodes = case.nodes
    return nodes.labels[nodes.rows(1)[0].kind] if nodes and not nodes.general else case.verdict.text


def _findings(report: Report) -> tuple[list[Shared], list[Case]]:
    common, single = outline.fold(report)
    shared = []
    for one in common:
        advice, members = one.advice, [cases.of_replicas(report, replicas) for replicas in one.workloads]
        members = [case._replace(advice=[own for own in case.advice if own not in advice]) for case in members]
        shared.append(Shared(one.headline, advice, members, one.cause))
    return shared, [cases.of_replicas(report, replicas) for replicas in single]


@page_of.register
def _coverage(report: coverage.CoverageReport) -> Page:
    agents = sorted(report.agents, key=lambda one: not one.gapped)
    sizes = coverage.pool_sizes(agents[0].entry) if agents else {}
    rows = []
    for agent in agents:
        tally = coverage.tally_of(agent.entry)
        marks = (coverage.grid_cell(tally, pool) for pool in sizes)
        name = f"{agent.entry.namespace}/{agent.entry.name}"
        rows.append([Cell(name), *(Cell(text, _STATES[state]) for text, state in marks)])
    headings = ["Agent", *(f"{pool} ({size})" for pool, size in sizes.items())]
    grid = Table("Agents by node pool", headings, rows, ["; ".join(coverage.LEGEND.split("   "))], is_grid=True)
    told = [one for one in agents if one.gapped or one.entry.advice]
    return Page(
        "coverage",
        report.headline,
        "bad" if any(one.coverage.blocked for one in agents) else "doubtful" if report.stuck else "good",
        outline.origin(report.setting, report.target.namespace),
        report.warnings,
        [grid, Cases("", [cases.of_agent(one, report.setting, report.source_flags) for one in told])],
    )


@page_of.register
def _pools(report: pools.PoolsReport) -> Page:
    main, several = report.main, len(report.variants) > 1
    setting, entries = main.add_ons.setting, main.pools
    shared, single = _findings(main.add_ons)
    versions = list(report.verdicts_by_version()) if several else []
    headings = ("Pool", "Type", "Nodes", "Allocatable", "For your pods")
    notes = [*pools.pool_notes(entries), pools.pool_legend(entries)]
    waiting = [
        cases.of_finding(setting, one)._replace(lists=[("Would a new node help?", [*pools.pool_answers(one.entry)])])
        for one in pools.one_per_workload(main.waiting)
    ]
    several_stuck = f"{count(len(main.add_ons.findings), 'add-on pod')} would be stuck."
    verdict = several_stuck if shared or len(single) > 1 else single[0].summary if single else main.verdict
    return Page(
        "pools",
        pools.DEPENDS_ON_VERSION if several else verdict,
        "bad" if report.stuck else "good",
        outline.origin(setting, main.add_ons.target.namespace),
        [*report.warnings, *([] if entries else [pools.NO_POOLS])],
        [
            table("By version", ("Module versions", "Answer"), versions, [f"The rest is for {main.versions}."]),
            *shared,
            Cases("", single),
            table("Pools", headings, pools.pool_rows(entries), notes),
            Cases("Waiting for a node", waiting),
        ],
    )


@page_of.register
def _check(report: forecasts.CheckReport) -> Page:
    return Page(
        "check",
        report.headline,
        _tone(report.sections),
        outline.origin(report.setting, report.namespace),
        [*report.warnings, *report.notes],
        _workloads(report.sections, report.setting),
    )


@page_of.register
def _whatif(report: forecasts.WhatIfReport) -> Page:
    troubled, listed = _workloads(report.sections, report.setting)
    obstacles = [(one.pod, one.detail) for one in report.obstacles]
    return Page(
        "whatif",
        report.headline,
        "bad" if obstacles else "doubtful" if report.losses else _tone(report.sections),
        outline.origin(report.setting, report.namespace),
        report.warnings,
        [
            table("What would stop the drain", ("Pod", "Why"), obstacles, ["The rest is as if it were forced."]),
            table("Losses", ("Loss of", "Affects"), report.losses, ["For one of them, with fixes, use --remove."]),
            troubled,
            listed,
            table("Evictions", ("Pod", "From", "Would land on"), report.moves),
        ],
    )


def _tone(sections: Sequence[forecasts.Section]) -> Tone:
    return cases.outcome(forecasts.worst_first(sections)[0].entry).tone if sections else "good"


def _workloads(sections: Sequence[forecasts.Section], setting: Setting) -> list[Section]:
    ordered = forecasts.worst_first(sections)
    rows: list[list[str | Cell]] = [
        [f"{one.kind} {one.namespace}/{one.name}", f"{one.placed}/{one.wanted}", cases.outcome(one)]
        for one, *_ in ordered
    ]
    return [
        Cases("", [cases.of_workload(one, setting) for one in ordered if one.entry.summary]),
        table("Workloads", ("Workload", "Placed", "Outcome"), rows),
    ]


@page_of.register
def _decode(report: DecodeReport) -> Page:
    told = [_explained(one) for one in report.explanations]
    headline = told[0].summary if len(told) == 1 else f"The text tells of {count(len(told), 'case')}."
    return Page("decode", headline, "doubtful", ["From pasted text"], report.warnings, [Cases("", told)])


def _explained(explanation: Explanation) -> Case:
    rows = [(str(row.count or "some"), row.meaning) for row in explanation.nodes]
    return Case(
        name=listing(explanation.pods, 2) or "A pod",
        facts=[count(len(explanation.messages), "message")],
        verdict=Cell("not simulated", "quiet"),
        summary=explanation.summary,
        tables=[table("Reasons: look at the top one first", ("Nodes", "Reason"), rows)] if rows else [],
        lists=[
            ("The text proves", list(dict.fromkeys(explanation.proven))),
            ("Likely, but not proven", list(dict.fromkeys(explanation.likely))),
        ],
        next_step=Code(explanation.command, lead="To settle it, with access to the cluster:"),
    )
