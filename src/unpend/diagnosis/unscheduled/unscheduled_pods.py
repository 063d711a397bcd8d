"""The finding for a pod that is waiting for the scheduler."""

from itertools import islice

from unpend.diagnosis import typos, unbound_claims
from unpend.diagnosis.blocked_nodes import BlockedNodes, NodePartition, group_blocked_nodes
from unpend.diagnosis.blocker_phrases import describe_blocker
from unpend.diagnosis.findings import (
    Blocker,
    Eviction,
    Finding,
    NodeGroup,
    SharedCause,
    age_of,
    is_recent,
    make_finding,
)
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.unscheduled import blocker_advice, partial_access, pod_blockers
from unpend.diagnosis.unscheduled.failed_scheduling import (
    FailedSchedulingMessage,
    explain_disagreement,
    find_failed_scheduling,
    may_dump_lack_pods,
)
from unpend.diagnosis.unscheduled.summaries import name_blocker, summarize_unschedulable
from unpend.scheduling.blockers import ClaimUnbound, UncheckedRule, UntoleratedTaint
from unpend.scheduling.preemption import find_terminating_victims
from unpend.scheduling.schedule_result import ScheduleOutcome, ScheduleResult
from unpend.scheduling.scheduler_message import build_scheduler_message
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.text.english import format_count, format_list, lower_first


def diagnose_unscheduled_pod(setting: Setting, judgement: ScheduleResult) -> Finding:
    cluster, pod = setting.cluster, judgement.pod
    found = make_finding(cluster, pod, judgement.outcome.value, "")
    entry, theirs, grouped = found.entry, find_failed_scheduling(cluster, pod), group_blocked_nodes(judgement)
    entry.scheduler_message = build_scheduler_message(judgement)
    entry.recorded_message = theirs.text if theirs else None
    entry.feasible_nodes = cluster.nodes.names_of(judgement.feasible_nodes, setting.most_nodes)
    entry.feasible_count = judgement.feasible_nodes.bit_count()
    general = judgement.prefilter_blockers or judgement.prefilter_unchecked
    entry.blockers = [Blocker(one.code, pod_blockers.describe_pod_blocker(cluster, pod, one)) for one in general]
    entry.node_groups = [build_node_group_entry(setting, group, entry.blockers) for group in grouped]
    found.division = NodePartition(judgement.cluster, grouped, judgement.feasible_nodes)

    if judgement.outcome is ScheduleOutcome.FITS:
        _explain_fit(setting, judgement, found, theirs)
    elif judgement.outcome is ScheduleOutcome.UNKNOWN:
        _explain_doubt(setting, judgement, found, theirs)
    else:
        _explain_misfit(setting, judgement, found, grouped)
    entry.advice += typos.explain_quantity_typos(cluster, pod)
    if theirs and (mismatch := explain_disagreement(setting, judgement, entry.scheduler_message, theirs)):
        entry.advice.append(mismatch)
        found.disagrees = True
    entry.advice = list(dict.fromkeys(entry.advice))
    return found


def build_node_group_entry(setting: Setting, group: BlockedNodes, general: list[Blocker]) -> NodeGroup:
    cluster, number = setting.cluster, group.nodes.bit_count()
    blockers = []
    for blocker in group.blockers:
        words = describe_blocker(blocker, cluster, group.closest_node)
        where = (
            "" if words.holds_for_all_nodes or number == 1 else f"; closest: {cluster.nodes[group.closest_node].name}"
        )
        blockers.append(Blocker(blocker.code, words.detail + where))
    names = cluster.nodes.names_of(group.nodes, setting.most_nodes)
    return NodeGroup(number, names, list(dict.fromkeys(blockers + general)))


def _explain_fit(
    setting: Setting, judgement: ScheduleResult, found: Finding, theirs: FailedSchedulingMessage | None
) -> None:
    cluster, pod, entry = judgement.cluster, judgement.pod, found.entry
    found.stuck = not is_recent(age_of(cluster, pod))
    found.cause = None
    fits = f"It fits {format_list(entry.feasible_nodes[:3], total=entry.feasible_count)}"
    awaited = [
        use.claim
        for use in list_pod_claims(cluster, pod)
        if use.waits_for_first_consumer and use.claim and use.claim.selected_node
    ]
    if awaited:
        entry.blockers = [
            Blocker("volume-provisioning", unbound_claims.explain_unbound_claim(cluster, claim)) for claim in awaited
        ]
        entry.summary = f"The scheduler has chosen {awaited[0].selected_node}, but its {entry.blockers[0].detail}."
        entry.advice += unbound_claims.advise_on_unbound_claim(setting, awaited[0])
        found.cause = unbound_claims.find_provisioner(cluster, awaited[0])
        if found.stuck or unbound_claims.find_provisioning_failure(cluster, awaited[0]):
            entry.verdict, found.stuck = "starting", True
    elif theirs:
        if may_dump_lack_pods(setting, theirs.parsed, None):
            entry.summary = f"{fits} by this dump, which holds one namespace's pods only; the scheduler disagrees."
        else:
            entry.summary = f"{fits} now, but the scheduler's recorded message disagrees."
    elif found.stuck:
        entry.summary = f"{fits}, but the scheduler has not tried it: it has left no message."
        entry.advice.append("Check that kube-scheduler is running and holds its leader lease.")
        found.shared = SharedCause("They fit, but the scheduler has not tried them.")
    else:
        entry.summary = f"{fits}, and has only just been created."


