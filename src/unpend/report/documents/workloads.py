"""The entries that `check` and `whatif` share."""

from collections.abc import Iterable

from unpend.forecasts.forecast import WorkloadForecast
from unpend.report.contract import Entry, WorkloadEntry
from unpend.report.documents.pods import build_pod_entries
from unpend.report.results.forecasts import WorkloadResult
from unpend.report.results.why import PodResult


def build_forecast_entry(forecast: WorkloadForecast) -> WorkloadEntry:
    return WorkloadEntry(
        kind=forecast.kind,
        namespace=forecast.namespace,
        name=forecast.name,
        wanted=forecast.wanted,
        placed=forecast.placed,
        outcome=forecast.outcome,
        fewest=forecast.fewest,
        most=forecast.most,
        summary=forecast.summary,
    )


def build_workload_entry(workload: WorkloadResult) -> WorkloadEntry:
    """Adds to the forecast why pods would not be placed, and where the workload is written."""
    entry = build_forecast_entry(workload.forecast)
    entry.summary = workload.summary
    entry.file = workload.file
    entry.line = workload.line
    return entry


def build_unplaced_pod_entries(workloads: Iterable[WorkloadResult], max_nodes: int | None) -> list[Entry]:
    pods = (PodResult(finding, workload.proposals) for workload in workloads for finding in workload.findings)
    return build_pod_entries(pods, max_nodes)
