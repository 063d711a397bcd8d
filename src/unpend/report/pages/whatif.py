"""The page of `whatif`: what one change of the nodes would do or, with --each, which losses would strand something."""

from collections.abc import Collection, Sequence

from unpend.forecasts.forecast import WorkloadForecast
from unpend.forecasts.outages import Outage
from unpend.report.pages import workloads
from unpend.report.pages.elements import Background, Block, LabelledList, Page, Paragraph, Table, Tone
from unpend.report.pages.origin import describe_origin
from unpend.report.results.forecasts import LossSurvey, StrandingLoss, WhatIfResult, WorkloadResult
from unpend.text.english import format_count, format_list, join_sentences

_PREVIEW_SIZE = 20
_MOST_PODS_IN_ROW = 3


def build_page(result: WhatIfResult) -> Page:
    survey = result.loss_survey
    headline = _summarize_survey(survey) if survey else _summarize_change(result)
    return Page(
        command="whatif",
        tone=_choose_tone(result),
        headline=Paragraph(headline, emphasis="strong"),
        blocks=_build_survey_blocks(result, survey) if survey else _build_change_blocks(result),
        origin=describe_origin(result.view, result.namespace),
        warnings=result.warnings,
    )


def _choose_tone(result: WhatIfResult) -> Tone:
    if any(obstacle.is_certain for obstacle in result.obstacles) or any(outage.is_certain for outage in result.outages):
        return "bad"
    if result.loss_survey and result.loss_survey.losses:
        return "doubtful"
    tone = workloads.choose_tone(result.workloads)
    has_doubts = result.unchecked_budgets or result.obstacles or result.outages
    return "doubtful" if tone == "good" and has_doubts else tone


def _summarize_change(result: WhatIfResult) -> str:
    stranded = workloads.summarize_problems(result.workloads, "would be stranded") or "Nothing would be stranded."
    evicted = f"{format_count(len(result.evicted), 'pod') if result.evicted else 'No pod'} would be evicted."
    if result.is_drain:
        return join_sentences(_summarize_drain(result), stranded, evicted, result.budget_warning)
    outages = _summarize_outages(result.outages)
    return join_sentences(stranded, evicted, f"{outages}." if outages else "")


def _summarize_drain(result: WhatIfResult) -> str:
    """Says whether the drain finishes, and what goes down meanwhile."""
    outages = _summarize_outages(result.outages)
    if not result.obstacles and not result.unchecked_budgets:
        if outages:
            return f"The drain would finish, but {outages} meanwhile."
        scope = f" in namespace {result.namespace}" if result.namespace else ""
        return f"The drain would finish, and no service{scope} would go down."
    return _summarize_stopped_drain(result, f", and {outages}" if outages else "")


def _summarize_stopped_drain(result: WhatIfResult, outages: str) -> str:
    obstacles = result.obstacles
    flags = format_list(sorted({obstacle.flag for obstacle in obstacles if obstacle.flag}))
    needs_flags = f"It needs {flags} to start." if flags else ""
    if pods := {obstacle.pod for obstacle in obstacles if obstacle.is_certain and not obstacle.flag}:
        return join_sentences(f"The drain would not finish{outages}. It would stop at {_name_pods(pods)}.", needs_flags)
    if pods := {obstacle.pod for obstacle in obstacles if not obstacle.is_certain}:
        return join_sentences(f"The drain may not finish{outages}. It may stop at {_name_pods(pods)}.", needs_flags)
    if result.unchecked_budgets:
        return join_sentences(f"The drain may not finish{outages}.", needs_flags)
    return f"The drain would finish only with {flags}{outages}."


def _name_pods(names: Collection[str]) -> str:
    return f"pod {next(iter(names))}" if len(names) == 1 else format_count(len(names), "pod")