def _explain_doubt(
    setting: Setting, judgement: ScheduleResult, found: Finding, theirs: FailedSchedulingMessage | None
) -> None:
    cluster, pod, entry = judgement.cluster, judgement.pod, found.entry
    doubts = judgement.unchecked_rules
    if cluster.why_nodes_unknown:
        doubts = [UncheckedRule("the nodes", cluster.why_nodes_unknown)]
    unchecked = f"cannot check {format_list((doubt.rule for doubt in doubts), 3)}, because {format_list((d.cause for d in doubts), 2)}"
    told = partial_access.explain_failed_scheduling(cluster, pod, theirs.parsed) if theirs and theirs.parsed else None
    entry.summary = f"{told} unpend {unchecked}." if told else f"Whether it fits is unknown: unpend {unchecked}."
    found.cause = tuple(theirs.parsed.counts_by_code) if theirs and theirs.parsed else unchecked
    entry.advice += partial_access.describe_claims_and_quotas(cluster, pod)
    if any(doubt.is_missing_data for doubt in doubts):
        request = partial_access.draft_request_to_admins(setting, pod, theirs) if setting.live else None
        entry.advice.append(request or partial_access.advise_fuller_dump(setting, pod))


def _explain_misfit(setting: Setting, judgement: ScheduleResult, found: Finding, grouped: list[BlockedNodes]) -> None:
    cluster, pod, entry = judgement.cluster, judgement.pod, found.entry
    if judgement.prefilter_blockers:
        meant = grouped[:1]
        entry.summary = pod_blockers.summarize_pod_blocker(cluster, pod, judgement.prefilter_blockers[0])
        if grouped and grouped[0].blockers:
            entry.summary += f" No node would take it even then: the closest is stopped by {_nouns(grouped[0])}."
        found.cause = tuple(
            one.claim.class_name if isinstance(one, ClaimUnbound) else type(one) for one in judgement.prefilter_blockers
        )
        found.shared = _shared_rejection(judgement, entry.summary)
    else:
        entry.summary, meant = summarize_unschedulable(judgement, grouped)
        found.cause = (
            tuple(one.taint if isinstance(one, UntoleratedTaint) else one.code for one in meant[0].blockers)
            if meant
            else entry.summary
        )
        found.shared = blocker_advice.find_shared_cause(cluster, meant)
    if judgement.outcome is ScheduleOutcome.PREEMPTS and judgement.preemption:
        candidates = islice(judgement.preemption.find_candidates(), setting.most_nodes)
        entry.preemption = [
            Eviction(cluster.nodes[node].name, [victim.full_name for victim in victims]) for node, victims in candidates
        ]
        entry.summary = _preemption_summary(judgement, entry.preemption, entry.summary)
        found.shared = None
    elif leaving := find_terminating_victims(cluster, pod):
        names = format_list((victim.full_name for victim in leaving), 3)
        entry.summary = f"It has preempted {names} on {pod.status.nominated_node_name}, and waits for that to end."
        found.shared = None
    entry.advice += blocker_advice.advise_on_blockers(setting, judgement, meant)
    entry.advice += [
        f"Not checked, and possibly a further obstacle: {d.rule}, because {d.cause}." for d in judgement.unchecked_rules
    ]


def _nouns(group: BlockedNodes) -> str:
    return format_list(map(name_blocker, group.blockers), 3)


def _shared_rejection(judgement: ScheduleResult, summary: str) -> SharedCause | None:
    blocker = judgement.prefilter_blockers[0]
    if isinstance(blocker, ClaimUnbound):
        return SharedCause(f"Claims of class {blocker.claim.class_name or '(none)'} get no volumes.", complete=False)
    return None if judgement.cluster.nodes else SharedCause(summary)


def _preemption_summary(judgement: ScheduleResult, evictions: list[Eviction], cause_now: str) -> str:
    number = judgement.preemption.certain_nodes.bit_count() if judgement.preemption else 0
    nominated = judgement.pod.status.nominated_node_name
    cheapest = min(evictions, key=lambda one: (one.node != nominated, len(one.victims)))
    others = f" (or others on {format_count(number - 1, 'other node')})" if number > 1 else ""
    evicting = f"{format_list(cheapest.victims, 3)} on {cheapest.node}{others}"
    first_sentence = cause_now.partition(". ")[0].rstrip(".")
    return f"It fits only by evicting pods of lower priority: {evicting}. Until then {lower_first(first_sentence)}."
