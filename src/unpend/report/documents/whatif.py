"""The document of `whatif`."""

from unpend.report.contract import Loss, Obstacle, OutageEntry, Relocation, WhatIfDocument
from unpend.report.documents.common import build_common_fields
from unpend.report.documents.workloads import build_forecast_entry, build_unplaced_pod_entries, build_workload_entry
from unpend.report.results.forecasts import LossSurvey, WhatIfResult


def build_document(result: WhatIfResult, max_nodes: int | None) -> WhatIfDocument:
    warnings = [*result.warnings, result.budget_warning] if result.budget_warning else result.warnings
    return WhatIfDocument(
        **build_common_fields(result.view, result.namespace, warnings),
        pods=build_unplaced_pod_entries(result.workloads, max_nodes),
        workloads=list(map(build_workload_entry, result.workloads)),
        evicted=[Relocation(pod.namespace, pod.name, pod.node, pod.next_node) for pod in result.evicted],
        obstacles=[
            Obstacle(obstacle.code, obstacle.pod, obstacle.detail, obstacle.is_certain) for obstacle in result.obstacles
        ],
        outages=[OutageEntry(*outage) for outage in result.outages],
        failures=_build_losses(result.loss_survey) if result.loss_survey else [],
    )


def _build_losses(survey: LossSurvey) -> list[Loss]:
    return [Loss(survey.kind, loss.name, list(map(build_forecast_entry, loss.workloads))) for loss in survey.losses]
