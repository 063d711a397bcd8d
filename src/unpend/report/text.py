"""The report for a person: the cause first, then the evidence, then what to do."""

from collections.abc import Iterator

import click

from unpend.diagnosis.findings import Blocker, Entry, NodeGroup
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import count, listing
from unpend.model.cluster import Cluster
from unpend.report import outline
from unpend.report.fix_text import fix_blocks, fix_line
from unpend.report.reports import Report
from unpend.report.terminal import faint, paragraph, plain, strong, table, wrap

_MOST_ROWS = 5
_MOST_IN_FULL = 10


def render(report: Report, width: int) -> str:
    main = list(blocks(report, width)) if report.findings else [paragraph(outline.all_clear(report), width)]
    notes = [paragraph(note, width) for note in report.notes]
    return joined([*main, *notes, footer(report.setting, report.target.namespace, width)])


def joined(parts: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def blocks(report: Report, width: int) -> Iterator[list[str]]:
    cluster, in_full = report.setting.cluster, report.setting.most_nodes is None
    common, single = outline.fold(report)
    for shared in common:
        yield from _shared(cluster, shared, width, None if in_full else _MOST_IN_FULL)
    for position, replicas in enumerate(single):
        yield _title(cluster, replicas, width)
        yield strong(wrap(replicas[0].entry.summary, width, "  "))
        if in_full or report.setting.thorough or position < _MOST_IN_FULL:
            yield from evidence(replicas[0].entry, width, None if in_full else _MOST_ROWS)
            yield from fix_blocks(report, replicas[0], width)
        elif replicas[0].entry.fixes:
            yield fix_line(replicas[0].entry.fixes[0], width, "  ")
    if common or (len(single) > _MOST_IN_FULL and not in_full and not report.setting.thorough):
        yield wrap("For one pod's nodes and numbers, add its name to the command.", width)


def _shared(cluster: Cluster, shared: outline.Common, width: int, most: int | None) -> Iterator[list[str]]:
    cause, many = shared
    yield strong(wrap(shared.headline, width))
    yield from (paragraph(advice, width, "  ") for advice in shared.advice)
    lines = []
    for replicas in many[:most]:
        lines += ["  " + line for line in _title(cluster, replicas, width - 2)]
        lines += [] if cause.complete else wrap(replicas[0].entry.summary, width, "    ")
        lines += [line for fix in replicas[0].entry.fixes[:1] for line in fix_line(fix, width, "    ")]
    left = len(many) - len(many[:most])
    yield lines + ([f"  and {count(left, 'more workload')}; see --all-nodes"] if left else [])


def _title(cluster: Cluster, replicas: outline.Replicas, width: int) -> list[str]:
    found = replicas[0]
    name, more = plain(f"{found.entry.namespace}/{found.entry.name}"), outline.more_pods(replicas)
    facts = plain("   ".join(outline.facts(cluster, found)))
    coloured = click.style(name, fg="red" if found.stuck else "green", bold=True) + more
    return [f"{coloured}   {facts}"] if len(name + more + facts) + 3 <= width else [coloured, f"  {facts}"]


def evidence(entry: Entry, width: int, most_rows: int | None) -> Iterator[list[str]]:
    if others := outline.further_blockers(entry):
        yield [line for detail in others for line in wrap(f"Also: {detail}.", width, "  ", "    ")]
    if not entry.feasible_count and any(set(group.blockers) - set(entry.blockers) for group in entry.node_groups):
        yield node_table(entry.node_groups, entry.blockers, width, most_rows)
    if len(entry.preemption) > 1:
        rows = [(one.node, [listing(one.victims)]) for one in entry.preemption[:most_rows]]
        yield table(("NODE", "WOULD EVICT"), rows, width)
    for advice in entry.advice:
        yield paragraph(advice, width, "  ")


def node_table(groups: list[NodeGroup], general: list[Blocker], width: int, most_rows: int | None) -> list[str]:
    shown, rest = groups[:most_rows], groups[most_rows:] if most_rows else []
    rows = []
    for group in shown:
        others = group is not shown[0] and len(groups) == 2
        details = outline.own_blockers(group, general)
        names = [f"({', '.join(group.nodes)})"] if most_rows is None and group.count > 2 else []
        rows.append((_label(group, width, "other node" if others else "node"), details + names))
    if rest:
        rows.append((count(sum(group.count for group in rest), "more node"), ["further from fitting; see --all-nodes"]))
    return table(("NODES", "BLOCKED BY"), rows, width)


def _label(group: NodeGroup, width: int, noun: str) -> str:
    names = ", ".join(group.nodes)
    return names if group.count == 1 or (group.count == 2 and len(names) <= width // 3) else count(group.count, noun)


def footer(setting: Setting, namespace: str | None, width: int) -> list[str]:
    return faint(wrap(", ".join(outline.origin(setting, namespace)) + ".", width))
