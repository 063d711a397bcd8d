"""The page of each command."""

from collections import Counter
from collections.abc import Sequence
from functools import singledispatch

from unpend.messages.decode.explanations import Explanation
from unpend.report.legacy import coverage, forecasts, pools, why_outline
from unpend.report.legacy.decode import DecodeResult
from unpend.report.legacy.why import WhyResult
from unpend.report.pages import cases
from unpend.report.pages.elements import (
    CaseList,
    CodeBlock,
    Page,
    PageCase,
    PageSection,
    SharedCauseSection,
    Table,
    TableCell,
    Tone,
    build_table,
)
from unpend.text.english import format_count, format_list
from unpend.view import ClusterView

_FEW = 10
_STATES: dict[str, Tone] = {"blocked": "bad", "unknown": "doubtful", "covered": "good", "excluded": "quiet"}


@singledispatch
def build_page(report: object) -> Page:
    raise NotImplementedError(type(report).__name__)


@build_page.register
def _why(report: WhyResult) -> Page:
    shared, single = _findings(report)
    waiting = [*(case for one in shared for case in one.cases), *single]
    stuck = sum(case.verdict.tone != "good" for case in waiting)
    if len(waiting) == 1:
        headline = waiting[0].summary
    elif shared:
        headline = shared[0].headline
    elif stuck:
        headline = f"{format_count(stuck, 'workload')} {'is' if stuck == 1 else 'are'} not running."
    else:
        headline = (
            "Nothing is stuck: these pods have only just been created."
            if waiting
            else why_outline.describe_all_clear(report)
        )
    return Page(
        "fix" if report.view.thorough else "why",
        headline,
        "bad" if stuck else "doubtful" if report.has_problems else "good",
        why_outline.describe_origin(report.view, report.target.namespace),
        [*report.warnings, *report.agent_gap_notes],
        [_overview(shared, single), *shared, CaseList("Other causes" if shared else "", single)],
    )


def _overview(shared: Sequence[SharedCauseSection], single: Sequence[PageCase]) -> Table:
    """Empty unless one long list of cases would hide another cause."""
    tally = Counter(map(_nearest_obstacle, single))
    rows = [(one.cause.sentence, str(len(one.cases))) for one in shared]
    rows += [
        (f"Various; nearest obstacle: {obstacle.lower()}", str(number)) for obstacle, number in tally.most_common()
    ]
    total = len(single) + sum(len(one.cases) for one in shared)
    wanted = total > _FEW and len(rows) > 1
    return build_table(f"All {total} workloads", ("Cause", "Workloads"), rows if wanted else [])


def _nearest_obstacle(case: PageCase) -> str:
    nodes = case.nodes
    return nodes.kind_labels[nodes.build_rows(1)[0].kind] if nodes and not nodes.general_blockers else case.verdict.text


def _findings(report: WhyResult) -> tuple[list[SharedCauseSection], list[PageCase]]:
    common, single = why_outline.group_findings(report)
    shared = []
    for one in common:
        advice, members = one.advice, [cases.build_replicas_case(report, replicas) for replicas in one.workloads]
        members = [case._replace(advice=[own for own in case.advice if own not in advice]) for case in members]
        shared.append(SharedCauseSection(one.headline, advice, members, one.cause))
    return shared, [cases.build_replicas_case(report, replicas) for replicas in single]


@build_page.register
def _coverage(report: coverage.CoverageResult) -> Page:
    agents = sorted(report.agents, key=lambda one: not one.has_gaps)
    sizes = coverage.count_nodes_by_pool(agents[0].entry) if agents else {}
    rows = []
    for agent in agents:
        tally = coverage.count_node_states(agent.entry)
        marks = (coverage.format_grid_cell(tally, pool) for pool in sizes)
        name = f"{agent.entry.namespace}/{agent.entry.name}"
        rows.append([TableCell(name), *(TableCell(text, _STATES[state]) for text, state in marks)])
    headings = ["Agent", *(f"{pool} ({size})" for pool, size in sizes.items())]
    grid = Table("Agents by node pool", headings, rows, ["; ".join(coverage.GRID_LEGEND.split("   "))], is_grid=True)
    told = [one for one in agents if one.has_gaps or one.entry.advice]
    return Page(
        "coverage",
        report.headline,
        "bad" if any(one.coverage.blocked for one in agents) else "doubtful" if report.has_problems else "good",
        why_outline.describe_origin(report.view, report.target.namespace),
        report.warnings,
        [grid, CaseList("", [cases.build_agent_case(one, report.view, report.source_flags) for one in told])],
    )


