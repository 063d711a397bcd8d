"""Counts agreements, outcomes and reasons for each release, and prints them as one table."""

from collections import Counter, defaultdict

from conformance.verdicts.comparison import Trial
from conformance.verdicts.reasons import REASONS, find_reasons

OUTCOMES = ("fits", "preempts", "unschedulable")
AGREED = "agreed"
DISAGREED = "disagreed"
EXCUSED = "unknown (devices to allocate)"


class Tally:
    """The counts of a whole run. An excused pod counts under no outcome or reason."""

    def __init__(self):
        self._counts = defaultdict(Counter)

    def add(self, trial: Trial) -> None:
        counts = self._counts[trial.case.release]
        counts["clusters"] += 1
        for comparison in trial.comparisons:
            if comparison.excused:
                counts[EXCUSED] += 1
                continue
            counts[DISAGREED if comparison.differences else AGREED] += 1
            counts[comparison.scheduler.outcome] += 1
            counts.update(find_reasons(comparison.scheduler.message or ""))

    @property
    def total(self) -> Counter:
        return sum(self._counts.values(), Counter())

    @property
    def unseen(self) -> list[str]:
        """The outcomes and reasons that no pod was given."""
        total = self.total
        return [name for name in (*OUTCOMES, *REASONS) if not total[name]]

    def format_table(self) -> str:
        columns = {release: self._counts[release] for release in sorted(self._counts)} | {"total": self.total}

        def format_row(label: str, cells) -> str:
            return f"{label:<36}" + "".join(f"{cell:>9}" for cell in cells)

        def format_section(title: str, names) -> list[str]:
            rows = [format_row(f"  {name}", (counts[name] for counts in columns.values())) for name in names]
            return ["", format_row(title, columns), *rows]

        return "\n".join(
            [
                *format_section("Pods given each reason", [name for name in REASONS if self.total[name]]),
                *format_section("The scheduler's verdicts", OUTCOMES),
                *format_section("unpend against the scheduler", ("clusters", AGREED, DISAGREED, EXCUSED)),
                format_row("  agreement", map(_format_agreement, columns.values())),
            ]
        )


def _format_agreement(counts: Counter) -> str:
    """Rounds down, so that only full agreement reads as 100%."""
    compared = counts[AGREED] + counts[DISAGREED]
    return f"{counts[AGREED] * 10_000 // compared / 100:.2f}%" if compared else "-"
