"""Turns the remedies for a workload's failing container into proposals, each with a simulation of its pods."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from unpend.catalog.causes.containers import OUT_OF_MEMORY
from unpend.catalog.causes.remedies import Remedy
from unpend.catalog.causes.starting import NOT_STARTED
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.typos import list_unit_slips
from unpend.fixes.moves.move import Move
from unpend.fixes.moves.unit_slips import suggest_corrected_units
from unpend.fixes.plans import replaces_waiting_pods
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import build_proposal, explain_missing_data
from unpend.fixes.search import FixSearch, SearchBudget
from unpend.fixes.suggestions import limits, pod_settings, probes
from unpend.fixes.suggestions.suggestion import FailingWorkload, Suggestion
from unpend.model.fixes import Change, max_risk, reference_to
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Job
from unpend.model.templates import read_template_pod
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.text.english import format_list, upper_first
from unpend.text.notes import Note, NoteKind
from unpend.view import ClusterView

_SUGGESTIONS_BY_REMEDY: dict[Remedy, Callable[[FailingWorkload], Iterator[Suggestion]]] = {
    Remedy.MORE_MEMORY: partial(limits.suggest_more, "memory"),
    Remedy.MORE_DISK: partial(limits.suggest_more, "ephemeral-storage"),
    Remedy.LARGER_EMPTY_DIR: limits.suggest_larger_empty_dir,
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
# How a pod fails whose memory limit is a few bytes.
_TINY_LIMIT_CODES = ("memory-limit-too-low", OUT_OF_MEMORY.code, NOT_STARTED.code)
_RERUN_WARNING = Note(
    "Its work starts again from the beginning. The logs and emptyDir volumes of the old run are deleted, so read the "
    "logs first.",
    kind=NoteKind.RECREATION,
)


def propose_spec_changes(
    view: ClusterView, target: FixTarget, findings: Sequence[Finding], budget: SearchBudget
) -> list[Proposal]:
    """The fix for a memory limit in the wrong unit, or else a suggestion for each remedy that can be made to work.

    The findings are the target's, and have one cause.
    """
    is_template_valid = bool(read_template_pod(target.subject).spec.containers)
    if target.missing_owner or not is_template_valid or explain_missing_data(target):
        return []
    cause = findings[0].cause
    if cause.code in _TINY_LIMIT_CODES and (corrections := _list_corrections(view, target)):
        return _propose_best(view, target, findings, corrections, budget)
    if cause.failing is None:
        return []
    workload = FailingWorkload(target, *cause.failing)
    proposals: list[Proposal] = []
    for remedy in cause.failing.failure.remedies:
        alternatives = list(_SUGGESTIONS_BY_REMEDY[remedy](workload))
        for proposal in _propose_best(view, target, findings, [suggestion.move for suggestion in alternatives], budget):
            checked = f"{proposal.checked}. {upper_first(alternatives[0].unknown)} cannot be told from here"
            proposals.append(replace(proposal, checked=checked, is_suggestion=True))
        if len(proposals) >= budget.max_fixes:
            break
    return proposals


def _list_corrections(view: ClusterView, target: FixTarget) -> list[Move]:
    slips = list_unit_slips(view, read_template_pod(target.subject), target.subject)
    too_small = [slip for slip in slips if slip.is_too_small]
    return list(suggest_corrected_units(too_small)) if any("limits" in slip.written for slip in too_small) else []


def _propose_best(
    view: ClusterView, target: FixTarget, findings: Sequence[Finding], moves: Sequence[Move], budget: SearchBudget
) -> list[Proposal]:
    """The best of the moves, with whatever else it takes for the pods to be placed. Empty if none works."""
    alternatives = [_with_pods_replaced(move, target, findings) for move in moves]
    attempts = FixSearch(view, target, budget._replace(max_fixes=1)).run_from(alternatives).working_attempts
    proposals = [build_proposal(view, target, attempt, budget) for attempt in attempts]
    if not isinstance(target.subject, Pod | Job) or findings[0].cause.failing is None:
        return proposals
    return [
        replace(proposal, risk=max_risk(proposal.risk, "medium")).with_side_effects(_RERUN_WARNING)
        for proposal in proposals
    ]


def _with_pods_replaced(move: Move, target: FixTarget, findings: Sequence[Finding]) -> Move:
    """Deletes the pods that are not ready, if their controller would never replace them."""
    workload = target.subject
    if isinstance(workload, Pod | Job) or replaces_waiting_pods(workload):
        return move
    pods = [finding.subject for finding in findings if isinstance(finding.subject, Pod)]
    unready = [pod for pod in pods if not pod.is_ready]
    if not unready:
        return move
    names = format_list(pod.name for pod in unready)
    side_effect = f"It deletes {names}, to be made again with the change."
    deletions = [Change("delete", reference_to(pod)) for pod in unready]
    return move._replace(changes_after=deletions, side_effects=(*move.side_effects, side_effect))
