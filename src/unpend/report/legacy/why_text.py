"""The report for a person: the cause first, then the evidence, then what to do."""

from collections.abc import Iterator

import click

from unpend.cluster.cluster import Cluster
from unpend.report.contract import Blocker, Entry, NodeGroup
from unpend.report.legacy import why_outline
from unpend.report.legacy.fix_text import format_fix_title, format_fixes
from unpend.report.legacy.why import WhyResult
from unpend.report.terminal import (
    escape_unprintable,
    format_paragraph,
    format_two_column_table,
    style_bold,
    style_dim,
    wrap_text,
)
from unpend.text.english import format_count, format_list
from unpend.view import ClusterView

_MOST_ROWS = 5
_MOST_IN_FULL = 10


def render_why_text(report: WhyResult, width: int) -> str:
    main = (
        list(format_findings(report, width))
        if report.findings
        else [format_paragraph(why_outline.describe_all_clear(report), width)]
    )
    notes = [format_paragraph(note, width) for note in report.agent_gap_notes]
    return join_blocks([*main, *notes, format_footer(report.view, report.target.namespace, width)])


def join_blocks(parts: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def format_findings(report: WhyResult, width: int) -> Iterator[list[str]]:
    cluster, in_full = report.view.cluster, report.view.most_nodes is None
    common, single = why_outline.group_findings(report)
    for shared in common:
        yield from _shared(cluster, shared, width, None if in_full else _MOST_IN_FULL)
    for position, replicas in enumerate(single):
        yield _title(cluster, replicas, width)
        yield style_bold(wrap_text(replicas[0].entry.summary, width, "  "))
        if in_full or report.view.thorough or position < _MOST_IN_FULL:
            yield from format_evidence(replicas[0].entry, width, None if in_full else _MOST_ROWS)
            yield from format_fixes(report, replicas[0], width)
        elif replicas[0].entry.fixes:
            yield format_fix_title(replicas[0].entry.fixes[0], width, "  ")
    if common or (len(single) > _MOST_IN_FULL and not in_full and not report.view.thorough):
        yield wrap_text("For one pod's nodes and numbers, add its name to the command.", width)


def _shared(
    cluster: Cluster, shared: why_outline.SharedCauseGroup, width: int, most: int | None
) -> Iterator[list[str]]:
    cause, many = shared
    yield style_bold(wrap_text(shared.headline, width))
    yield from (format_paragraph(advice, width, "  ") for advice in shared.advice)
    lines = []
    for replicas in many[:most]:
        lines += ["  " + line for line in _title(cluster, replicas, width - 2)]
        lines += [] if cause.is_complete else wrap_text(replicas[0].entry.summary, width, "    ")
        lines += [line for fix in replicas[0].entry.fixes[:1] for line in format_fix_title(fix, width, "    ")]
    left = len(many) - len(many[:most])
    yield lines + ([f"  and {format_count(left, 'more workload')}; see --all-nodes"] if left else [])


def _title(cluster: Cluster, replicas: why_outline.ReplicaFindings, width: int) -> list[str]:
    found = replicas[0]
    name, more = (
        escape_unprintable(f"{found.entry.namespace}/{found.entry.name}"),
        why_outline.describe_more_pods(replicas),
    )
    facts = escape_unprintable("   ".join(why_outline.describe_state_and_owner(cluster, found)))
    coloured = click.style(name, fg="red" if found.stuck else "green", bold=True) + more
    return [f"{coloured}   {facts}"] if len(name + more + facts) + 3 <= width else [coloured, f"  {facts}"]


def format_evidence(entry: Entry, width: int, most_rows: int | None) -> Iterator[list[str]]:
    if others := why_outline.list_further_blockers(entry):
        yield [line for detail in others for line in wrap_text(f"Also: {detail}.", width, "  ", "    ")]
    if not entry.feasible_count and any(set(group.blockers) - set(entry.blockers) for group in entry.node_groups):
        yield format_node_table(entry.node_groups, entry.blockers, width, most_rows)
    if len(entry.preemption) > 1:
        rows = [(one.node, [format_list(one.victims)]) for one in entry.preemption[:most_rows]]
        yield format_two_column_table(("NODE", "WOULD EVICT"), rows, width)
    for advice in entry.advice:
        yield format_paragraph(advice, width, "  ")


def format_node_table(groups: list[NodeGroup], general: list[Blocker], width: int, most_rows: int | None) -> list[str]:
    shown, rest = groups[:most_rows], groups[most_rows:] if most_rows else []
    rows = []
    for group in shown:
        others = group is not shown[0] and len(groups) == 2
        details = why_outline.list_group_blockers(group, general)
        names = [f"({', '.join(group.nodes)})"] if most_rows is None and group.count > 2 else []
        rows.append((_label(group, width, "other node" if others else "node"), details + names))
    if rest:
        rows.append(
            (format_count(sum(group.count for group in rest), "more node"), ["further from fitting; see --all-nodes"])
        )
    return format_two_column_table(("NODES", "BLOCKED BY"), rows, width)


def _label(group: NodeGroup, width: int, noun: str) -> str:
    names = ", ".join(group.nodes)
    return (
        names
        if group.count == 1 or (group.count == 2 and len(names) <= width // 3)
        else format_count(group.count, noun)
    )


def format_footer(view: ClusterView, namespace: str | None, width: int) -> list[str]:
    return style_dim(wrap_text(", ".join(why_outline.describe_origin(view, namespace)) + ".", width))
