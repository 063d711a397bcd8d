"""What the report of `why` tells, and in which order, whatever form it is then given."""

from datetime import timedelta
from typing import NamedTuple

from unpend.diagnosis.findings import Blocker, Entry, Finding, NodeGroup, SharedCause, age
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import count, listing
from unpend.model.cluster import Cluster
from unpend.model.pods import Pod
from unpend.report.reports import Report

# From this many workloads on, a shared cause is told once.
_MANY = 3
_MANAGED_BY = "app.kubernetes.io/managed-by"

# The findings of one workload that have one cause.
Replicas = list[Finding]


class Common(NamedTuple):
    cause: SharedCause
    workloads: list[Replicas]

    @property
    def headline(self) -> str:
        return f"{len(self.workloads)} workloads are held up by one cause. {self.cause.sentence}"

    @property
    def advice(self) -> list[str]:
        first, *others = (replicas[0].entry.advice for replicas in self.workloads)
        return [advice for advice in first if all(advice in theirs for theirs in others)]


def fold(report: Report) -> tuple[list[Common], list[Replicas]]:
    """The causes that many workloads share, and the other workloads."""
    folded: dict[object, Replicas] = {}
    for found in sorted(report.findings, key=lambda found: not found.stuck):
        entry = found.entry
        # Each Job of a CronJob has fixes of its own.
        fixes = tuple(fix.id for fix in entry.fixes) if report.setting.thorough else ()
        key = (
            entry.namespace,
            entry.owner or found.maker or entry.name,
            entry.verdict,
            found.cause,
            found.stuck,
            fixes,
        )
        folded.setdefault(key, []).append(found)
    by_cause: dict[SharedCause | None, list[Replicas]] = {}
    for replicas in folded.values():
        by_cause.setdefault(replicas[0].shared, []).append(replicas)
    common = {
        cause: many for cause, many in by_cause.items() if cause and len(many) >= _MANY and not report.setting.thorough
    }
    ordered = sorted(common.items(), key=lambda pair: (not pair[0].complete, -len(pair[1])))
    single = [replicas for replicas in folded.values() if replicas[0].shared not in common]
    return [Common(*pair) for pair in ordered], single


def more_pods(replicas: Replicas) -> str:
    return f" and {count(len(replicas) - 1, 'more pod')}" if len(replicas) > 1 else ""


def facts(cluster: Cluster, found: Finding) -> list[str]:
    """Its state and its owner."""
    subject = found.subject
    state = "Pods not created"
    if isinstance(subject, Pod):
        waited = age(cluster, subject) if subject.status.phase == "Pending" else None
        state = subject.status.phase + (f" for {_duration(waited)}" if waited else "")
    return list(filter(None, [state, _owner_words(cluster, found)]))


def _owner_words(cluster: Cluster, found: Finding) -> str:
    owner, owners = found.entry.owner, cluster.owners(found.subject)
    if found.maker:
        return f"{owner.kind if owner else 'Pod'} made by {found.maker}"
    if owner is None:
        return ""
    top = cluster.owner_object(owners[-1], found.entry.namespace) if owners else None
    maker = top.metadata.labels.get(_MANAGED_BY) if top else None
    return f"{owner.kind} made by {maker}" if maker and maker != "Helm" else f"{owner.kind} {owner.name}"


def _duration(waited: timedelta) -> str:
    seconds = max(int(waited.total_seconds()), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def further_blockers(entry: Entry) -> list[str]:
    others = [blocker.detail for blocker in entry.blockers[1:] if blocker.detail not in entry.summary]
    return [] if entry.verdict in ("gated", "unknown") else others


def own_blockers(group: NodeGroup, general: list[Blocker]) -> list[str]:
    codes = {blocker.code for blocker in group.blockers}
    details = [
        blocker.detail
        for blocker in group.blockers
        # A cordon comes with a taint that says the same.
        if blocker not in general and not ("cordoned" in codes and blocker.detail.startswith("cordoned ("))
    ]
    return details or ["nothing else"]


def all_clear(report: Report) -> str:
    if report.remark:
        return report.remark
    if report.unseen:
        return f"None of the pods that were read is stuck, but others may be: {report.unseen}."
    namespace = report.target.namespace
    where = f"in namespace {namespace}" if namespace else "in any namespace"
    selected = " among the pods that match the selector" if report.target.selector else ""
    elsewhere = [
        pod.namespace
        for pod in report.setting.cluster.pods
        if pod.status.phase == "Pending" and namespace not in (None, pod.namespace) and not pod.terminating
    ]
    hint = f" Pending pods are in {listing(sorted(elsewhere), 3)}: use -n or -A." if elsewhere else ""
    return f"Nothing is stuck {where}{selected}.{hint}"


def origin(setting: Setting, namespace: str | None) -> list[str]:
    cluster = setting.cluster
    parts = [
        (f"Context {setting.context}" if setting.context else "This cluster")
        if setting.live
        else "From the pools' definitions"
        if setting.imagined
        else f"From a snapshot of {cluster.inventory.now:%Y-%m-%d %H:%M %Z}"
        if cluster.inventory.now
        else "From a dump",
        f"namespace {namespace}" if namespace else "all namespaces",
        f"Kubernetes {cluster.release}" if cluster.shown_release else "",
        "" if cluster.nodes_unseen else count(len(cluster.nodes), "node"),
    ]
    return list(filter(None, parts))
