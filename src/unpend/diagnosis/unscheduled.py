"""The finding for a pod that is waiting for the scheduler."""

from itertools import islice

from unpend.diagnosis import advice, claims, hearsay, hints, rejections
from unpend.diagnosis.causes import cause, noun
from unpend.diagnosis.findings import Blocker, Eviction, Finding, NodeGroup, SharedCause, age, finding, is_recent
from unpend.diagnosis.grouping import Division, Group, groups
from unpend.diagnosis.phrases import phrase
from unpend.diagnosis.recorded import Recorded, disagreement, pods_may_be_missing, recorded
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import continued, count, listing
from unpend.scheduling.blockers import ClaimUnbound, Tainted, Unchecked
from unpend.scheduling.claims import claim_uses
from unpend.scheduling.engine import Judgement, Outcome
from unpend.scheduling.message import scheduler_message
from unpend.scheduling.preemption import victims_still_leaving


def diagnose(setting: Setting, judgement: Judgement) -> Finding:
    cluster, pod = setting.cluster, judgement.pod
    found = finding(cluster, pod, judgement.outcome.value, "")
    entry, theirs, grouped = found.entry, recorded(cluster, pod), groups(judgement)
    entry.scheduler_message = scheduler_message(judgement)
    entry.recorded_message = theirs.text if theirs else None
    entry.feasible_nodes = cluster.nodes.names(judgement.feasible, setting.most_nodes)
    entry.feasible_count = judgement.feasible.bit_count()
    general = judgement.blockers or judgement.early_doubts
    entry.blockers = [Blocker(one.code, rejections.detail(cluster, pod, one)) for one in general]
    entry.node_groups = [node_group(setting, group, entry.blockers) for group in grouped]
    found.division = Division(judgement.cluster, grouped, judgement.feasible)

    if judgement.outcome is Outcome.FITS:
        _explain_fit(setting, judgement, found, theirs)
    elif judgement.outcome is Outcome.UNKNOWN:
        _explain_doubt(setting, judgement, found, theirs)
    else:
        _explain_misfit(setting, judgement, found, grouped)
    entry.advice += hints.quantity_slips(cluster, pod)
    if theirs and (mismatch := disagreement(setting, judgement, entry.scheduler_message, theirs)):
        entry.advice.append(mismatch)
        found.disagrees = True
    entry.advice = list(dict.fromkeys(entry.advice))
    return found


def node_group(setting: Setting, group: Group, general: list[Blocker]) -> NodeGroup:
    cluster, number = setting.cluster, group.nodes.bit_count()
    blockers = []
    for blocker in group.blockers:
        words = phrase(blocker, cluster, group.nearest)
        where = "" if words.uniform or number == 1 else f"; closest: {cluster.nodes[group.nearest].name}"
        blockers.append(Blocker(blocker.code, words.detail + where))
    names = cluster.nodes.names(group.nodes, setting.most_nodes)
    return NodeGroup(number, names, list(dict.fromkeys(blockers + general)))


def _explain_fit(setting: Setting, judgement: Judgement, found: Finding, theirs: Recorded | None) -> None:
    cluster, pod, entry = judgement.cluster, judgement.pod, found.entry
    found.stuck = not is_recent(age(cluster, pod))
    found.cause = None
    fits = f"It fits {listing(entry.feasible_nodes[:3], total=entry.feasible_count)}"
    awaited = [use.claim for use in claim_uses(cluster, pod) if use.delayed and use.claim and use.claim.selected_node]
    if awaited:
        entry.blockers = [Blocker("volume-provisioning", claims.why_unbound(cluster, claim)) for claim in awaited]
        entry.summary = f"The scheduler has chosen {awaited[0].selected_node}, but its {entry.blockers[0].detail}."
        entry.advice += claims.advice(setting, awaited[0])
        found.cause = claims.provisioner(cluster, awaited[0])
        if found.stuck or claims.provisioning_failure(cluster, awaited[0]):
            entry.verdict, found.stuck = "starting", True
    elif theirs:
        if pods_may_be_missing(setting, theirs.message, None):
            entry.summary = f"{fits} by this dump, which holds one namespace's pods only; the scheduler disagrees."
        else:
            entry.summary = f"{fits} now, but the scheduler's recorded message disagrees."
    elif found.stuck:
        entry.summary = f"{fits}, but the scheduler has not tried it: it has left no message."
        entry.advice.append("Check that kube-scheduler is running and holds its leader lease.")
        found.shared = SharedCause("They fit, but the scheduler has not tried them.")
    else:
        entry.summary = f"{fits}, and has only just been created."


