"""Turns the remedies for a workload's failing container into proposals, each with a simulation of its pods."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from unpend.catalog.causes.remedies import Remedy
from unpend.diagnosis.findings import Finding
from unpend.fixes.moves.move import Move
from unpend.fixes.plans import replaces_waiting_pods
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import build_proposal, explain_missing_data
from unpend.fixes.search import FixSearch, SearchBudget
from unpend.fixes.suggestions import memory, pod_settings, probes
from unpend.fixes.suggestions.suggestion import FailingWorkload, Suggestion
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Job
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.text.english import upper_first
from unpend.view import ClusterView

_SUGGESTIONS_BY_REMEDY: dict[Remedy, Callable[[FailingWorkload], Iterator[Suggestion]]] = {
    Remedy.MORE_MEMORY: memory.suggest_more_memory,
    Remedy.MORE_TIME_TO_START: probes.suggest_more_time_to_start,
    Remedy.MORE_PROBE_FAILURES: probes.suggest_more_failures,
    Remedy.LONGER_PROBE_TIMEOUT: probes.suggest_longer_timeout,
    Remedy.DECLARED_PROBE_PORT: probes.suggest_declared_port,
    Remedy.OTHER_PROBE_SCHEME: probes.suggest_other_scheme,
    Remedy.WORKING_ARCHITECTURE: pod_settings.suggest_working_architecture,
    Remedy.NO_SERVICE_LINKS: pod_settings.suggest_no_service_links,
    Remedy.UNPRIVILEGED_PORTS: pod_settings.suggest_unprivileged_ports,
    Remedy.VOLUME_GROUP: pod_settings.suggest_volume_group,
}


def propose_suggestions(
    view: ClusterView, target: FixTarget, findings: Sequence[Finding], budget: SearchBudget
) -> list[Proposal]:
    """One for each remedy that can be made to work. The findings are the target's, and have one cause."""
    failing = findings[0].cause.failing
    if failing is None or target.missing_owner or explain_missing_data(target):
        return []
    workload = FailingWorkload(target, *failing)
    proposals: list[Proposal] = []
    for remedy in failing.failure.remedies:
        alternatives = list(_SUGGESTIONS_BY_REMEDY[remedy](workload))
        moves = [_with_pods_replaced(suggestion.move, target, findings) for suggestion in alternatives]
        for attempt in FixSearch(view, target, budget._replace(max_fixes=1)).run_from(moves).working_attempts:
            proposal = build_proposal(view, target, attempt, budget)
            checked = f"{proposal.checked}. {upper_first(alternatives[0].unknown)} cannot be told from here"
            proposals.append(replace(proposal, checked=checked, is_suggestion=True))
        if len(proposals) >= budget.max_fixes:
            break
    return proposals


def _with_pods_replaced(move: Move, target: FixTarget, findings: Sequence[Finding]) -> Move:
    """Deletes the pods that are not ready, if their controller would never replace them."""
    workload = target.subject
    if isinstance(workload, Pod | Job) or replaces_waiting_pods(workload):
        return move
    pods = [finding.subject for finding in findings if isinstance(finding.subject, Pod)]
    return move._replace(changes_after=[Change("delete", reference_to(pod)) for pod in pods if not pod.is_ready])