@build_page.register
def _pools(report: pools.PoolsResult) -> Page:
    main, several = report.main_result, len(report.version_results) > 1
    view, entries = main.add_ons.view, main.pools
    shared, single = _findings(main.add_ons)
    versions = list(report.summarize_by_version()) if several else []
    headings = ("Pool", "Type", "Nodes", "Allocatable", "For your pods")
    notes = [*pools.list_pool_notes(entries), pools.build_pool_legend(entries)]
    waiting = [
        cases.build_finding_case(view, one)._replace(
            lists=[("Would a new node help?", [*pools.describe_pool_answers(one.entry)])]
        )
        for one in pools.pick_one_per_workload(main.waiting)
    ]
    several_stuck = f"{format_count(len(main.add_ons.findings), 'add-on pod')} would be stuck."
    verdict = several_stuck if shared or len(single) > 1 else single[0].summary if single else main.summary
    return Page(
        "pools",
        pools.DEPENDS_ON_VERSION_MESSAGE if several else verdict,
        "bad" if report.has_problems else "good",
        why_outline.describe_origin(view, main.add_ons.target.namespace),
        [*report.warnings, *([] if entries else [pools.NO_POOLS_MESSAGE])],
        [
            build_table("By version", ("Module versions", "Answer"), versions, [f"The rest is for {main.versions}."]),
            *shared,
            CaseList("", single),
            build_table("Pools", headings, pools.build_pool_rows(entries), notes),
            CaseList("Waiting for a node", waiting),
        ],
    )


@build_page.register
def _check(report: forecasts.CheckResult) -> Page:
    return Page(
        "check",
        report.headline,
        _tone(report.workloads),
        why_outline.describe_origin(report.view, report.namespace),
        [*report.warnings, *report.notes],
        _workloads(report.workloads, report.view),
    )


@build_page.register
def _whatif(report: forecasts.WhatIfResult) -> Page:
    troubled, listed = _workloads(report.workloads, report.view)
    obstacles = [(one.pod, one.detail) for one in report.obstacles]
    return Page(
        "whatif",
        report.headline,
        "bad" if obstacles else "doubtful" if report.loss_rows else _tone(report.workloads),
        why_outline.describe_origin(report.view, report.namespace),
        report.warnings,
        [
            build_table("What would stop the drain", ("Pod", "Why"), obstacles, ["The rest is as if it were forced."]),
            build_table(
                "Losses", ("Loss of", "Affects"), report.loss_rows, ["For one of them, with fixes, use --remove."]
            ),
            troubled,
            listed,
            build_table("Evictions", ("Pod", "From", "Would land on"), report.eviction_rows),
        ],
    )


def _tone(sections: Sequence[forecasts.WorkloadResult]) -> Tone:
    return cases.build_outcome_cell(forecasts.sort_worst_first(sections)[0].entry).tone if sections else "good"


def _workloads(sections: Sequence[forecasts.WorkloadResult], view: ClusterView) -> list[PageSection]:
    ordered = forecasts.sort_worst_first(sections)
    rows: list[list[str | TableCell]] = [
        [f"{one.kind} {one.namespace}/{one.name}", f"{one.placed}/{one.wanted}", cases.build_outcome_cell(one)]
        for one, *_ in ordered
    ]
    return [
        CaseList("", [cases.build_workload_case(one, view) for one in ordered if one.entry.summary]),
        build_table("Workloads", ("Workload", "Placed", "Outcome"), rows),
    ]


@build_page.register
def _decode(report: DecodeResult) -> Page:
    told = [_explained(one) for one in report.explanations]
    headline = told[0].summary if len(told) == 1 else f"The text tells of {format_count(len(told), 'case')}."
    return Page("decode", headline, "doubtful", ["From pasted text"], report.warnings, [CaseList("", told)])


def _explained(explanation: Explanation) -> PageCase:
    rows = [(str(row.count or "some"), row.meaning) for row in explanation.nodes]
    return PageCase(
        name=format_list(explanation.pods, 2) or "A pod",
        facts=[format_count(len(explanation.messages), "message")],
        verdict=TableCell("not simulated", "quiet"),
        summary=explanation.summary,
        tables=[build_table("Reasons: look at the top one first", ("Nodes", "Reason"), rows)] if rows else [],
        lists=[
            ("The text proves", list(dict.fromkeys(explanation.proven))),
            ("Likely, but not proven", list(dict.fromkeys(explanation.likely))),
            ("What to do", explanation.advice),
        ],
        next_step=CodeBlock(explanation.command, lead="To settle it, with access to the cluster:"),
    )
