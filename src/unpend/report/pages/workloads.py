"""The elements that `check` and `whatif` share: the table of workloads, and a case for each that has a problem."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

from unpend.forecasts.forecast import WorkloadForecast, WorkloadOutcome
from unpend.report.pages import findings, fixes
from unpend.report.pages.elements import Badge, Block, Case, CaseList, Table, Tone
from unpend.report.results.forecasts import WorkloadResult
from unpend.text.english import format_count, format_list

# From the worst outcome to the best.
_OUTCOME_TONES: dict[WorkloadOutcome, Tone] = {
    "no": "bad",
    "unknown": "doubtful",
    "needs-scale-up": "doubtful",
    "tight": "doubtful",
    "fits": "good",
}
_PREVIEW_SIZE = 40


def rank_outcome(forecast: WorkloadForecast) -> int:
    """The key that sorts the worst outcome first."""
    return list(_OUTCOME_TONES).index(forecast.outcome)


def choose_tone(workloads: Sequence[WorkloadResult]) -> Tone:
    if not workloads:
        return "good"
    worst = min((workload.forecast for workload in workloads), key=rank_outcome)
    return _OUTCOME_TONES[worst.outcome]


def summarize_problems(workloads: Iterable[WorkloadResult], failure_phrase: str) -> str:
    """Counts the workloads of each outcome other than `fits`, in one sentence. It is empty if they all fit."""
    counts = Counter(workload.forecast.outcome for workload in workloads)
    phrases: dict[WorkloadOutcome, str] = {
        "no": failure_phrase,
        "unknown": "could not be checked",
        "needs-scale-up": "would wait for a new node",
        "tight": "may not fit",
    }
    clauses = [
        f"{format_count(counts[outcome], 'workload')} {phrase}"
        for outcome, phrase in phrases.items()
        if counts[outcome]
    ]
    return f"{format_list(clauses)}." if clauses else ""


def build_workload_table(workloads: Iterable[WorkloadResult], title: str = "Workloads") -> Table:
    rows = [_build_row(workload.forecast) for workload in _sort_worst_first(workloads)]
    return Table(title, ("Workload", "Placed", "Outcome"), rows, preview_size=_PREVIEW_SIZE)


def build_workload_cases(workloads: Iterable[WorkloadResult]) -> CaseList:
    cases = [_build_case(workload) for workload in _sort_worst_first(workloads) if workload.summary]
    return CaseList(cases, when_long="omit")


def _sort_worst_first(workloads: Iterable[WorkloadResult]) -> list[WorkloadResult]:
    return sorted(workloads, key=lambda workload: rank_outcome(workload.forecast))


def _format_name(forecast: WorkloadForecast) -> str:
    return f"{forecast.kind} {forecast.namespace}/{forecast.name}"


def _build_row(forecast: WorkloadForecast) -> list[str | Badge]:
    outcome = Badge(forecast.outcome, _OUTCOME_TONES[forecast.outcome])
    return [_format_name(forecast), f"{forecast.placed}/{forecast.wanted}", outcome]


def _build_case(workload: WorkloadResult) -> Case:
    outcome = workload.forecast.outcome
    location = workload.file or ""
    if location and workload.line:
        location += f":{workload.line}"
    return Case(
        name=_format_name(workload.forecast),
        tone=_OUTCOME_TONES[outcome],
        verdict=Badge("does not fit" if outcome == "no" else outcome, _OUTCOME_TONES[outcome]),
        summary=workload.summary,
        build_blocks=partial(_build_case_blocks, workload),
        best_fix=fixes.build_best_fix_title(workload.proposals),
        location=location,
    )


def _build_case_blocks(workload: WorkloadResult) -> list[Block]:
    blocks: list[Block] = []
    if workload.findings and workload.forecast.outcome in ("no", "unknown"):
        finding = workload.findings[0]
        blocks += [*findings.build_evidence(finding), findings.build_advice(finding.notes)]
    if workload.proposals:
        blocks.append(fixes.build_fix_list(workload.proposals[:1]))
    return blocks
