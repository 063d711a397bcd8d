"""Pods that their node turns away: as the kubelet recorded it, or as it is about to."""

import math
from dataclasses import replace

from unpend.cluster.cluster import Cluster
from unpend.diagnosis import node_health
from unpend.diagnosis.blocked_nodes import BlockedNodes, NodePartition
from unpend.diagnosis.blocker_phrases import describe_blocker, join_phrases
from unpend.diagnosis.causes import Cause, DescribedBlocker
from unpend.diagnosis.findings import Finding, make_finding
from unpend.messages.parsed import MessageReason
from unpend.messages.parsing import parse_single_reason
from unpend.model.meta import OwnerReference, find_condition, get_creation_time
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.scheduling.blockers import Blocker, NodeOSMismatch, TolerationExpires, UncheckedRule, UntoleratedTaint
from unpend.simulation import kubelet
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.text.english import format_quote
from unpend.text.notes import Note
from unpend.view import ClusterView

# These make a new pod at once, or have been scaled down and want none.
_ALWAYS_REPLACING = ("ReplicaSet", "ReplicationController", "StatefulSet")
# The reasons with which the kubelet ends a pod that it had let in, and how each is told.
_ENDINGS = {
    "Evicted": "evicted it",
    "Preempting": "evicted it",
    "Terminated": "ended it",
    "Shutdown": "ended it",
    "NodeShutdown": "ended it",
}
_NO_SCHEDULER = Note("No scheduler is involved when a pod is created with nodeName: nothing looks for another node.")


def diagnose_refused_pod(view: ClusterView, pod: Pod) -> Finding | None:
    """For a Failed pod. None if it failed in another way, or has been replaced."""
    reason = parse_single_reason(pod.status.message)
    if not reason or reason.topic != "refused":
        # The kubelet's reason is enough to tell that a pod which was meant to keep running did not end by itself.
        if pod.status.reason not in _ENDINGS or pod.spec.restart_policy != "Always":
            return None
        reason = MessageReason("other", pod.status.message or pod.status.reason, topic="refused")
    if _has_been_replaced(view.cluster, pod):
        return None
    finding = explain_kubelet_refusal(view, pod, reason, list_kubelet_blockers(view.cluster, pod))
    return finding.with_notes([Note("A Failed pod is never tried again: it has to be created anew.")])


def was_let_in(pod: Pod) -> bool:
    """Whether a Failed pod got past the kubelet's admission."""
    statuses = pod.status.container_statuses + pod.status.init_container_statuses
    states = [state for status in statuses for state in (status.state, status.last_state)]
    if any(state.terminated and state.terminated.started_at for state in states):
        return True
    # The message comes first, because a node under pressure also turns pods away with the reason Evicted.
    reason = parse_single_reason(pod.status.message)
    return _is_eviction(reason) if reason else pod.status.reason in _ENDINGS


def predict_kubelet_refusal(view: ClusterView, pod: Pod) -> Finding | None:
    """For a pod that its kubelet has not reported on. None if the kubelet will let it in."""
    cluster = view.cluster
    if _is_admitted(pod):
        return None
    blockers = [blocker for blocker in list_kubelet_blockers(cluster, pod) if not _allows_a_stay(blocker)]
    # The scheduler has checked the rest, and a dump cannot tell which of two pods came first.
    if find_condition(pod.status.conditions, "PodScheduled", "True"):
        blockers = [blocker for blocker in blockers if isinstance(blocker, (UntoleratedTaint, NodeOSMismatch))]
    if not blockers:
        return None
    from unpend.catalog.causes.stalled import KUBELET_REFUSAL

    headline = f"It is put on {pod.spec.node_name}, which refuses it: {_describe_node(cluster, pod, blockers)}."
    cause = Cause(headline, code=KUBELET_REFUSAL.code, brief=f"node {pod.spec.node_name} will refuse it")
    return _with_kubelet_blockers(view, make_finding(cluster, pod, "refused", cause), pod, blockers, told=blockers)


def explain_kubelet_refusal(view: ClusterView, pod: Pod, reason: MessageReason, blockers_now: list[Blocker]) -> Finding:
    """`blockers_now` are what would stop the pod today. They supply the names that the kubelet's message lacks."""
    from unpend.catalog.causes.stalled import ENDED_BY_KUBELET

    cluster, node_name = view.cluster, pod.spec.node_name or "its node"
    same_blockers = [blocker for blocker in blockers_now if blocker.code == reason.code]
    # A message with numbers in it tells how things stood then, which is better than how they stand now.
    told = same_blockers if reason.code != "other" and "resource" not in reason.facts else []
    meaning = reason.explain()
    clause = meaning.clause if meaning else format_quote(reason.detail)
    if told:
        clause = _describe_node(cluster, pod, told)
    if reason.topic == "taint-eviction":
        opening = f"It was evicted from {node_name}"
    elif (_is_eviction(reason) or was_let_in(pod)) and not told:
        opening = f"The kubelet on {node_name} {_ENDINGS.get(pod.status.reason, 'evicted it')}"
    else:
        opening = f"The kubelet on {node_name} turned it away"
    code, brief = (meaning.cause_code, meaning.brief) if meaning else (ENDED_BY_KUBELET.code, "the kubelet ended it")
    finding = make_finding(cluster, pod, "refused", Cause.from_sentence(f"{opening}: {clause}.", code, brief))
    if blockers_now:
        finding = _with_kubelet_blockers(view, finding, pod, blockers_now, told)
    if meaning and meaning.advice:
        finding = finding.with_notes([Note(meaning.advice)])
    if same_blockers:
        return finding
    finding = finding.with_blockers([DescribedBlocker(reason.code, clause), *finding.blockers])
    return replace(finding, cause=finding.cause._replace(key=reason.code))


