"""The reports of `check` and `whatif`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import click
from msgspec.structs import replace

from unpend.diagnosis.findings import Entry, Finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import count, listing
from unpend.fixes.proposals import Proposal
from unpend.forecasts.departures import Obstacle
from unpend.forecasts.forecast import Outcome, WorkloadEntry
from unpend.report import text
from unpend.report.contract import envelope
from unpend.report.fix_text import proposal_lines
from unpend.report.forecast_documents import CheckDocument, Loss, Relocation, Unchecked, WhatIfDocument
from unpend.report.terminal import columns, faint, plain, strong, wrap

_WORST_FIRST = ("no", "unknown", "needs-scale-up", "tight", "fits")
_COLOURS = {"no": "red", "fits": "green"}
_MOST_ROWS = 20
_MOST_IN_FULL = 10


class Section(NamedTuple):
    entry: WorkloadEntry
    findings: list[Finding]
    proposals: list[Proposal]

    @classmethod
    def of(cls, entry: WorkloadEntry, findings: list[Finding], proposals: list[Proposal], advice: list[str]) -> Self:
        for one in findings:
            one.entry.fixes = [proposal.fix for proposal in proposals]
            one.entry.advice += advice
        summary = " ".join(filter(None, [findings[0].entry.summary if findings else "", entry.summary]))
        return cls(replace(entry, summary=summary), findings, proposals)


def _pods(sections: Sequence[Section]) -> list[Entry]:
    return [one.entry for section in sections for one in section.findings]


class CheckReport(NamedTuple):
    setting: Setting
    namespace: str
    sections: list[Section]
    unchecked: list[Unchecked]
    warnings: list[str]
    # Said at the foot of the text, and among the JSON's warnings.
    notes: list[str]

    def document(self) -> CheckDocument:
        common = envelope(self.setting, self.namespace, [*self.warnings, *self.notes])
        workloads = [one.entry for one in self.sections]
        return CheckDocument(**common, pods=_pods(self.sections), workloads=workloads, unchecked=self.unchecked)

    @property
    def headline(self) -> str:
        total = len(self.sections)
        few = ("The input has no workload that can be checked.", "It fits.", "Both workloads fit.")
        return _tally(self.sections, "would not start") or (
            few[total] if total < len(few) else f"All {total} workloads fit."
        )

    def text(self, width: int) -> str:
        blocks = [
            strong(wrap(self.headline, width)),
            *_table(self.sections, self.setting),
            *_details(self.sections, self.setting, width),
        ]
        notes = [faint(wrap(note, width)) for note in self.notes]
        return text.joined([*blocks, *notes, text.footer(self.setting, self.namespace, width)])


class WhatIfReport(NamedTuple):
    setting: Setting
    namespace: str | None
    sections: list[Section]
    evicted: list[Relocation]
    obstacles: list[Obstacle]
    # With --each: of what, how many were tried, and those that strand something.
    failures: tuple[str, int, list[Loss]] | None
    warnings: list[str]

    def document(self) -> WhatIfDocument:
        return WhatIfDocument(
            **envelope(self.setting, self.namespace, self.warnings),
            pods=_pods(self.sections),
            workloads=[one.entry for one in self.sections],
            evicted=self.evicted,
            obstacles=self.obstacles,
            failures=self.failures[2] if self.failures else [],
        )

    def text(self, width: int) -> str:
        opening = self._failures(width) if self.failures else self._change(width)
        blocks = [strong(wrap(self.headline, width)), *opening, *_details(self.sections, self.setting, width)]
        return text.joined([*blocks, text.footer(self.setting, self.namespace, width)])

    @property
    def headline(self) -> str:
        if self.failures:
            kind, tried, failures = self.failures
            if fatal := sum(map(_is_fatal, failures)):
                return f"The loss of {fatal} of {count(tried, kind)} would strand something."
            if doubtful := sum(any(one.outcome in ("unknown", "tight") for one in loss.workloads) for loss in failures):
                return f"The loss of {doubtful} of {count(tried, kind)} may strand something."
            return f"The cluster would survive the loss of any one of its {count(tried, kind)}."
        evicted = f"{count(len(self.evicted), 'pod')} would be evicted." if self.evicted else "No pod would be evicted."
        stopped = (
            f" {count(len({one.pod for one in self.obstacles}), 'pod')} would stop the drain." if self.obstacles else ""
        )
        return f"{_tally(self.sections, 'would be stranded') or 'Nothing would be stranded.'} {evicted}{stopped}"

    @property
    def moves(self) -> list[list[str]]:
        """Each evicted pod, its node and its next one; those with none first."""
        ordered = sorted(self.evicted, key=lambda one: one.to is not None)
        return [[f"{one.namespace}/{one.name}", one.node, one.to or "nowhere"] for one in ordered]

    @property
    def losses(self) -> list[tuple[str, str]]:
        """With --each: what would be lost, and the workloads that would feel it."""
        failures = self.failures[2] if self.failures else []
        return [(one.name, _affected(one)) for one in sorted(failures, key=lambda one: not _is_fatal(one))]

    def _change(self, width: int) -> Iterator[list[str]]:
        most = self.setting.most_nodes and _MOST_ROWS
        if self.obstacles:
            lines = [
                line for one in self.obstacles[:most] for line in wrap(f"{one.pod}: {one.detail}.", width, "  ", "    ")
            ]
            yield [
                "What would stop the drain (the rest is as if it were forced):",
                *lines,
                *_more(self.obstacles, most),
            ]
        if self.evicted:
            yield columns(["EVICTED", "FROM", "WOULD LAND ON"], self.moves[:most]) + _more(self.evicted, most)
        yield from _table(
            [one for one in self.sections if one.entry.outcome != "fits" or one.entry.summary], self.setting
        )

    def _failures(self, width: int) -> Iterator[list[str]]:
        most, losses = self.setting.most_nodes and _MOST_ROWS, self.losses
        lines = [line for name, affected in losses[:most] for line in wrap(f"{name}: {affected}", width, "  ", "    ")]
        yield lines + _more(losses, most)
        yield faint(wrap("For one of them, with fixes, use --remove.", width)) if losses else []


def _is_fatal(loss: Loss) -> bool:
    return any(one.outcome == "no" for one in loss.workloads)


def _affected(loss: Loss) -> str:
    worst = sorted(loss.workloads, key=lambda one: _WORST_FIRST.index(one.outcome))
    return listing(f"{one.namespace}/{one.name}{'' if one.outcome == 'no' else f' ({one.outcome})'}" for one in worst)


def _tally(sections: Sequence[Section], fails: str) -> str:
    counts = Counter(one.entry.outcome for one in sections)
    verbs: dict[Outcome, str] = {
        "no": fails,
        "unknown": "could not be checked",
        "needs-scale-up": "would wait for a new node",
        "tight": "may not fit",
    }
    parts = [f"{count(counts[outcome], 'workload')} {verb}" for outcome, verb in verbs.items() if counts[outcome]]
    return f"{listing(parts)}." if parts else ""


def _more(items: Sequence[object], most: int | None) -> list[str]:
    return [f"  and {len(items) - most} more; see --all-nodes"] if most and len(items) > most else []


def worst_first(sections: Sequence[Section]) -> list[Section]:
    return sorted(sections, key=lambda one: _WORST_FIRST.index(one.entry.outcome))


def _table(sections: Sequence[Section], setting: Setting) -> Iterator[list[str]]:
    most, entries = setting.most_nodes and 2 * _MOST_ROWS, [one.entry for one in worst_first(sections)]
    rows = [
        [f"{one.kind} {one.namespace}/{one.name}", f"{one.placed}/{one.wanted}", one.outcome] for one in entries[:most]
    ]
    if rows:
        yield columns(["WORKLOAD", "PLACED", "OUTCOME"], rows) + _more(entries, most)


def _details(sections: Sequence[Section], setting: Setting, width: int) -> Iterator[list[str]]:
    told = [one for one in worst_first(sections) if one.entry.summary]
    most = setting.most_nodes and _MOST_IN_FULL
    for entry, findings, proposals in told[:most]:
        place = f"{entry.file}{f':{entry.line}' if entry.line else ''}: " if entry.file else ""
        name = click.style(
            plain(f"{entry.kind} {entry.namespace}/{entry.name}"), fg=_COLOURS.get(entry.outcome, "yellow"), bold=True
        )
        yield [plain(place) + name] if len(place + click.unstyle(name)) <= width else [plain(place.rstrip()), name]
        yield strong(wrap(entry.summary, width, "  "))
        if findings and entry.outcome in ("no", "unknown"):
            yield from text.evidence(findings[0].entry, width, setting.most_nodes and 5)
        yield from (proposal_lines(one, width, "", brief=False) for one in proposals[:1])
    yield _more(told, most)
