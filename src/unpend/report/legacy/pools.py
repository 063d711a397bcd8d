"""The report of `pools`: the add-ons that would be stuck, each pool's room, and the pods that wait for a node."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from unpend.report.contract import Amounts, Entry, PoolEntry, PoolsDocument, VersionEntry
from unpend.report.documents import build_common_fields
from unpend.report.legacy import why_text
from unpend.report.legacy.shown import Shown as Finding
from unpend.report.legacy.why import WhyResult
from unpend.report.pool_entries import build_pool_entry
from unpend.report.terminal import (
    escape_unprintable,
    format_columns,
    format_paragraph,
    style_bold,
    style_dim,
    wrap_text,
)
from unpend.text.english import format_count, format_list

_MOST_WAITING = 10
DEPENDS_ON_VERSION_MESSAGE = (
    "The answer depends on the module's version, which is not known. Give it with --module-version."
)
NO_POOLS_MESSAGE = "No pools were found. Name their definitions with --pools."


class ModuleVersionResult(NamedTuple):
    """The answer for one range of a module's versions, or the only one."""

    add_ons: WhyResult
    waiting: list[Finding]

    @property
    def versions(self) -> str:
        fleet = self.add_ons.view.pools
        return fleet.definitions.module_versions if fleet else ""

    @property
    def pools(self) -> list[PoolEntry]:
        fleet = self.add_ons.view.pools
        return [build_pool_entry(fleet, live) for live in fleet.pools] if fleet else []

    @property
    def summary(self) -> str:
        summaries = dict.fromkeys(one.entry.summary for one in self.add_ons.findings)
        fleet = self.add_ons.view.pools
        names = [one.manifest["metadata"]["name"] for one in fleet.definitions.add_ons] if fleet else []
        return " ".join(summaries) or (f"The add-ons fit: {format_list(names)}." if names else "No add-on is stuck.")


class PoolsResult(NamedTuple):
    version_results: list[ModuleVersionResult]

    @property
    def main_result(self) -> ModuleVersionResult:
        """The newest in which something is stuck, or else the newest."""
        return max(reversed(self.version_results), key=lambda one: bool(one.add_ons.findings))

    @property
    def has_problems(self) -> bool:
        return bool(self.main_result.add_ons.findings)

    @property
    def warnings(self) -> list[str]:
        return self.main_result.add_ons.warnings

    def to_document(self) -> PoolsDocument:
        report = self.main_result.add_ons
        several = self.version_results if len(self.version_results) > 1 else []
        return PoolsDocument(
            **build_common_fields(report.view, report.target.namespace, self.warnings),
            pools=self.main_result.pools,
            pods=[one.entry for one in report.findings],
            waiting=[one.entry for one in self.main_result.waiting],
            module_versions=[
                VersionEntry(one.versions, one.pools, [each.entry for each in one.add_ons.findings]) for one in several
            ],
        )

    def render_text(self, width: int) -> str:
        main, report = self.main_result, self.main_result.add_ons
        blocks = list(self._by_version(width)) if len(self.version_results) > 1 else []
        blocks += (
            why_text.format_findings(report, width)
            if report.findings
            else []
            if blocks
            else [style_bold(wrap_text(main.summary, width))]
        )
        blocks += [*_table(main.pools, width), *_waiting(main.waiting, width)]
        return why_text.join_blocks([*blocks, why_text.format_footer(report.view, report.target.namespace, width)])

    def summarize_by_version(self) -> Iterator[tuple[str, str]]:
        for verdict, alike in groupby(self.version_results, lambda one: one.summary):
            ends = [end for one in alike for end in one.versions.split(" to ")]
            yield " to ".join(dict.fromkeys((ends[0], ends[-1]))), verdict

    def _by_version(self, width: int) -> Iterator[list[str]]:
        yield style_bold(wrap_text(DEPENDS_ON_VERSION_MESSAGE, width))
        yield [line for pair in self.summarize_by_version() for line in wrap_text(": ".join(pair), width, "  ", "    ")]
        yield style_dim(wrap_text(f"The rest is for {self.main_result.versions}.", width))


def _table(pools: list[PoolEntry], width: int) -> Iterator[list[str]]:
    if not pools:
        yield wrap_text(NO_POOLS_MESSAGE, width)
        return
    yield format_columns(["POOL", "TYPE", "NODES", "ALLOCATABLE", "FOR YOUR PODS"], build_pool_rows(pools))
    yield [line for note in list_pool_notes(pools) for line in wrap_text(note, width, "", "  ")]
    yield style_dim(wrap_text(build_pool_legend(pools), width))


def build_pool_rows(pools: list[PoolEntry]) -> list[list[str]]:
    return [
        [
            pool.name.rpartition("/")[2],
            pool.machine_type or "-",
            _bounds(pool),
            _amounts(pool.allocatable, pool),
            _amounts(pool.room, pool),
        ]
        for pool in pools
    ]


def list_pool_notes(pools: list[PoolEntry]) -> list[str]:
    notes = [
        f"{pool.name}: taint {taint.key}{f'={taint.value}' if taint.value else ''}:{taint.effect}"
        for pool in pools
        for taint in pool.taints
    ]
    return notes + [f"{pool.name}: not known: {format_list(pool.unknown)}" for pool in pools if pool.unknown]


def build_pool_legend(pools: list[PoolEntry]) -> str:
    legend = "CPU and memory of a new node; for your pods, less what its DaemonSets ask for."
    estimated = any(pool.estimated for pool in pools)
    return legend + " ~ marks an estimate from the advertised size; a real node has less." * estimated


def _bounds(pool: PoolEntry) -> str:
    ranged = pool.autoscaler and pool.max is not None
    return (
        f"{pool.nodes} ({pool.min}-{pool.max})"
        if ranged
        else f"{pool.nodes} (auto)"
        if pool.autoscaler
        else str(pool.nodes)
    )


def _amounts(amounts: Amounts, pool: PoolEntry) -> str:
    return (
        f"{amounts.cpu} {'~' * pool.estimated}{amounts.memory}"
        if amounts.cpu
        else "varies"
        if pool.autoscaler == "karpenter"
        else "?"
    )


def pick_one_per_workload(findings: list[Finding]) -> list[Finding]:
    return list({(one.entry.namespace, one.entry.owner or one.entry.name): one for one in findings}.values())


def describe_pool_answers(entry: Entry) -> Iterator[str]:
    for answer in entry.autoscaling:
        said = "; ".join(one.detail for one in answer.blockers) or "a new node would take it"
        yield f"Pool {answer.pool}: {said}."


def _waiting(findings: list[Finding], width: int) -> Iterator[list[str]]:
    distinct = [one.entry for one in pick_one_per_workload(findings)]
    for entry in distinct[:_MOST_WAITING]:
        lines = style_bold([escape_unprintable(f"{entry.namespace}/{entry.name} waits for a node.")]) + wrap_text(
            entry.summary, width, "  "
        )
        lines += [line for answer in describe_pool_answers(entry) for line in wrap_text(answer, width, "  ", "    ")]
        yield lines + [
            line
            for advice in entry.advice
            if "autoscaler" in advice.lower()
            for line in format_paragraph(advice, width, "  ")
        ]
    if len(distinct) > _MOST_WAITING:
        yield wrap_text(f"{format_count(len(distinct) - _MOST_WAITING, 'more workload')} wait; see unpend why.", width)
