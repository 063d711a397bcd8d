"""Pods that their node turns away: as the kubelet recorded it, or as it is about to."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis import node_health
from unpend.diagnosis.blocker_phrases import describe_blocker, join_phrases
from unpend.diagnosis.findings import Blocker, Finding, NodeGroup, make_finding
from unpend.diagnosis.not_created.failed_create import count_missing_pods
from unpend.diagnosis.setting import Setting
from unpend.messages.parsed import MessageReason
from unpend.messages.parsing import parse_single_reason
from unpend.model.meta import find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import PodController
from unpend.scheduling import blockers as b
from unpend.simulation import kubelet
from unpend.text.english import format_amount, format_quote, format_resource

# These make a new pod at once, or have been scaled down and want none.
_ALWAYS_REPLACING = ("ReplicaSet", "ReplicationController", "StatefulSet")
_NO_SCHEDULER = "No scheduler is involved when a pod is created with nodeName: nothing looks for another node."


def diagnose_refused_pod(setting: Setting, pod: Pod) -> Finding | None:
    """None for a pod that failed in another way, or has been replaced."""
    reason = parse_single_reason(pod.status.message)
    if not reason or reason.topic != "refused" or _replaced(setting.cluster, pod):
        return None
    found = explain_kubelet_refusal(setting, pod, reason, list_kubelet_blockers(setting.cluster, pod))
    found.entry.advice.append("A Failed pod is never tried again: it has to be created anew.")
    return found


def predict_kubelet_refusal(setting: Setting, pod: Pod) -> Finding | None:
    """For a pod that its kubelet has not reported on."""
    cluster = setting.cluster
    if _is_admitted(pod):
        return None
    blockers = [
        one
        for one in list_kubelet_blockers(cluster, pod)
        if not isinstance(one, b.TolerationExpires) or not one.seconds
    ]
    # The scheduler has checked the rest, and a dump cannot tell which of two pods came first.
    if find_condition(pod.status.conditions, "PodScheduled", "True"):
        blockers = [one for one in blockers if isinstance(one, (b.UntoleratedTaint, b.NodeOSMismatch))]
    if not blockers:
        return None
    node = cluster.nodes.position[pod.spec.node_name]
    facts = join_phrases(describe_blocker(one, cluster, node) for one in blockers)
    found = make_finding(
        cluster, pod, "refused", f"It is put on {pod.spec.node_name}, which refuses it: the node {facts}."
    )
    return _with_obstacles(setting, found, pod, blockers)


def explain_kubelet_refusal(setting: Setting, pod: Pod, reason: MessageReason, now: list[b.Blocker]) -> Finding:
    """`now` is what would stop the pod today, which supplies the names that the record lacks."""
    cluster, node = setting.cluster, pod.spec.node_name or "its node"
    said = format_quote(reason.detail.removeprefix("Pod was rejected: "))
    if resource := reason.facts.get("resource"):
        asked, used, capacity = (int(reason.facts[name]) for name in ("requested", "used", "capacity"))
        free = f"{format_amount(resource, max(capacity - used, 0))} {format_resource(resource)}"
        said = f"it asks for {format_amount(resource, asked, round_up=True)}, and the node had {free} free"
        said = f"the node was at its limit of {capacity} pods" if resource == "pods" else said
    elif same := [one for one in now if one.code == reason.code != "other"]:
        said = f"the node {join_phrases(describe_blocker(one, cluster, cluster.nodes.position[node]) for one in same)}"
    elif reason.code == "taint":
        said = "the node had a NoExecute taint that it does not tolerate"
    did = "evicted it" if "was low on resource" in said else "turned it away"
    who = f"It was evicted from {node}" if reason.topic == "taint-eviction" else f"The kubelet on {node} {did}"
    found = _with_obstacles(setting, make_finding(cluster, pod, "refused", f"{who}: {said}."), pod, now)
    if not any(one.code == reason.code for one in now):
        found.entry.blockers.insert(0, Blocker(reason.code, said))
        found.cause = reason.code
    return found


def list_kubelet_blockers(cluster: Cluster, pod: Pod) -> list[b.Blocker]:
    """All that would stop the pod on its own node, if it arrived there now."""
    node = cluster.nodes.position.get(pod.spec.node_name)
    if node is None:
        return []
    # The kubelet takes the pods that it has yet to admit in the order of their creation.
    unadmitted = (one for one in cluster.assigned_pods.on_node(node) if one is pod or not _is_admitted(one))
    before = cluster.with_pods(removed=[one for one in unadmitted if _order(one) >= _order(pod)])
    return [
        failure.blocker
        for failure in kubelet.find_kubelet_rejections(before, pod)
        if failure.nodes >> node & 1 and not isinstance(failure.blocker, b.UncheckedRule)
    ]


def _with_obstacles(setting: Setting, found: Finding, pod: Pod, blockers: list[b.Blocker]) -> Finding:
    cluster, entry = setting.cluster, found.entry
    if not blockers:
        return found
    node = cluster.nodes.position[pod.spec.node_name]
    entry.blockers = [Blocker(one.code, describe_blocker(one, cluster, node).detail) for one in blockers]
    entry.node_groups = [NodeGroup(1, [pod.spec.node_name], list(entry.blockers))]
    ailments = dict.fromkeys(filter(None, map(node_health.node_problem_of, blockers)))
    entry.advice += [node_health.advise_on_node_problem(setting, cluster.nodes[node], ailment) for ailment in ailments]
    if not any(event.reason == "Scheduled" for event in cluster.events_of(pod)) and not pod.status.conditions:
        entry.advice.append(_NO_SCHEDULER)
    found.cause = tuple(one.key for one in blockers)
    return found


def _is_admitted(pod: Pod) -> bool:
    return pod.status.phase != "Pending" or bool(pod.status.start_time or pod.status.container_statuses)


def _order(pod: Pod) -> tuple[float, str]:
    created = pod.metadata.creation_timestamp
    return created.timestamp() if created else 0, pod.full_name


def _replaced(cluster: Cluster, pod: Pod) -> bool:
    owner = pod.controller
    if owner is None:
        return False
    siblings = cluster.pods_of(pod.namespace, owner.kind, owner.name)
    if owner.kind in _ALWAYS_REPLACING:
        # With nodeName in its template, each replacement is refused in turn. The latest stands for them all.
        maker = cluster.find_owner(owner, pod.namespace)
        short = (
            isinstance(maker, PodController)
            and b'"nodeName"' in bytes(maker.spec.template)
            and count_missing_pods(cluster, maker)
        )
        return not short or pod is not cluster.cached(_latest, pod.namespace, owner.kind, owner.name)
    # Any controller but a Job may make one pod for each node, so only a pod on the same node replaces this one.
    return any(
        (owner.kind == "Job" or other.spec.node_name in ("", pod.spec.node_name))
        and (other.status.phase != "Failed" or _order(other)[0] > _order(pod)[0])
        for other in siblings
    )


def _latest(cluster: Cluster, namespace: str, kind: str, name: str) -> Pod:
    return max(cluster.pods_of(namespace, kind, name), key=_order)