def list_kubelet_blockers(cluster: Cluster, pod: Pod) -> list[Blocker]:
    """All that would stop the pod on its own node, if it arrived there now."""
    node = cluster.nodes.position.get(pod.spec.node_name)
    if node is None:
        return []
    # The kubelet takes the pods that it has yet to admit in the order of their creation.
    unadmitted = [other for other in cluster.assigned_pods.on_node(node) if other is pod or not _is_admitted(other)]
    not_before = [other for other in unadmitted if _get_creation_order(other) >= _get_creation_order(pod)]
    return [
        failure.blocker
        for failure in kubelet.find_kubelet_rejections(cluster.with_pods(removed=not_before), pod)
        if failure.nodes >> node & 1 and not isinstance(failure.blocker, UncheckedRule)
    ]


def _is_eviction(reason: MessageReason) -> bool:
    return reason.signature is not None and reason.signature.is_eviction


def _allows_a_stay(blocker: Blocker) -> bool:
    return isinstance(blocker, TolerationExpires) and bool(blocker.seconds)


def _describe_node(cluster: Cluster, pod: Pod, blockers: list[Blocker]) -> str:
    node = cluster.nodes.position[pod.spec.node_name]
    return f"the node {join_phrases(describe_blocker(blocker, cluster, node) for blocker in blockers)}"


def _with_kubelet_blockers(
    view: ClusterView, finding: Finding, pod: Pod, blockers: list[Blocker], told: list[Blocker]
) -> Finding:
    """`told` are those that the cause names already. They are repeated only if they have numbers to add."""
    cluster = view.cluster
    node = cluster.nodes.position[pod.spec.node_name]
    described, further = [], []
    for position, blocker in enumerate(blockers):
        phrase = describe_blocker(blocker, cluster, node)
        described.append(DescribedBlocker(blocker.code, phrase.detail))
        if position and not (blocker in told and phrase.holds_for_all_nodes):
            further.append(described[-1])
    problems = dict.fromkeys(filter(None, map(node_health.node_problem_of, blockers)))
    notes = [node_health.advise_on_node_problem(view, cluster.nodes[node], problem) for problem in problems]
    if not pod.status.conditions and not any(event.reason == "Scheduled" for event in cluster.events_of(pod)):
        notes.append(_NO_SCHEDULER)
    return replace(
        finding,
        cause=finding.cause._replace(key=tuple(blocker.key for blocker in blockers)),
        blockers=tuple(described),
        further_blockers=tuple(further),
        refusing_node=NodePartition(cluster, [BlockedNodes(1 << node, blockers, node)], 0),
        notes=tuple(notes),
    )


def _is_admitted(pod: Pod) -> bool:
    return pod.status.phase != "Pending" or bool(pod.status.start_time or pod.status.container_statuses)


def _get_creation_order(pod: Pod) -> tuple[float, str]:
    return get_creation_time(pod), pod.full_name


def _has_been_replaced(cluster: Cluster, pod: Pod) -> bool:
    owner = pod.controller
    if owner is None:
        return False
    if owner.kind in _ALWAYS_REPLACING:
        # With nodeName in its template, each replacement is refused in turn. The newest stands for them all.
        controller = cluster.find_owner(owner, pod.namespace)
        if not isinstance(controller, PodController) or b'"nodeName"' not in bytes(controller.spec.template):
            return True
        return pod is not cluster.cached(_find_newest_unreplaced_pod, controller)
    # Any controller but a Job may make one pod for each node, so only a pod on the same node replaces this one.
    places = ("", pod.spec.node_name)
    newest = cluster.cached(_find_newest_creations, pod.namespace, owner)
    return any(newest.get(place, 0) > _get_creation_order(pod)[0] for place in places)


def _find_newest_creations(cluster: Cluster, namespace: str, owner: OwnerReference) -> dict[str, float]:
    """When an owner's newest pod was created, by its node. One that has not failed is newer than any that has.

    The empty name stands for any node: a pod that has none yet, and each pod of a Job.
    """
    newest: dict[str, float] = {}
    for pod in cluster.pods_by_controller.get((namespace, owner.kind, owner.name), ()):
        if pod.controller and owner.is_same_as(pod.controller):
            place = "" if owner.kind == "Job" else pod.spec.node_name
            created = _get_creation_order(pod)[0] if pod.status.phase == "Failed" else math.inf
            newest[place] = max(created, newest.get(place, 0))
    return newest


def _find_newest_unreplaced_pod(cluster: Cluster, controller: PodController) -> Pod | None:
    if not count_missing_pods(cluster, controller):
        return None
    return max(cluster.pods_of(controller), key=_get_creation_order)
