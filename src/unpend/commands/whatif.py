"""Answers `whatif`: what would be stranded if nodes were drained, removed or tainted."""

from collections.abc import Iterator, Sequence

from unpend.commands.fix_finder import FixFinder
from unpend.commands.loading import ProgressFactory, Source, load_with_client
from unpend.commands.query import Query, start_question, with_conservative_sizes
from unpend.commands.whatif_flags import WhatIfOptions, parse_node_changes
from unpend.delivery import unapplied
from unpend.delivery.dispatch import deliver_fix
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.report_warnings import list_report_warnings
from unpend.errors import ClusterError, InputError
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import FixOptions
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.forecasts.disruption_forecast import DisruptionForecast
from unpend.forecasts.drain_obstacles import explain_unchecked_budgets, find_drain_obstacles
from unpend.forecasts.forecast import FEW_ORDERS_WARNING, MAX_SAMPLED_PLACEMENTS, WorkloadForecast
from unpend.forecasts.node_disruption import NodeChanges
from unpend.forecasts.outages import OutageFinder
from unpend.forecasts.stranded import diagnose_group, diagnose_lost_pod
from unpend.model.kinds import SERVICE_KIND
from unpend.model.objects.nodes import ZONE_LABEL
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PodDisruptionBudget
from unpend.report.results.forecasts import EvictedPod, LossSurvey, StrandingLoss, WhatIfResult, WorkloadResult
from unpend.text.english import format_list, lower_first
from unpend.view import ClusterView

# Explaining is slow on a large cluster, and searching for fixes is slower, so both stop somewhere.
_MAX_EXPLAINED_LOSSES = 5
_MAX_EXPLAINED_WORKLOADS_PER_LOSS = 50
_MAX_FIXED_WORKLOADS = 20


def load_with_services(source: Source, progress: ProgressFactory) -> ClusterView:
    """Reads every namespace of the cluster. Of all commands, only `whatif` needs the Services of healthy pods."""
    view, client = load_with_client(source._replace(all_namespaces=True), progress)
    if client:
        from unpend.sources.api.optional_resources import read_optional_kind

        read_optional_kind(client, view.cluster.inventory, SERVICE_KIND, source.namespace)
    return view


def whatif(view: ClusterView, query: Query, options: WhatIfOptions) -> WhatIfResult:
    """Moves the pods of every namespace. The query's namespace only narrows what is reported."""
    namespace = query.target.namespace
    view = with_conservative_sizes(start_question(view, query))
    if why_unread := view.cluster.why_nodes_unknown or view.cluster.why_unread_or_omitted(Pod):
        error = ClusterError if view.origin.is_live else InputError
        raise error(f"whatif needs every node and pod, but {why_unread}")
    changes = parse_node_changes(view, options)
    if options.each:
        return _try_each_loss(view, changes, options.each, namespace)
    return _try_changes(view, query, DisruptionForecast(view, changes, namespace, MAX_SAMPLED_PLACEMENTS))


def _try_changes(view: ClusterView, query: Query, forecast: DisruptionForecast) -> WhatIfResult:
    workloads = {workload.forecast.key: workload for workload in _explain_workloads(view, forecast, query)}
    for workload in _explain_failing_restarts(query, forecast):
        earlier = workloads.get(workload.forecast.key)
        if earlier is None or earlier.forecast.outcome != "no":
            workloads[workload.forecast.key] = workload

    warnings = list_report_warnings(view, None)
    daemon_pods = forecast.disruption.list_daemons_with_untolerated_taints()
    if daemon_sets := sorted({f"{pod.namespace}/{pod.controller.name}" for pod in daemon_pods if pod.controller}):
        names = format_list(daemon_sets)
        warnings.append(f"The taint keeps the pods of DaemonSet {names} off these nodes from their next restart.")
    if forecast.cut_short:
        warnings.append(FEW_ORDERS_WARNING)

    next_nodes = forecast.find_next_nodes()
    shown = sorted(
        (pod for pod in next_nodes if forecast.namespace in (None, pod.namespace)), key=lambda pod: pod.full_name
    )
    drained_pods = forecast.disruption.list_drained_pods()
    missing = forecast.find_missing_replacements(next_nodes)
    outage_finder = OutageFinder(view.cluster, forecast.disruption.evicted_pods, drained_pods, missing.lost)
    unchecked_budgets = explain_unchecked_budgets(view.cluster, drained_pods)
    lacks_budgets = drained_pods and view.cluster.why_unread_or_omitted(PodDisruptionBudget, drained_pods[0].namespace)
    if lacks_budgets and not unchecked_budgets:
        warnings.append("The dump holds no PodDisruptionBudgets. If the cluster has any, they may stop the drain.")
    return WhatIfResult(
        view,
        forecast.namespace,
        list(workloads.values()),
        evicted=[EvictedPod(pod.namespace, pod.name, pod.spec.node_name, next_nodes[pod]) for pod in shown],
        obstacles=find_drain_obstacles(view, drained_pods, missing),
        loss_survey=None,
        warnings=warnings,
        unchecked_budgets=unchecked_budgets,
        is_drain=bool(forecast.disruption.node_changes.drained),
        outages=outage_finder.find_outages(forecast.namespace),
    )


