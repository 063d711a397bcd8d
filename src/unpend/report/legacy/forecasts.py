"""The reports of `check` and `whatif`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click

from unpend.fixes.proposal import Proposal
from unpend.forecasts.forecast import WorkloadOutcome
from unpend.report.contract import (
    CheckDocument,
    Entry,
    Loss,
    Obstacle,
    Relocation,
    Unchecked,
    WhatIfDocument,
    WorkloadEntry,
)
from unpend.report.documents import build_common_fields
from unpend.report.legacy import why_text
from unpend.report.legacy.fix_text import format_proposal
from unpend.report.legacy.shown import Shown as Finding
from unpend.report.terminal import escape_unprintable, format_columns, style_bold, style_dim, wrap_text
from unpend.text.english import format_count, format_list
from unpend.view import ClusterView

_WORST_FIRST = ("no", "unknown", "needs-scale-up", "tight", "fits")
_COLOURS = {"no": "red", "fits": "green"}
_MOST_ROWS = 20
_MOST_IN_FULL = 10


class WorkloadResult(NamedTuple):
    entry: WorkloadEntry
    findings: list[Finding]
    proposals: list[Proposal]


def _pods(sections: Sequence[WorkloadResult]) -> list[Entry]:
    return [one.entry for section in sections for one in section.findings]


class CheckResult(NamedTuple):
    view: ClusterView
    namespace: str
    workloads: list[WorkloadResult]
    unchecked: list[Unchecked]
    warnings: list[str]
    # Said at the foot of the text, and among the JSON's warnings.
    notes: list[str]

    def to_document(self) -> CheckDocument:
        common = build_common_fields(self.view, self.namespace, [*self.warnings, *self.notes])
        workloads = [one.entry for one in self.workloads]
        return CheckDocument(**common, pods=_pods(self.workloads), workloads=workloads, unchecked=self.unchecked)

    @property
    def headline(self) -> str:
        total = len(self.workloads)
        few = ("The input has no workload that can be checked.", "It fits.", "Both workloads fit.")
        return _tally(self.workloads, "would not start") or (
            few[total] if total < len(few) else f"All {total} workloads fit."
        )

    def render_text(self, width: int) -> str:
        blocks = [
            style_bold(wrap_text(self.headline, width)),
            *_table(self.workloads, self.view),
            *_details(self.workloads, self.view, width),
        ]
        notes = [style_dim(wrap_text(note, width)) for note in self.notes]
        return why_text.join_blocks([*blocks, *notes, why_text.format_footer(self.view, self.namespace, width)])


class WhatIfResult(NamedTuple):
    view: ClusterView
    namespace: str | None
    workloads: list[WorkloadResult]
    evicted: list[Relocation]
    obstacles: list[Obstacle]
    # With --each: of what, how many were tried, and those that strand something.
    loss_survey: tuple[str, int, list[Loss]] | None
    warnings: list[str]

    def to_document(self) -> WhatIfDocument:
        return WhatIfDocument(
            **build_common_fields(self.view, self.namespace, self.warnings),
            pods=_pods(self.workloads),
            workloads=[one.entry for one in self.workloads],
            evicted=self.evicted,
            obstacles=self.obstacles,
            failures=self.loss_survey[2] if self.loss_survey else [],
        )

    def render_text(self, width: int) -> str:
        opening = self._failures(width) if self.loss_survey else self._change(width)
        blocks = [style_bold(wrap_text(self.headline, width)), *opening, *_details(self.workloads, self.view, width)]
        return why_text.join_blocks([*blocks, why_text.format_footer(self.view, self.namespace, width)])

    @property
    def headline(self) -> str:
        if self.loss_survey:
            kind, tried, failures = self.loss_survey
            if fatal := sum(map(_is_fatal, failures)):
                return f"The loss of {fatal} of {format_count(tried, kind)} would strand something."
            if doubtful := sum(any(one.outcome in ("unknown", "tight") for one in loss.workloads) for loss in failures):
                return f"The loss of {doubtful} of {format_count(tried, kind)} may strand something."
            return f"The cluster would survive the loss of any one of its {format_count(tried, kind)}."
        evicted = (
            f"{format_count(len(self.evicted), 'pod')} would be evicted."
            if self.evicted
            else "No pod would be evicted."
        )
        stopped = (
            f" {format_count(len({one.pod for one in self.obstacles}), 'pod')} would stop the drain."
            if self.obstacles
            else ""
        )
        return f"{_tally(self.workloads, 'would be stranded') or 'Nothing would be stranded.'} {evicted}{stopped}"

    @property
    def eviction_rows(self) -> list[list[str]]:
        """Each evicted pod, its node and its next one; those with none first."""
        ordered = sorted(self.evicted, key=lambda one: one.to is not None)
        return [[f"{one.namespace}/{one.name}", one.node, one.to or "nowhere"] for one in ordered]

    @property
    def loss_rows(self) -> list[tuple[str, str]]:
        """With --each: what would be lost, and the workloads that would feel it."""
        failures = self.loss_survey[2] if self.loss_survey else []
        return [(one.name, _affected(one)) for one in sorted(failures, key=lambda one: not _is_fatal(one))]

    def _change(self, width: int) -> Iterator[list[str]]:
        most = self.view.most_nodes and _MOST_ROWS
        if self.obstacles:
            lines = [
                line
                for one in self.obstacles[:most]
                for line in wrap_text(f"{one.pod}: {one.detail}.", width, "  ", "    ")
            ]
            yield [
                "What would stop the drain (the rest is as if it were forced):",
                *lines,
                *_more(self.obstacles, most),
            ]
        if self.evicted:
            yield format_columns(["EVICTED", "FROM", "WOULD LAND ON"], self.eviction_rows[:most]) + _more(
                self.evicted, most
            )
        yield from _table(
            [one for one in self.workloads if one.entry.outcome != "fits" or one.entry.summary], self.view
        )

    def _failures(self, width: int) -> Iterator[list[str]]:
        most, losses = self.view.most_nodes and _MOST_ROWS, self.loss_rows
        lines = [
            line for name, affected in losses[:most] for line in wrap_text(f"{name}: {affected}", width, "  ", "    ")
        ]
        yield lines + _more(losses, most)
        yield style_dim(wrap_text("For one of them, with fixes, use --remove.", width)) if losses else []


def _is_fatal(loss: Loss) -> bool:
    return any(one.outcome == "no" for one in loss.workloads)


def _affected(loss: Loss) -> str:
    worst = sorted(loss.workloads, key=lambda one: _WORST_FIRST.index(one.outcome))
    return format_list(
        f"{one.namespace}/{one.name}{'' if one.outcome == 'no' else f' ({one.outcome})'}" for one in worst
    )


def _tally(sections: Sequence[WorkloadResult], fails: str) -> str:
    counts = Counter(one.entry.outcome for one in sections)
    verbs: dict[WorkloadOutcome, str] = {
        "no": fails,
        "unknown": "could not be checked",
        "needs-scale-up": "would wait for a new node",
        "tight": "may not fit",
    }
    parts = [
        f"{format_count(counts[outcome], 'workload')} {verb}" for outcome, verb in verbs.items() if counts[outcome]
    ]
    return f"{format_list(parts)}." if parts else ""


def _more(items: Sequence[object], most: int | None) -> list[str]:
    return [f"  and {len(items) - most} more; see --all-nodes"] if most and len(items) > most else []


def sort_worst_first(sections: Sequence[WorkloadResult]) -> list[WorkloadResult]:
    return sorted(sections, key=lambda one: _WORST_FIRST.index(one.entry.outcome))


def _table(sections: Sequence[WorkloadResult], view: ClusterView) -> Iterator[list[str]]:
    most, entries = view.most_nodes and 2 * _MOST_ROWS, [one.entry for one in sort_worst_first(sections)]
    rows = [
        [f"{one.kind} {one.namespace}/{one.name}", f"{one.placed}/{one.wanted}", one.outcome] for one in entries[:most]
    ]
    if rows:
        yield format_columns(["WORKLOAD", "PLACED", "OUTCOME"], rows) + _more(entries, most)


def _details(sections: Sequence[WorkloadResult], view: ClusterView, width: int) -> Iterator[list[str]]:
    told = [one for one in sort_worst_first(sections) if one.entry.summary]
    most = view.most_nodes and _MOST_IN_FULL
    for entry, findings, proposals in told[:most]:
        place = f"{entry.file}{f':{entry.line}' if entry.line else ''}: " if entry.file else ""
        name = click.style(
            escape_unprintable(f"{entry.kind} {entry.namespace}/{entry.name}"),
            fg=_COLOURS.get(entry.outcome, "yellow"),
            bold=True,
        )
        yield (
            [escape_unprintable(place) + name]
            if len(place + click.unstyle(name)) <= width
            else [escape_unprintable(place.rstrip()), name]
        )
        yield style_bold(wrap_text(entry.summary, width, "  "))
        if findings and entry.outcome in ("no", "unknown"):
            yield from why_text.format_evidence(findings[0].entry, width, view.most_nodes and 5)
        yield from (format_proposal(one, width, "", brief=False) for one in proposals[:1])
    yield _more(told, most)
