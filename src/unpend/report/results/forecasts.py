"""The results of `check` and `whatif`."""

from collections.abc import Sequence
from typing import NamedTuple

from unpend.diagnosis.findings import Finding
from unpend.fixes.proposal import Proposal
from unpend.forecasts.drain_obstacles import DrainObstacle
from unpend.forecasts.forecast import WorkloadForecast
from unpend.forecasts.outages import Outage
from unpend.text.english import join_sentences, lower_first
from unpend.view import ClusterView


class WorkloadResult(NamedTuple):
    """How many of a workload's pods would be placed, why the others would not, and the fixes."""

    forecast: WorkloadForecast
    findings: Sequence[Finding]
    proposals: Sequence[Proposal]
    # For `check`: where the workload is written.
    file: str | None = None
    line: int | None = None
    # For `whatif --each`: the loss that this is about, as the opening of a sentence.
    scenario: str = ""

    @property
    def summary(self) -> str:
        cause = self.findings[0].cause.summary if self.findings else ""
        summary = join_sentences(cause, self.forecast.summary)
        if self.scenario and summary:
            return f"{self.scenario}: {lower_first(summary)}"
        return self.scenario or summary


class UncheckedObject(NamedTuple):
    """A custom resource in the input that may make pods."""

    kind: str
    name: str
    file: str
    line: int | None


class CheckResult(NamedTuple):
    """Whether each workload of an input would start. The view is the cluster once the input has been applied."""

    view: ClusterView
    namespace: str
    workloads: Sequence[WorkloadResult]
    unchecked: Sequence[UncheckedObject]
    warnings: Sequence[str]
    # Said at the foot of the text, and among the JSON's warnings.
    notes: Sequence[str]


class EvictedPod(NamedTuple):
    """A pod that has to leave its node. `next_node` is None if its replacement would get none."""

    namespace: str
    name: str
    node: str
    next_node: str | None


class StrandingLoss(NamedTuple):
    """A node or zone whose loss some workloads would not survive, or might not."""

    name: str
    workloads: Sequence[WorkloadForecast]


class LossSurvey(NamedTuple):
    """What `whatif --each` found. `kind` is "node" or "zone"."""

    kind: str
    tried_count: int
    losses: Sequence[StrandingLoss]


class WhatIfResult(NamedTuple):
    """What a change of the nodes would do to the workloads on them."""

    view: ClusterView
    namespace: str | None
    workloads: Sequence[WorkloadResult]
    evicted: Sequence[EvictedPod]
    obstacles: Sequence[DrainObstacle]
    loss_survey: LossSurvey | None
    warnings: Sequence[str]
    # Why the disruption budgets of a drain could not be checked.
    unchecked_budgets: str | None = None
    is_drain: bool = False
    outages: Sequence[Outage] = ()

    @property
    def budget_warning(self) -> str:
        """Empty if no budget can have been missed."""
        if not self.unchecked_budgets:
            return ""
        return f"Whether a disruption budget would stop the drain is unknown, because {self.unchecked_budgets}."
