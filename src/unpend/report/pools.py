"""The report of `pools`: the add-ons that would be stuck, each pool's room, and the pods that wait for a node."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from unpend.diagnosis.findings import Entry, Finding
from unpend.diagnosis.pool_entries import Amounts, PoolEntry, entry_of
from unpend.diagnosis.words import count, listing
from unpend.report import text
from unpend.report.contract import PoolsDocument, VersionEntry, envelope
from unpend.report.reports import Report
from unpend.report.terminal import columns, faint, paragraph, plain, strong, wrap

_MOST_WAITING = 10
DEPENDS_ON_VERSION = "The answer depends on the module's version, which is not known. Give it with --module-version."
NO_POOLS = "No pools were found. Name their definitions with --pools."


class Variant(NamedTuple):
    """The answer for one range of a module's versions, or the only one."""

    add_ons: Report
    waiting: list[Finding]

    @property
    def versions(self) -> str:
        fleet = self.add_ons.setting.fleet
        return fleet.definition.versions if fleet else ""

    @property
    def pools(self) -> list[PoolEntry]:
        fleet = self.add_ons.setting.fleet
        return [entry_of(fleet, live) for live in fleet.pools] if fleet else []

    @property
    def verdict(self) -> str:
        summaries = dict.fromkeys(one.entry.summary for one in self.add_ons.findings)
        fleet = self.add_ons.setting.fleet
        names = [one.manifest["metadata"]["name"] for one in fleet.definition.add_ons] if fleet else []
        return " ".join(summaries) or (f"The add-ons fit: {listing(names)}." if names else "No add-on is stuck.")


class PoolsReport(NamedTuple):
    variants: list[Variant]

    @property
    def main(self) -> Variant:
        """The newest in which something is stuck, or else the newest."""
        return max(reversed(self.variants), key=lambda one: bool(one.add_ons.findings))

    @property
    def stuck(self) -> bool:
        return bool(self.main.add_ons.findings)

    @property
    def warnings(self) -> list[str]:
        return self.main.add_ons.warnings

    def document(self) -> PoolsDocument:
        report = self.main.add_ons
        several = self.variants if len(self.variants) > 1 else []
        return PoolsDocument(
            **envelope(report.setting, report.target.namespace, self.warnings),
            pools=self.main.pools,
            pods=[one.entry for one in report.findings],
            waiting=[one.entry for one in self.main.waiting],
            module_versions=[
                VersionEntry(one.versions, one.pools, [each.entry for each in one.add_ons.findings]) for one in several
            ],
        )

    def text(self, width: int) -> str:
        main, report = self.main, self.main.add_ons
        blocks = list(self._by_version(width)) if len(self.variants) > 1 else []
        blocks += (
            text.blocks(report, width) if report.findings else [] if blocks else [strong(wrap(main.verdict, width))]
        )
        blocks += [*_table(main.pools, width), *_waiting(main.waiting, width)]
        return text.joined([*blocks, text.footer(report.setting, report.target.namespace, width)])

    def verdicts_by_version(self) -> Iterator[tuple[str, str]]:
        for verdict, alike in groupby(self.variants, lambda one: one.verdict):
            ends = [end for one in alike for end in one.versions.split(" to ")]
            yield " to ".join(dict.fromkeys((ends[0], ends[-1]))), verdict

    def _by_version(self, width: int) -> Iterator[list[str]]:
        yield strong(wrap(DEPENDS_ON_VERSION, width))
        yield [line for pair in self.verdicts_by_version() for line in wrap(": ".join(pair), width, "  ", "    ")]
        yield faint(wrap(f"The rest is for {self.main.versions}.", width))


def _table(pools: list[PoolEntry], width: int) -> Iterator[list[str]]:
    if not pools:
        yield wrap(NO_POOLS, width)
        return
    yield columns(["POOL", "TYPE", "NODES", "ALLOCATABLE", "FOR YOUR PODS"], pool_rows(pools))
    yield [line for note in pool_notes(pools) for line in wrap(note, width, "", "  ")]
    yield faint(wrap(pool_legend(pools), width))


def pool_rows(pools: list[PoolEntry]) -> list[list[str]]:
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


def pool_notes(pools: list[PoolEntry]) -> list[str]:
    notes = [
        f"{pool.name}: taint {taint.key}{f'={taint.value}' if taint.value else ''}:{taint.effect}"
        for pool in pools
        for taint in pool.taints
    ]
    return notes + [f"{pool.name}: not known: {listing(pool.unknown)}" for pool in pools if pool.unknown]


def pool_legend(pools: list[PoolEntry]) -> str:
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


def one_per_workload(findings: list[Finding]) -> list[Finding]:
    return list({(one.entry.namespace, one.entry.owner or one.entry.name): one for one in findings}.values())


def pool_answers(entry: Entry) -> Iterator[str]:
    for answer in entry.autoscaling:
        said = "; ".join(one.detail for one in answer.blockers) or "a new node would take it"
        yield f"Pool {answer.pool}: {said}."


def _waiting(findings: list[Finding], width: int) -> Iterator[list[str]]:
    distinct = [one.entry for one in one_per_workload(findings)]
    for entry in distinct[:_MOST_WAITING]:
        lines = strong([plain(f"{entry.namespace}/{entry.name} waits for a node.")]) + wrap(entry.summary, width, "  ")
        lines += [line for answer in pool_answers(entry) for line in wrap(answer, width, "  ", "    ")]
        yield lines + [
            line for advice in entry.advice if "autoscaler" in advice.lower() for line in paragraph(advice, width, "  ")
        ]
    if len(distinct) > _MOST_WAITING:
        yield wrap(f"{count(len(distinct) - _MOST_WAITING, 'more workload')} wait; see unpend why.", width)
