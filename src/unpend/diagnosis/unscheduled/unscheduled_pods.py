"""The finding for a pod that is waiting for the scheduler."""

from collections.abc import Hashable
from dataclasses import replace

from unpend.catalog.causes.scheduling import NOT_CHECKED, NOT_TRIED
from unpend.diagnosis import typos
from unpend.diagnosis.blocked_nodes import BlockedNodes, NodePartition, group_blocked_nodes
from unpend.diagnosis.causes import Cause, DescribedBlocker, SharedCause
from unpend.diagnosis.findings import Finding, is_recent, make_finding
from unpend.diagnosis.unscheduled import blocker_advice, failed_scheduling, pod_blockers, preemption
from unpend.diagnosis.unscheduled.failed_scheduling import FailedSchedulingMessage
from unpend.diagnosis.unscheduled.summaries import (
    find_unmet_requirement,
    name_blocker,
    summarize_briefly,
    summarize_unschedulable,
)
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.selectors import requirements_from_labels
from unpend.scheduling.blockers import ClaimUnbound, NodeAffinityMismatch, UncheckedRule, UntoleratedTaint
from unpend.scheduling.schedule_result import ScheduleOutcome, ScheduleResult
from unpend.scheduling.scheduler_message import build_scheduler_message
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.simulation.admission.pods import find_namespace_selector
from unpend.text.english import format_list, join_sentences
from unpend.text.notes import Note
from unpend.view import ClusterView


def diagnose_unscheduled_pod(view: ClusterView, result: ScheduleResult) -> Finding:
    """Explains the simulated result, and holds it against the message that the real scheduler left."""
    cluster, pod = view.cluster, result.pod
    recorded = failed_scheduling.find_failed_scheduling(cluster, pod)
    groups = group_blocked_nodes(result)
    if result.outcome is ScheduleOutcome.FITS:
        finding = _diagnose_fitting_pod(view, result, recorded)
    elif result.outcome is ScheduleOutcome.UNKNOWN:
        finding = _diagnose_unchecked_pod(view, result, recorded)
    else:
        finding = _diagnose_unschedulable_pod(view, result, groups)

    scheduler_message = build_scheduler_message(result)
    notes = [*finding.notes, *typos.explain_quantity_typos(view, pod)]
    disagreement = recorded and failed_scheduling.explain_disagreement(view, result, scheduler_message, recorded)
    if disagreement:
        notes.append(Note(disagreement))
    blockers = tuple(
        DescribedBlocker(blocker.code, pod_blockers.describe_pod_blocker(cluster, pod, blocker))
        for blocker in result.prefilter_blockers or result.prefilter_unchecked
    )
    finding = replace(
        finding,
        blockers=finding.blockers or blockers,
        further_blockers=blockers[1:] if result.prefilter_blockers else finding.further_blockers,
        notes=tuple(dict.fromkeys(notes)),
        nodes=NodePartition(result.cluster, groups, result.feasible_nodes, pod_blockers=blockers),
        feasible_nodes=result.feasible_nodes,
        scheduler_message=scheduler_message,
        recorded_message=recorded.text if recorded else None,
        disagrees_with_record=bool(disagreement),
    )
    if not pod.claim_names:
        return finding
    from unpend.diagnosis.volumes.waiting_pods import with_volume_cause

    return with_volume_cause(view, result, finding)


def _diagnose_fitting_pod(
    view: ClusterView, result: ScheduleResult, recorded: FailedSchedulingMessage | None
) -> Finding:
    cluster, pod = result.cluster, result.pod
    is_stuck = not is_recent(cluster, pod.metadata.creation_timestamp)
    claims_in_progress = [
        pod_claim.claim
        for pod_claim in list_pod_claims(cluster, pod)
        if pod_claim.waits_for_first_consumer and pod_claim.claim and pod_claim.claim.selected_node
    ]
    if claims_in_progress:
        return _diagnose_wait_for_volumes(result, claims_in_progress, is_stuck=is_stuck)

    nodes = format_list(cluster.nodes.names_of(result.feasible_nodes, 3), total=result.feasible_nodes.bit_count())
    notes: tuple[Note, ...] = ()
    if recorded and failed_scheduling.may_dump_lack_pods(view, recorded.parsed, None):
        cause = Cause(f"It fits {nodes} by this dump, which holds one namespace's pods only; the scheduler disagrees.")
    elif recorded:
        cause = Cause(f"It fits {nodes} now, but the scheduler's recorded message disagrees.")
    elif is_stuck:
        cause = Cause(
            f"It fits {nodes}, but the scheduler has not tried it: it has left no message.",
            shared=SharedCause("They fit, but the scheduler has not tried them."),
        )
        notes = (Note("Check that kube-scheduler is running and holds its leader lease."),)
    else:
        cause = Cause(f"It fits {nodes}, and has only just been created.")
    cause = cause._replace(code=NOT_TRIED.code, brief="fits, but the scheduler has not placed it")
    return replace(make_finding(cluster, pod, "fits", cause), is_stuck=is_stuck, notes=notes)


def _diagnose_wait_for_volumes(
    result: ScheduleResult, claims: list[PersistentVolumeClaim], *, is_stuck: bool
) -> Finding:
    """The scheduler binds the pod only once these claims have volumes. `with_volume_cause` says why they have none."""
    from unpend.diagnosis.volumes.unbound_claims import explain_unbound_claim

    cluster = result.cluster
    blockers = [DescribedBlocker("volume-provisioning", explain_unbound_claim(cluster, claim)) for claim in claims]
    cause = Cause(f"The scheduler has chosen {claims[0].selected_node}.")
    finding = make_finding(cluster, result.pod, "starting" if is_stuck else "fits", cause)
    return replace(finding, is_stuck=is_stuck).with_blockers(blockers)


