"""The thing that a fix is for: the topmost object that the user owns, with its pods."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import msgspec

from unpend.admission import templates
from unpend.admission.pods import admitted
from unpend.admission.refusals import RefusedError
from unpend.diagnosis.findings import Finding
from unpend.model.cluster import Cluster
from unpend.model.documents import document_of, tidied
from unpend.model.kinds import KINDS
from unpend.model.meta import Object, OwnerReference
from unpend.model.patches import Path, value_at
from unpend.model.pods import Pod, PodStatus
from unpend.model.selectors import integer
from unpend.model.workloads import REVISION, CronJob, Deployment, Job, ReplicaSet, Workload

Document = dict[str, Any]


class Unit:
    def __init__(self, cluster: Cluster, subject: Workload | Pod) -> None:
        self.cluster, self.subject = cluster, subject
        self.findings: list[Finding] = []
        # The most that its pods should ask for, where the same setting shapes pods for other nodes too.
        self.ceilings: dict[str, int] = {}
        self.template_path: Path = () if isinstance(subject, Pod) else ("spec", "template")

    @cached_property
    def document(self) -> Document:
        return document_of(self.subject)

    @cached_property
    def template(self) -> Document:
        return dict(value_at(self.document, self.template_path) or {})

    @cached_property
    def revisions(self) -> list[ReplicaSet]:
        """A Deployment's ReplicaSets, the newest first."""
        if not isinstance(self.subject, Deployment):
            return []
        return self.cluster.derived(_replica_sets).get((self.subject.namespace, self.subject.name), [])

    @cached_property
    def pods(self) -> list[Pod]:
        if isinstance(self.subject, Pod):
            return [self.subject]
        makers: Iterable[Object] = self.revisions or [self.subject]
        return [pod for maker in makers for pod in self.pods_of(maker)]

    def pods_of(self, maker: Object) -> list[Pod]:
        made = self.cluster.pods_of(maker.namespace, maker.kind, maker.name)
        return sorted((pod for pod in made if not pod.finished and not pod.terminating), key=lambda pod: pod.name)

    @cached_property
    def waiting(self) -> list[Pod]:
        return [pod for pod in self.pods if not pod.spec.node_name]

    @cached_property
    def missing_owner(self) -> OwnerReference | None:
        """The controller that holds the template, if it was not read."""
        owner = self.subject.controller
        known = owner and owner.kind in KINDS and owner.kind not in ("Node", "CronJob")
        return owner if owner and known and not self.cluster.owner_object(owner, self.subject.namespace) else None

    @cached_property
    def cron_job(self) -> CronJob | None:
        owner = self.subject.controller
        wanted = isinstance(self.subject, Job) and owner and owner.kind == "CronJob"
        return self.cluster.get(CronJob, owner.name, self.subject.namespace) if owner and wanted else None

    @cached_property
    def observed(self) -> Pod | None:
        """A pod that the present template really gave."""
        current = self.pods_of(self.revisions[0]) if self.revisions else self.pods
        return min(current, key=lambda pod: bool(pod.spec.node_name), default=None)

    def pod_from(self, cluster: Cluster, template: Document, observed: Pod | None = None) -> Pod:
        """What a changed template would give, with whatever was added to the present one's pods. May be refused."""
        observed = observed or self.observed
        if observed is None:
            return templates.pod_from(cluster, template, self.subject.namespace, "new")
        new = templates.pod_from(cluster, template, self.subject.namespace, "new", observed)
        return templates.with_drift(new, self._as_written or observed, observed)

    @cached_property
    def _as_written(self) -> Pod | None:
        try:
            return templates.pod_from(self.cluster, self.template, self.subject.namespace, "old", self.observed)
        except RefusedError:
            return None

    def recreated(self, cluster: Cluster, pod: Pod) -> Pod:
        """A bare pod, stored anew. It keeps its name and its claims."""
        again = admitted(cluster, pod, like=self.observed)
        return Pod(
            again.metadata,
            spec=again.spec,
            status=PodStatus(resource_claim_statuses=pod.status.resource_claim_statuses),
        )


def template_of(replica_set: ReplicaSet) -> Document:
    """As its Deployment had it."""
    template: Document = tidied(msgspec.json.decode(replica_set.spec.template)) or {}
    labels = value_at(template, ("metadata", "labels"))
    if isinstance(labels, dict):
        labels.pop("pod-template-hash", None)
    return template


def revision_of(replica_set: ReplicaSet) -> int:
    return integer(replica_set.metadata.annotations.get(REVISION)) or 0


def _replica_sets(cluster: Cluster) -> dict[tuple[str, str], list[ReplicaSet]]:
    def age(one: ReplicaSet) -> tuple[int, float]:
        created = one.metadata.creation_timestamp
        return revision_of(one), created.timestamp() if created else 0

    found: dict[tuple[str, str], list[ReplicaSet]] = {}
    for replica_set in sorted(cluster.all(ReplicaSet), key=age, reverse=True):
        if (owner := replica_set.controller) and owner.kind == "Deployment":
            found.setdefault((replica_set.namespace, owner.name), []).append(replica_set)
    return found


def units(cluster: Cluster, findings: Iterable[Finding]) -> list[Unit]:
    """One for each workload that a change of the cluster could help."""
    found: dict[Object, Unit] = {}
    for finding in findings:
        if finding.entry.verdict in ("unschedulable", "not-created") and not isinstance(finding.subject, CronJob):
            subject = subject_of(cluster, finding.subject)
            if subject not in found:
                found[subject] = Unit(cluster, subject)
            found[subject].findings.append(finding)
    return list(found.values())


def subject_of(cluster: Cluster, start: Object) -> Workload | Pod:
    chain = [start, *(cluster.owner_object(owner, start.namespace) for owner in cluster.owners(start))]
    return [one for one in chain if isinstance(one, (Workload, Pod))][-1]
