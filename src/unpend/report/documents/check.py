"""The document of `check`."""

from unpend.report.contract import CheckDocument, Unchecked
from unpend.report.documents.common import build_common_fields
from unpend.report.documents.workloads import build_unplaced_pod_entries, build_workload_entry
from unpend.report.results.forecasts import CheckResult


def build_document(result: CheckResult, max_nodes: int | None) -> CheckDocument:
    return CheckDocument(
        **build_common_fields(result.view, result.namespace, [*result.warnings, *result.notes]),
        pods=build_unplaced_pod_entries(result.workloads, max_nodes),
        workloads=list(map(build_workload_entry, result.workloads)),
        unchecked=[Unchecked(custom.kind, custom.name, custom.file, custom.line) for custom in result.unchecked],
    )