def _diagnose_unchecked_pod(
    view: ClusterView, result: ScheduleResult, recorded: FailedSchedulingMessage | None
) -> Finding:
    from unpend.diagnosis.unscheduled import partial_access

    cluster, pod = result.cluster, result.pod
    unchecked = result.unchecked_rules
    if cluster.why_nodes_unknown:
        unchecked = [UncheckedRule("the nodes", cluster.why_nodes_unknown)]
    rules = format_list((rule.rule for rule in unchecked), 3)
    limitation = f"unpend cannot check {rules}, because {format_list((rule.cause for rule in unchecked), 2)}."

    cause = Cause(
        f"Whether it fits is unknown: {limitation}",
        key=limitation,
        code=NOT_CHECKED.code,
        brief=f"has no node; {rules} cannot be checked",
    )
    if recorded and recorded.parsed:
        cause = cause._replace(key=tuple(recorded.parsed.counts_by_code))
        if reading := partial_access.explain_failed_scheduling(cluster, pod, recorded.parsed):
            cause = cause._replace(headline=reading, detail=limitation)
    notes = partial_access.describe_claims_and_quotas(cluster, pod, recorded.parsed if recorded else None)
    if any(rule.is_missing_data for rule in unchecked):
        notes.append(partial_access.advise_on_missing_data(view, pod, recorded))
    return make_finding(cluster, pod, "unknown", cause).with_notes(notes)


def _diagnose_unschedulable_pod(view: ClusterView, result: ScheduleResult, groups: list[BlockedNodes]) -> Finding:
    cluster, pod = result.cluster, result.pod
    if result.prefilter_blockers:
        cause, intended_nodes = _explain_pod_blockers(result, groups), groups[:1]
    else:
        cause, intended_nodes = _explain_node_blockers(view, result, groups)
    notes = list(blocker_advice.advise_on_blockers(view, result, intended_nodes))
    notes += [
        Note(f"Not checked, and possibly a further obstacle: {rule.rule}, because {rule.cause}.")
        for rule in result.unchecked_rules
    ]
    if result.outcome is ScheduleOutcome.PREEMPTS:
        finding = make_finding(cluster, pod, "preempts", preemption.explain_preemption(result, cause))
        return replace(finding, preemption=result, notes=tuple(notes))
    cause = preemption.explain_wait_for_victims(cluster, pod, cause) or cause
    return make_finding(cluster, pod, "unschedulable", cause).with_notes(notes)


def _explain_pod_blockers(result: ScheduleResult, groups: list[BlockedNodes]) -> Cause:
    """For blockers that do not depend on the node, such as a missing claim."""
    blockers = result.prefilter_blockers
    headline = pod_blockers.summarize_pod_blocker(result.cluster, result.pod, blockers[0])
    detail = ""
    if groups and groups[0].blockers:
        obstacles = format_list(map(name_blocker, groups[0].blockers), 3)
        detail = f"No node would take it even then: the closest is stopped by {obstacles}."
    shared = None
    if isinstance(blockers[0], ClaimUnbound):
        class_name = blockers[0].claim.class_name or "(none)"
        shared = SharedCause(f"Claims of class {class_name} get no volumes.", is_complete=False)
    elif not result.cluster.nodes:
        shared = SharedCause(headline)
    key = tuple(
        blocker.claim.class_name if isinstance(blocker, ClaimUnbound) else type(blocker) for blocker in blockers
    )
    return Cause(headline, detail, key, shared, code=blockers[0].code)


def _explain_node_blockers(
    view: ClusterView, result: ScheduleResult, groups: list[BlockedNodes]
) -> tuple[Cause, list[BlockedNodes]]:
    """Also gives the groups of nodes that the pod was meant for."""
    headline, detail, intended_nodes = summarize_unschedulable(result, groups)
    detail = join_sentences(detail, _explain_namespace_selector(result, groups))
    closest = intended_nodes[0] if intended_nodes and intended_nodes[0].blockers else groups[0]
    code, brief = summarize_briefly(result.cluster, closest)
    key: Hashable = headline
    shared = None
    if intended_nodes:
        key = tuple(
            blocker.taint if isinstance(blocker, UntoleratedTaint) else blocker.code
            for blocker in intended_nodes[0].blockers
        )
        shared = blocker_advice.find_shared_cause(result.cluster, intended_nodes)
    slips = [slip for slip in typos.list_unit_slips(view, result.pod) if slip.is_impossible]
    if slips and slips[0].field == "requests":
        brief, shared = slips[0].summarize(), None
    if mismatch := find_unmet_requirement(groups):
        selector = f"{mismatch.source} {mismatch.wanted}"
        code, brief = mismatch.code, f"no node matches its {selector}"
        shared = SharedCause(f"No node matches their {selector}.", is_complete=False)
    return Cause(headline, detail, key, shared, code, brief), intended_nodes


def _explain_namespace_selector(result: ScheduleResult, groups: list[BlockedNodes]) -> str:
    """Empty unless the part of the pod's nodeSelector that comes from its namespace rules out a node."""
    imposed = requirements_from_labels(find_namespace_selector(result.cluster, result.pod.namespace))
    if not imposed:
        return ""
    unmet = [
        blocker.wanted for group in groups for blocker in group.blockers if isinstance(blocker, NodeAffinityMismatch)
    ]
    entries = [str(requirement) for requirement in imposed if requirement in unmet]
    return f"The namespace's node-selector annotation gives every pod {format_list(entries)}." if entries else ""