def _explain_doubt(setting: Setting, judgement: Judgement, found: Finding, theirs: Recorded | None) -> None:
    cluster, pod, entry = judgement.cluster, judgement.pod, found.entry
    doubts = judgement.doubts
    if cluster.nodes_unseen:
        doubts = [Unchecked("the nodes", cluster.nodes_unseen)]
    unchecked = (
        f"cannot check {listing((doubt.what for doubt in doubts), 3)}, because {listing((d.cause for d in doubts), 2)}"
    )
    told = hearsay.reading(cluster, pod, theirs.message) if theirs and theirs.message else None
    entry.summary = f"{told} unpend {unchecked}." if told else f"Whether it fits is unknown: unpend {unchecked}."
    found.cause = tuple(theirs.message.counts) if theirs and theirs.message else unchecked
    entry.advice += hearsay.own_objects(cluster, pod)
    if any(doubt.unseen for doubt in doubts):
        request = hearsay.request_to_owners(setting, pod, theirs) if setting.live else None
        entry.advice.append(request or hearsay.request_for_dump(setting, pod))


def _explain_misfit(setting: Setting, judgement: Judgement, found: Finding, grouped: list[Group]) -> None:
    cluster, pod, entry = judgement.cluster, judgement.pod, found.entry
    if judgement.blockers:
        meant = grouped[:1]
        entry.summary = rejections.sentence(cluster, pod, judgement.blockers[0])
        if grouped and grouped[0].blockers:
            entry.summary += f" No node would take it even then: the closest is stopped by {_nouns(grouped[0])}."
        found.cause = tuple(
            one.claim.class_name if isinstance(one, ClaimUnbound) else type(one) for one in judgement.blockers
        )
        found.shared = _shared_rejection(judgement, entry.summary)
    else:
        entry.summary, meant = cause(judgement, grouped)
        found.cause = (
            tuple(one.taint if isinstance(one, Tainted) else one.code for one in meant[0].blockers)
            if meant
            else entry.summary
        )
        found.shared = advice.shared_cause(cluster, meant)
    if judgement.outcome is Outcome.PREEMPTS and judgement.preemption:
        candidates = islice(judgement.preemption.candidates(), setting.most_nodes)
        entry.preemption = [
            Eviction(cluster.nodes[node].name, [victim.full_name for victim in victims]) for node, victims in candidates
        ]
        entry.summary = _preemption_summary(judgement, entry.preemption, entry.summary)
        found.shared = None
    elif leaving := victims_still_leaving(cluster, pod):
        names = listing((victim.full_name for victim in leaving), 3)
        entry.summary = f"It has preempted {names} on {pod.status.nominated_node_name}, and waits for that to end."
        found.shared = None
    entry.advice += advice.advice(setting, judgement, meant)
    entry.advice += [
        f"Not checked, and possibly a further obstacle: {d.what}, because {d.cause}." for d in judgement.doubts
    ]


def _nouns(group: Group) -> str:
    return listing(map(noun, group.blockers), 3)


def _shared_rejection(judgement: Judgement, summary: str) -> SharedCause | None:
    blocker = judgement.blockers[0]
    if isinstance(blocker, ClaimUnbound):
        return SharedCause(f"Claims of class {blocker.claim.class_name or '(none)'} get no volumes.", complete=False)
    return None if judgement.cluster.nodes else SharedCause(summary)


def _preemption_summary(judgement: Judgement, evictions: list[Eviction], cause_now: str) -> str:
    number = judgement.preemption.certain.bit_count() if judgement.preemption else 0
    nominated = judgement.pod.status.nominated_node_name
    cheapest = min(evictions, key=lambda one: (one.node != nominated, len(one.victims)))
    others = f" (or others on {count(number - 1, 'other node')})" if number > 1 else ""
    evicting = f"{listing(cheapest.victims, 3)} on {cheapest.node}{others}"
    first_sentence = cause_now.partition(". ")[0].rstrip(".")
    return f"It fits only by evicting pods of lower priority: {evicting}. Until then {continued(first_sentence)}."
