"""Gives a result the shape that the text layouts take."""

from dataclasses import replace
from typing import Any

from unpend.report import contract
from unpend.report.legacy.shown import Shown
from unpend.report.results.why import PodResult, WhyResult


def adapt(result: Any, most: int | None) -> Any:  # noqa: ANN401
    """Temporary."""
    name = type(result).__name__
    if name == "WhyResult":
        return _why(result, most)
    if name == "DecodeResult":
        from unpend.report.legacy.decode import DecodeResult

        return DecodeResult(*result)
    if name == "PoolsResult":
        from unpend.report.legacy.pools import ModuleVersionResult, PoolsResult

        return PoolsResult(
            [
                ModuleVersionResult(_why(add_ons, most), [Shown(PodResult(finding), most) for finding in waiting])
                for add_ons, waiting in result.version_results
            ]
        )
    view = replace(result.view, most_nodes=most)
    if name == "CoverageResult":
        from unpend.report.agent_entries import build_agent_entry
        from unpend.report.legacy.coverage import AgentResult, CoverageResult

        agents = [
            AgentResult(build_agent_entry(cover, [one.fix for one in fixes], list(map(str, notes))), cover, fixes)
            for cover, fixes, notes in result.agents
        ]
        return CoverageResult(
            view, result.target, agents, result.warnings, result.incomplete_reason, [*view.origin.flags]
        )
    from unpend.report.legacy import forecasts

    workloads = [
        forecasts.WorkloadResult(
            contract.WorkloadEntry(**one.forecast._asdict() | {"summary": one.summary}, file=one.file, line=one.line),
            [Shown(PodResult(finding, one.proposals), most) for finding in one.findings],
            one.proposals,
        )
        for one in result.workloads
    ]
    if name == "CheckResult":
        unchecked = [contract.Unchecked(*one) for one in result.unchecked]
        return forecasts.CheckResult(view, result.namespace, workloads, unchecked, result.warnings, result.notes)
    survey = result.loss_survey
    return forecasts.WhatIfResult(
        view,
        result.namespace,
        workloads,
        [contract.Relocation(*one) for one in result.evicted],
        [contract.Obstacle(*one) for one in result.obstacles],
        survey
        and (
            survey.kind,
            survey.tried_count,
            [
                contract.Loss(
                    survey.kind, loss.name, [contract.WorkloadEntry(**one._asdict()) for one in loss.workloads]
                )
                for loss in survey.losses
            ],
        ),
        result.warnings,
    )


def _why(result: WhyResult, most: int | None) -> Any:  # noqa: ANN401
    from unpend.report.legacy.why import WhyResult as Old

    shown = {Shown(pod, most): list(pod.proposals) for pod in result.pods}
    return Old(
        replace(result.view, most_nodes=most, thorough=result.lists_all_fixes),
        result.target,
        list(shown),
        list(result.warnings),
        list(map(str, result.agent_gap_notes)),
        str(result.status) if result.status else None,
        shown,
        None,
        [*result.view.origin.flags],
        result.supports_apply,
    )
