"""Pods that their node turned away, and of which only events remain."""

import re
from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.not_created import failed_create
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.starting import kubelet_refusals
from unpend.messages.parsed import MessageReason
from unpend.messages.parsing import parse_single_reason
from unpend.model.meta import ObjectMeta
from unpend.model.objects.events import Event
from unpend.model.objects.pods import Pod, PodSpec, PodStatus
from unpend.simulation.admission.pods import DEFAULT_TOLERATIONS

DELETED_PHASE = "Gone"
_RANDOM_END = 5
_LONGEST_STEM = 58
_ASSIGNED = re.compile(r"Successfully assigned \S+ to (\S+)")


def find_deleted_pods(cluster: Cluster) -> Iterator[Pod]:
    """A stand-in for each, with no more than its name and its node. One that has been replaced is left out."""
    subjects = {(event.subject.namespace or event.namespace, event.subject.name) for event in _refusals(cluster)}
    for namespace, name in sorted(subjects):
        if not cluster.why_unread(Pod, namespace) and not cluster.get(Pod, name, namespace):
            pod = Pod(ObjectMeta(name, namespace), status=PodStatus(phase=DELETED_PHASE))
            pod.spec = PodSpec(node_name=_node_of(cluster, pod), tolerations=DEFAULT_TOLERATIONS)
            if not _replaced(cluster, pod):
                yield pod


def diagnose_deleted_pod(setting: Setting, pod: Pod) -> Finding:
    cluster = setting.cluster
    reasons = filter(None, map(_refusal, cluster.events_of(pod)))
    # The kubelet's word says more than that of the controller, which then deletes the pod.
    reason = min(reasons, key=lambda one: one.topic != "refused")
    # Its spec is gone with it, so the node's taints are named only where a taint is known to be the cause.
    taints = [one for one in kubelet_refusals.list_kubelet_blockers(cluster, pod) if one.code == reason.code == "taint"]
    found = kubelet_refusals.explain_kubelet_refusal(setting, pod, reason, taints)
    found.entry.summary += " The pod is gone, and only its events remain."
    return found


def strip_random_suffix(name: str) -> str:
    """What generateName was, if the name came from one."""
    return name[:-_RANDOM_END]


def _refusals(cluster: Cluster) -> Iterator[Event]:
    for event in cluster.all(Event):
        suspect = event.reason == "TaintManagerEviction" or (
            event.type == "Warning" and event.reason != "FailedScheduling"
        )
        if suspect and event.subject.kind == "Pod" and _refusal(event):
            yield event


def _refusal(event: Event) -> MessageReason | None:
    reason = parse_single_reason(event.text)
    return reason if reason and reason.topic in ("refused", "taint-eviction") else None


def _node_of(cluster: Cluster, pod: Pod) -> str:
    for event in cluster.events_of(pod):
        assigned = _ASSIGNED.fullmatch(event.text)
        if node := event.source.host or event.deprecated_source.host or (assigned and assigned[1]):
            return node
    # An agent names its pods after their nodes.
    start = strip_random_suffix(pod.name)
    endings = (start[at + 1 :].removesuffix("-") for at, character in enumerate(start) if character == "-")
    for ending in filter(None, endings):
        cut_short = len(start) == _LONGEST_STEM and ending not in cluster.nodes.position
        names = [one for one in cluster.nodes.position if one.startswith(ending)] if cut_short else [ending]
        if len(names) == 1 and names[0] in cluster.nodes.position:
            return names[0]
    return ""


def _replaced(cluster: Cluster, pod: Pod) -> bool:
    """Its owner is not on record, so names must tell: a workload's, or that of a later pod that was let in."""
    namespace, start = pod.namespace, strip_random_suffix(pod.name)
    makers = cluster.cached(_makers, namespace)
    if start.removesuffix("-") in makers or pod.name.rpartition("-")[0] in makers:
        return True
    last = cluster.events_of(pod)[0].last_seen
    later = (
        cluster.cached(_arrivals, namespace).get(start) if start.endswith("-") or len(start) == _LONGEST_STEM else None
    )
    return later is not None and (last is None or later >= last.timestamp())


def _makers(cluster: Cluster, namespace: str) -> set[str]:
    """Also those of ReplicaSets that were not read, or have been deleted."""
    owners = (pod.controller for pod in cluster.pods if pod.namespace == namespace)
    known = {
        one.name
        for one in failed_create.list_pod_controllers(cluster)
        if one.namespace == namespace and one.kind != "Job"
    }
    return known | {
        owner.name for owner in owners if owner and owner.kind in ("ReplicaSet", "StatefulSet", "DaemonSet", "Job")
    }


def _arrivals(cluster: Cluster, namespace: str) -> dict[str, float]:
    """By stem: when a pod of that stem was last created, or seen to start."""
    created = [(pod.name, pod.metadata.creation_timestamp) for pod in cluster.pods if pod.namespace == namespace]
    started = [
        (one.subject.name, one.last_seen)
        for one in cluster.all(Event)
        if (one.reason, one.namespace) == ("Started", namespace)
    ]
    refused_names = {event.subject.name for event in _refusals(cluster)}
    moments = [*created, *(pair for pair in started if pair[0] not in refused_names)]
    return dict(sorted((strip_random_suffix(name), moment.timestamp()) for name, moment in moments if moment))
