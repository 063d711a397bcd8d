"""The thing that a fix is for: the topmost object that the user owns, with its pods."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.model.documents import normalize_document, to_document
from unpend.model.kinds import kind_of_owner
from unpend.model.meta import ApiObject, OwnerReference
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.objects.workloads import REVISION_ANNOTATION, CronJob, Deployment, Job, PodController, ReplicaSet
from unpend.model.patches import FieldPath, value_at
from unpend.model.selectors import parse_int64
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.admission.pods import admit_pod
from unpend.simulation.controllers import pod_templates

RawObject = dict[str, Any]


class FixTarget:
    def __init__(self, cluster: Cluster, subject: PodController | Pod) -> None:
        self.cluster, self.subject = cluster, subject
        # The most that its pods should ask for, where the same setting shapes pods for other nodes too.
        self.max_requests: dict[str, int] = {}
        self.template_path: FieldPath = () if isinstance(subject, Pod) else ("spec", "template")

    @cached_property
    def document(self) -> RawObject:
        return to_document(self.subject)

    @cached_property
    def template(self) -> RawObject:
        return dict(value_at(self.document, self.template_path) or {})

    @cached_property
    def replica_sets(self) -> list[ReplicaSet]:
        """A Deployment's ReplicaSets, the newest first."""
        if not isinstance(self.subject, Deployment):
            return []
        return self.cluster.cached(_replica_sets).get((self.subject.namespace, self.subject.name), [])

    @cached_property
    def pods(self) -> list[Pod]:
        if isinstance(self.subject, Pod):
            return [self.subject]
        makers: Iterable[ApiObject] = self.replica_sets or [self.subject]
        return [pod for maker in makers for pod in self.pods_owned_by(maker)]

    def pods_owned_by(self, maker: ApiObject) -> list[Pod]:
        made = self.cluster.pods_of(maker)
        return sorted((pod for pod in made if not pod.is_finished and not pod.is_terminating), key=lambda pod: pod.name)

    @cached_property
    def unscheduled_pods(self) -> list[Pod]:
        return [pod for pod in self.pods if not pod.spec.node_name]

    @cached_property
    def missing_owner(self) -> OwnerReference | None:
        """The controller that holds the template, if it was not read."""
        owner = self.subject.controller
        known = owner and kind_of_owner(owner) and owner.kind not in ("Node", "CronJob")
        return owner if owner and known and not self.cluster.find_owner(owner, self.subject.namespace) else None

    @cached_property
    def cron_job(self) -> CronJob | None:
        owner = self.subject.controller
        parent = self.cluster.find_owner(owner, self.subject.namespace) if owner else None
        return parent if isinstance(self.subject, Job) and isinstance(parent, CronJob) else None

    @cached_property
    def observed_pod(self) -> Pod | None:
        """A pod that the present template really gave."""
        current = self.pods_owned_by(self.replica_sets[0]) if self.replica_sets else self.pods
        return min(current, key=lambda pod: bool(pod.spec.node_name), default=None)

    def build_pod(self, cluster: Cluster, template: RawObject, observed: Pod | None = None) -> Pod:
        """What a changed template would give, with whatever was added to the present one's pods. May be refused."""
        observed = observed or self.observed_pod
        if observed is None:
            return pod_templates.build_pod_from_template(cluster, template, self.subject.namespace, "new")
        new = pod_templates.build_pod_from_template(cluster, template, self.subject.namespace, "new", observed)
        return pod_templates.with_observed_mutations(new, self._as_written or observed, observed)

    @cached_property
    def _as_written(self) -> Pod | None:
        try:
            return pod_templates.build_pod_from_template(
                self.cluster, self.template, self.subject.namespace, "old", self.observed_pod
            )
        except AdmissionError:
            return None

    def build_recreated_pod(self, cluster: Cluster, pod: Pod) -> Pod:
        """A bare pod, stored anew. It keeps its name and its claims."""
        again = admit_pod(cluster, pod, like=self.observed_pod)
        return Pod(
            again.metadata,
            spec=again.spec,
            status=PodStatus(resource_claim_statuses=pod.status.resource_claim_statuses),
        )


def read_deployment_template(replica_set: ReplicaSet) -> RawObject:
    """As its Deployment had it."""
    template: RawObject = normalize_document(msgspec.json.decode(replica_set.spec.template)) or {}
    labels = value_at(template, ("metadata", "labels"))
    if isinstance(labels, dict):
        labels.pop("pod-template-hash", None)
    return template


def read_revision(replica_set: ReplicaSet) -> int:
    return parse_int64(replica_set.metadata.annotations.get(REVISION_ANNOTATION)) or 0


def _replica_sets(cluster: Cluster) -> dict[tuple[str, str], list[ReplicaSet]]:
    def age(one: ReplicaSet) -> tuple[int, float]:
        created = one.metadata.creation_timestamp
        return read_revision(one), created.timestamp() if created else 0

    found: dict[tuple[str, str], list[ReplicaSet]] = {}
    for replica_set in sorted(cluster.all(ReplicaSet), key=age, reverse=True):
        if (owner := replica_set.controller) and owner.kind == "Deployment":
            found.setdefault((replica_set.namespace, owner.name), []).append(replica_set)
    return found


def find_top_workload(cluster: Cluster, start: ApiObject) -> PodController | Pod:
    chain = [start, *(cluster.find_owner(owner, start.namespace) for owner in cluster.owner_chain_of(start))]
    return [one for one in chain if isinstance(one, (PodController, Pod))][-1]
