"""The page of `check`: the outcome of each workload, and then why some would not start."""

from collections.abc import Sequence

from unpend.report.pages.elements import Page, Paragraph
from unpend.report.pages.origin import describe_origin
from unpend.report.pages.workloads import build_workload_cases, build_workload_table, choose_tone, summarize_problems
from unpend.report.results.forecasts import CheckResult, WorkloadResult


def build_page(result: CheckResult) -> Page:
    return Page(
        command="check",
        tone=choose_tone(result.workloads),
        headline=Paragraph(_summarize(result.workloads), emphasis="strong"),
        blocks=[
            build_workload_table(result.workloads),
            build_workload_cases(result.workloads),
            *(Paragraph(note, emphasis="quiet") for note in result.notes),
        ],
        origin=describe_origin(result.view, result.namespace),
        warnings=result.warnings,
    )


def _summarize(workloads: Sequence[WorkloadResult]) -> str:
    if problems := summarize_problems(workloads, "would not start"):
        return problems
    match len(workloads):
        case 0:
            return "The input has no workload that can be checked."
        case 1:
            return "It fits."
        case 2:
            return "Both workloads fit."
        case count:
            return f"All {count} workloads fit."