def _summarize_outages(outages: Sequence[Outage]) -> str:
    """A clause that names what goes down. Empty if nothing does."""
    clauses = []
    for is_certain, verb in ((True, "would"), (False, "may")):
        if names := [_name_outage(outage) for outage in outages if outage.is_certain == is_certain]:
            clauses.append(f"{format_list(names)} {verb} go down")
    return ", and ".join(clauses)


def _name_outage(outage: Outage) -> str:
    return f"{outage.kind} {outage.namespace}/{outage.name}"


def _build_change_blocks(result: WhatIfResult) -> list[Block]:
    unharmed = [workload for workload in result.workloads if _is_unharmed(workload)]
    return [
        _list_outages(result),
        _list_obstacles(result),
        _build_eviction_table(result),
        workloads.build_workload_table(workload for workload in result.workloads if not _is_unharmed(workload)),
        workloads.build_workload_cases(result.workloads),
        Background([workloads.build_workload_table(unharmed, "Workloads that fit")]),
    ]


def _is_unharmed(workload: WorkloadResult) -> bool:
    return workload.forecast.outcome == "fits" and not workload.summary


def _list_obstacles(result: WhatIfResult) -> LabelledList:
    """The pods that one budget holds for the same reason share a row."""
    alike: dict[tuple[str, str], list[str]] = {}
    for obstacle in result.obstacles:
        alike.setdefault((obstacle.budget or obstacle.pod, obstacle.detail), []).append(obstacle.pod)
    rows = [(format_list(pods, _MOST_PODS_IN_ROW), f"{detail}.") for (_, detail), pods in alike.items()]
    title = "What would stop the drain (the rest is as if it were forced)"
    return LabelledList(("Pod", "Why"), rows, title, preview_size=_PREVIEW_SIZE)


def _list_outages(result: WhatIfResult) -> LabelledList:
    rows = [(_name_outage(outage), f"{outage.detail}.") for outage in result.outages]
    return LabelledList(("What", "Why"), rows, "What would go down", preview_size=_PREVIEW_SIZE)


def _build_eviction_table(result: WhatIfResult) -> Table:
    stranded_first = sorted(result.evicted, key=lambda pod: pod.next_node is not None)
    rows = [(f"{pod.namespace}/{pod.name}", pod.node, pod.next_node or "nowhere") for pod in stranded_first]
    return Table("Evictions", ("Evicted", "From", "Would land on"), rows, preview_size=_PREVIEW_SIZE)


def _summarize_survey(survey: LossSurvey) -> str:
    tried = format_count(survey.tried_count, survey.kind)
    if fatal_count := sum(_has_outcome(loss, "no") for loss in survey.losses):
        return f"The loss of {fatal_count} of {tried} would strand something."
    if doubtful_count := sum(_has_outcome(loss, "unknown", "tight") for loss in survey.losses):
        return f"The loss of {doubtful_count} of {tried} may strand something."
    return f"The cluster would survive the loss of any one of its {tried}."


def _build_survey_blocks(result: WhatIfResult, survey: LossSurvey) -> list[Block]:
    fatal_first = sorted(survey.losses, key=lambda loss: not _has_outcome(loss, "no"))
    losses = LabelledList(
        ("Loss of", "Affects"),
        [(loss.name, _name_affected_workloads(loss)) for loss in fatal_first],
        legend=["For one of them, with fixes, use --remove."],
        preview_size=_PREVIEW_SIZE,
    )
    return [
        losses,
        workloads.build_workload_cases(result.workloads),
        Background([workloads.build_workload_table(result.workloads)]),
    ]


def _has_outcome(loss: StrandingLoss, *outcomes: str) -> bool:
    return any(forecast.outcome in outcomes for forecast in loss.workloads)


def _name_affected_workloads(loss: StrandingLoss) -> str:
    return format_list(map(_name_with_outcome, sorted(loss.workloads, key=workloads.rank_outcome)))


def _name_with_outcome(forecast: WorkloadForecast) -> str:
    name = f"{forecast.namespace}/{forecast.name}"
    return name if forecast.outcome == "no" else f"{name} ({forecast.outcome})"
