"""What the report of `why` tells, and in which order, whatever form it is then given."""

from datetime import timedelta
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import SharedCause
from unpend.diagnosis.findings import time_since
from unpend.model.objects.pods import Pod
from unpend.report.contract import Blocker, Entry, NodeGroup
from unpend.report.legacy.shown import Shown as Finding
from unpend.report.legacy.why import WhyResult
from unpend.text.english import format_count, format_list
from unpend.view import ClusterView

# From this many workloads on, a shared cause is told once.
_MANY = 3
_MANAGED_BY = "app.kubernetes.io/managed-by"

# The findings of one workload that have one cause.
ReplicaFindings = list[Finding]


class SharedCauseGroup(NamedTuple):
    cause: SharedCause
    workloads: list[ReplicaFindings]

    @property
    def headline(self) -> str:
        return f"{len(self.workloads)} workloads are held up by one cause. {self.cause.sentence}"

    @property
    def advice(self) -> list[str]:
        first, *others = (replicas[0].entry.advice for replicas in self.workloads)
        return [advice for advice in first if all(advice in theirs for theirs in others)]


def group_findings(report: WhyResult) -> tuple[list[SharedCauseGroup], list[ReplicaFindings]]:
    """The causes that many workloads share, and the other workloads."""
    folded: dict[object, ReplicaFindings] = {}
    for found in sorted(report.findings, key=lambda found: not found.stuck):
        entry = found.entry
        # Each Job of a CronJob has fixes of its own.
        fixes = tuple(fix.id for fix in entry.fixes) if report.view.thorough else ()
        key = (
            entry.namespace,
            entry.owner or found.maker or entry.name,
            entry.verdict,
            found.cause,
            found.stuck,
            fixes,
        )
        folded.setdefault(key, []).append(found)
    by_cause: dict[SharedCause | None, list[ReplicaFindings]] = {}
    for replicas in folded.values():
        by_cause.setdefault(replicas[0].shared, []).append(replicas)
    common = {
        cause: many for cause, many in by_cause.items() if cause and len(many) >= _MANY and not report.view.thorough
    }
    ordered = sorted(common.items(), key=lambda pair: (not pair[0].is_complete, -len(pair[1])))
    single = [replicas for replicas in folded.values() if replicas[0].shared not in common]
    return [SharedCauseGroup(*pair) for pair in ordered], single


def describe_more_pods(replicas: ReplicaFindings) -> str:
    return f" and {format_count(len(replicas) - 1, 'more pod')}" if len(replicas) > 1 else ""


def describe_state_and_owner(cluster: Cluster, found: Finding) -> list[str]:
    """Its state and its owner."""
    subject = found.subject
    state = "Pods not created"
    if isinstance(subject, Pod):
        waited = time_since(cluster, subject.metadata.creation_timestamp) if subject.status.phase == "Pending" else None
        state = subject.status.phase + (f" for {_duration(waited)}" if waited else "")
    return list(filter(None, [state, _owner_words(cluster, found)]))


def _owner_words(cluster: Cluster, found: Finding) -> str:
    owner, owners = found.entry.owner, cluster.owner_chain_of(found.subject)
    if found.maker:
        return f"{owner.kind if owner else 'Pod'} made by {found.maker}"
    if owner is None:
        return ""
    top = cluster.find_owner(owners[-1], found.entry.namespace) if owners else None
    maker = top.metadata.labels.get(_MANAGED_BY) if top else None
    return f"{owner.kind} made by {maker}" if maker and maker != "Helm" else f"{owner.kind} {owner.name}"


def _duration(waited: timedelta) -> str:
    seconds = max(int(waited.total_seconds()), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def list_further_blockers(entry: Entry) -> list[str]:
    others = [blocker.detail for blocker in entry.blockers[1:] if blocker.detail not in entry.summary]
    return [] if entry.verdict in ("gated", "unknown") else others


def list_group_blockers(group: NodeGroup, general: list[Blocker]) -> list[str]:
    codes = {blocker.code for blocker in group.blockers}
    details = [
        blocker.detail
        for blocker in group.blockers
        # A cordon comes with a taint that says the same.
        if blocker not in general and not ("cordoned" in codes and blocker.detail.startswith("cordoned ("))
    ]
    return details or ["nothing else"]


def describe_all_clear(report: WhyResult) -> str:
    if report.all_clear_message:
        return report.all_clear_message
    if report.incomplete_reason:
        return f"None of the pods that were read is stuck, but others may be: {report.incomplete_reason}."
    namespace = report.target.namespace
    where = f"in namespace {namespace}" if namespace else "in any namespace"
    selected = " among the pods that match the selector" if report.target.selector else ""
    elsewhere = [
        pod.namespace
        for pod in report.view.cluster.pods
        if pod.status.phase == "Pending" and namespace not in (None, pod.namespace) and not pod.is_terminating
    ]
    hint = f" Pending pods are in {format_list(sorted(elsewhere), 3)}: use -n or -A." if elsewhere else ""
    return f"Nothing is stuck {where}{selected}.{hint}"


def describe_origin(view: ClusterView, namespace: str | None) -> list[str]:
    cluster = view.cluster
    parts = [
        (f"Context {view.origin.context}" if view.origin.context else "This cluster")
        if view.origin.is_live
        else "From the pools' definitions"
        if view.origin.kind == "definitions"
        else f"From a snapshot of {cluster.inventory.now:%Y-%m-%d %H:%M %Z}"
        if cluster.inventory.now
        else "From a dump",
        f"namespace {namespace}" if namespace else "all namespaces",
        f"Kubernetes {cluster.kube_version}" if cluster.detected_version else "",
        "" if cluster.why_nodes_unknown else format_count(len(cluster.nodes), "node"),
    ]
    return list(filter(None, parts))
