"""The report for a person: the cause first, then the evidence, then what to do."""

from collections.abc import Iterator
from datetime import timedelta

import click

from unpend.diagnosis.findings import Blocker, Entry, Finding, NodeGroup, SharedCause, age
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import count, listing
from unpend.model.cluster import Cluster
from unpend.model.pods import Pod
from unpend.report.fix_text import fix_blocks, fix_line
from unpend.report.reports import Report
from unpend.report.terminal import faint, paragraph, plain, strong, table, wrap

# From this many workloads on, a shared cause is told once.
_MANY = 3
_MOST_ROWS = 5
_MOST_IN_FULL = 10
_MANAGED_BY = "app.kubernetes.io/managed-by"

# The findings of one workload that have one cause.
_Replicas = list[Finding]


def render(report: Report, width: int) -> str:
    main = list(blocks(report, width)) if report.findings else [_all_clear(report, width)]
    notes = [paragraph(note, width) for note in report.notes]
    return joined([*main, *notes, footer(report.setting, report.target.namespace, width)])


def joined(parts: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def blocks(report: Report, width: int) -> Iterator[list[str]]:
    cluster, in_full = report.setting.cluster, report.setting.most_nodes is None
    folded: dict[object, _Replicas] = {}
    for found in sorted(report.findings, key=lambda found: not found.stuck):
        entry = found.entry
        # Each Job of a CronJob has fixes of its own.
        fixes = tuple(fix.id for fix in entry.fixes) if report.setting.thorough else ()
        key = (
            entry.namespace,
            entry.owner or found.maker or entry.name,
            entry.verdict,
            found.cause,
            found.stuck,
            fixes,
        )
        folded.setdefault(key, []).append(found)
    by_cause: dict[SharedCause | None, list[_Replicas]] = {}
    for replicas in folded.values():
        by_cause.setdefault(replicas[0].shared, []).append(replicas)
    common = {
        cause: many for cause, many in by_cause.items() if cause and len(many) >= _MANY and not report.setting.thorough
    }
    for cause, many in sorted(common.items(), key=lambda pair: (not pair[0].complete, -len(pair[1]))):
        yield from _shared(cluster, cause, many, width, None if in_full else _MOST_IN_FULL)
    single = [replicas for replicas in folded.values() if replicas[0].shared not in common]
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


def _shared(
    cluster: Cluster, cause: SharedCause, many: list[_Replicas], width: int, most: int | None
) -> Iterator[list[str]]:
    yield strong(wrap(f"{len(many)} workloads are held up by one cause. {cause.sentence}", width))
    for advice in many[0][0].entry.advice:
        if all(advice in replicas[0].entry.advice for replicas in many):
            yield paragraph(advice, width, "  ")
    lines = []
    for replicas in many[:most]:
        lines += ["  " + line for line in _title(cluster, replicas, width - 2)]
        lines += [] if cause.complete else wrap(replicas[0].entry.summary, width, "    ")
        lines += [line for fix in replicas[0].entry.fixes[:1] for line in fix_line(fix, width, "    ")]
    left = len(many) - len(many[:most])
    yield lines + ([f"  and {count(left, 'more workload')}; see --all-nodes"] if left else [])


def _title(cluster: Cluster, replicas: _Replicas, width: int) -> list[str]:
    found = replicas[0]
    entry, subject = found.entry, found.subject
    name = plain(f"{entry.namespace}/{entry.name}")
    more = f" and {count(len(replicas) - 1, 'more pod')}" if len(replicas) > 1 else ""
    state = "Pods not created"
    if isinstance(subject, Pod):
        waited = age(cluster, subject) if subject.status.phase == "Pending" else None
        state = subject.status.phase + (f" for {_duration(waited)}" if waited else "")
    facts = plain("   ".join(filter(None, [state, _owner_words(cluster, found)])))
    coloured = click.style(name, fg="red" if found.stuck else "green", bold=True) + more
    return [f"{coloured}   {facts}"] if len(name + more + facts) + 3 <= width else [coloured, f"  {facts}"]


def _owner_words(cluster: Cluster, found: Finding) -> str:
    owner, owners = found.entry.owner, cluster.owners(found.subject)
    if found.maker:
        return f"{owner.kind if owner else 'Pod'} made by {found.maker}"
    if owner is None:
        return ""
    top = cluster.owner_object(owners[-1], found.entry.namespace) if owners else None
    maker = top.metadata.labels.get(_MANAGED_BY) if top else None
    return f"{owner.kind} made by {maker}" if maker and maker != "Helm" else f"{owner.kind} {owner.name}"


def _duration(waited: timedelta) -> str:
    seconds = max(int(waited.total_seconds()), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def evidence(entry: Entry, width: int, most_rows: int | None) -> Iterator[list[str]]:
    others = [blocker.detail for blocker in entry.blockers[1:] if blocker.detail not in entry.summary]
    if others and entry.verdict not in ("gated", "unknown"):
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
        codes = {blocker.code for blocker in group.blockers}
        details = [
            blocker.detail
            for blocker in group.blockers
            # A cordon comes with a taint that says the same.
            if blocker not in general and not ("cordoned" in codes and blocker.detail.startswith("cordoned ("))
        ]
        names = [f"({', '.join(group.nodes)})"] if most_rows is None and group.count > 2 else []
        rows.append((_label(group, width, "other node" if others else "node"), (details or ["nothing else"]) + names))
    if rest:
        rows.append((count(sum(group.count for group in rest), "more node"), ["further from fitting; see --all-nodes"]))
    return table(("NODES", "BLOCKED BY"), rows, width)


def _label(group: NodeGroup, width: int, noun: str) -> str:
    names = ", ".join(group.nodes)
    return names if group.count == 1 or (group.count == 2 and len(names) <= width // 3) else count(group.count, noun)


def _all_clear(report: Report, width: int) -> list[str]:
    if report.remark:
        return paragraph(report.remark, width)
    if report.unseen:
        return wrap(f"None of the pods that were read is stuck, but others may be: {report.unseen}.", width)
    namespace = report.target.namespace
    where = f"in namespace {namespace}" if namespace else "in any namespace"
    selected = " among the pods that match the selector" if report.target.selector else ""
    elsewhere = [
        pod.namespace
        for pod in report.setting.cluster.pods
        if pod.status.phase == "Pending" and namespace not in (None, pod.namespace) and not pod.terminating
    ]
    hint = f" Pending pods are in {listing(sorted(elsewhere), 3)}: use -n or -A." if elsewhere else ""
    return wrap(f"Nothing is stuck {where}{selected}.{hint}", width)


def footer(setting: Setting, namespace: str | None, width: int) -> list[str]:
    cluster = setting.cluster
    parts = [
        (f"Context {setting.context}" if setting.context else "This cluster")
        if setting.live
        else "From the pools' definitions"
        if setting.imagined
        else "From a dump",
        f"namespace {namespace}" if namespace else "all namespaces",
        f"Kubernetes {cluster.release}" if cluster.shown_release else "",
        "" if cluster.nodes_unseen else count(len(cluster.nodes), "node"),
    ]
    return faint(wrap(", ".join(filter(None, parts)) + ".", width))