def _explain_workloads(
    view: ClusterView, forecast: DisruptionForecast, query: Query | None
) -> Iterator[WorkloadResult]:
    """With no query, no fixes are looked for, and only the first workloads are explained."""
    short = [group for group, outcome in forecast.outcomes.items() if outcome.is_short]
    if query is None:
        short = short[:_MAX_EXPLAINED_WORKLOADS_PER_LOSS]
    findings, options = {}, {}
    if short:
        after = forecast.build_cluster_after()
        findings = {group: diagnose_group(after, group) for group in short}
        failing = [group for group in short[:_MAX_FIXED_WORKLOADS] if forecast.outcomes[group].outcome == "no"]
        if query and failing:
            options = _find_fixes(query, after, [finding for group in failing for finding in findings[group]])
    for group, outcome in forecast.outcomes.items():
        yield _build_workload_result(outcome, findings.get(group, []), options)
    for pod, outcome in forecast.lost_pods.items():
        yield WorkloadResult(outcome._replace(summary=""), [diagnose_lost_pod(view.cluster, pod)], [])


def _explain_failing_restarts(query: Query, forecast: DisruptionForecast) -> Iterator[WorkloadResult]:
    for number, restart in enumerate(forecast.find_failing_restarts()):
        findings, options = [], {}
        if number < _MAX_FIXED_WORKLOADS:
            after = restart.build_cluster_after()
            findings = list(map(_reword_for_restart, diagnose_group(after, restart.group)))
            if restart.outcome.outcome == "no":
                options = _find_fixes(query, after, findings)
        outcome = restart.outcome
        if not findings:
            outcome = outcome._replace(summary="It could not come back at its next restart.")
        yield _build_workload_result(outcome, findings, options)


def _reword_for_restart(finding: Finding) -> Finding:
    headline = f"It keeps running, but could not come back at its next restart: {lower_first(finding.cause.headline)}"
    return finding.with_opening(headline, finding.cause.detail)


def _find_fixes(query: Query, after: ClusterAfter, findings: Sequence[Finding]) -> dict[Finding, FixOptions]:
    def deliver(proposal: Proposal) -> list[Proposal]:
        if unapplied.changes_simulated_pods(proposal, after):
            return []
        return deliver_fix(proposal, after.view, query.config_files)

    return FixFinder(after.view, query, deliver=deliver).find_options(findings)


def _build_workload_result(
    outcome: WorkloadForecast, findings: Sequence[Finding], options: dict[Finding, FixOptions]
) -> WorkloadResult:
    advised = [finding.with_notes(options[finding].advice) if finding in options else finding for finding in findings]
    proposals = options[findings[0]].proposals if findings and findings[0] in options else []
    return WorkloadResult(outcome, advised, proposals)


def _try_each_loss(view: ClusterView, changes: NodeChanges, kind: str, namespace: str | None) -> WhatIfResult:
    """Removes each node or zone in turn. A workload is reported under the first loss that is worst for it."""
    nodes = view.cluster.nodes
    domains = (
        nodes.domain_per_node.domains if kind == "node" else dict(sorted(nodes.by_label(ZONE_LABEL).domains.items()))
    )
    if not domains:
        raise InputError(f"no node has the label {ZONE_LABEL}" if nodes else "there are no nodes")
    losses: list[StrandingLoss] = []
    workloads: dict[tuple[str, str, str], WorkloadResult] = {}
    is_cut_short = False
    for name, lost_nodes in domains.items():
        with_loss = changes._replace(removed=changes.removed | lost_nodes)
        forecast = DisruptionForecast(view, with_loss, namespace, 4 * MAX_SAMPLED_PLACEMENTS // len(domains))
        is_cut_short |= forecast.cut_short
        failing = forecast.list_failing_workloads()
        if not failing:
            continue
        losses.append(StrandingLoss(name, failing))
        if len(losses) <= _MAX_EXPLAINED_LOSSES:
            affected = list(_explain_workloads(view, forecast, None))
        else:
            affected = [WorkloadResult(outcome, [], []) for outcome in failing]
        for workload in affected:
            if _is_worse(workload, workloads.get(workload.forecast.key)):
                workloads[workload.forecast.key] = workload._replace(scenario=f"Without {kind} {name}")

    warnings = list_report_warnings(view, None)
    if is_cut_short:
        warnings.append(FEW_ORDERS_WARNING)
    has_long_loss = any(len(loss.workloads) > _MAX_EXPLAINED_WORKLOADS_PER_LOSS for loss in losses)
    if len(losses) > _MAX_EXPLAINED_LOSSES or has_long_loss:
        warnings.append(f"Not every stranded pod is explained. For all of one {kind}, ask with --remove.")
    survey = LossSurvey(kind, len(domains), losses)
    return WhatIfResult(view, namespace, list(workloads.values()), [], [], survey, warnings)


def _is_worse(workload: WorkloadResult, earlier: WorkloadResult | None) -> bool:
    outcome = workload.forecast.outcome
    if earlier is None:
        return outcome != "fits"
    return outcome == "no" and earlier.forecast.outcome != "no"
