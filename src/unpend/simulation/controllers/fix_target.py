"""The thing that a fix or an update is for: the topmost object that the user owns, with its pods."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from unpend.catalog.admission.plugins import ENFORCE_LABEL, POD_SECURITY_REFUSAL
from unpend.cluster.cluster import Cluster
from unpend.model.documents import to_document
from unpend.model.kinds import kind_of_owner
from unpend.model.meta import ApiObject, OwnerReference
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.objects.workloads import CronJob, Deployment, Job, PodController, ReplicaSet
from unpend.model.patches import FieldPath, value_at
from unpend.model.templates import read_template
from unpend.simulation import binding
from unpend.simulation.admission.errors import AdmissionError, PodSecurityError, list_refusals
from unpend.simulation.admission.pods import admit_pod, find_namespace_selector
from unpend.simulation.controllers import pod_templates
from unpend.simulation.controllers.revisions import SIMULATED_HASH, drop_outdated_pods, list_revisions
from unpend.simulation.state import RolloutState

if TYPE_CHECKING:
    from unpend.simulation.admission.pod_security_evidence import PodSecurityEvidence

RawObject = dict[str, Any]


class FixTarget:
    """A workload or a bare pod, as it is before any change. All about it is worked out on demand."""

    def __init__(self, cluster: Cluster, subject: PodController | Pod) -> None:
        self.cluster = cluster
        self.subject = subject
        # The most that its pods should ask for, where the same setting shapes pods for other nodes too.
        self.max_requests: dict[str, int] = {}
        self.template_path: FieldPath = () if isinstance(subject, Pod) else ("spec", "template")

    @cached_property
    def document(self) -> RawObject:
        return to_document(self.subject)

    @cached_property
    def template(self) -> RawObject:
        """A bare pod is its own template."""
        return self.document if isinstance(self.subject, Pod) else read_template(self.subject)

    @cached_property
    def replica_sets(self) -> list[ReplicaSet]:
        """A Deployment's ReplicaSets, the newest first."""
        return list_revisions(self.cluster, self.subject) if isinstance(self.subject, Deployment) else []

    @cached_property
    def pods(self) -> list[Pod]:
        if isinstance(self.subject, Pod):
            return [self.subject]
        if self.replica_sets:
            return [pod for replica_set in self.replica_sets for pod in self.pods_owned_by(replica_set)]
        return self.pods_owned_by(self.subject)

    def pods_owned_by(self, controller: ApiObject) -> list[Pod]:
        """Those that have neither finished nor are terminating, in order of name."""
        pods = (pod for pod in self.cluster.pods_of(controller) if pod.is_active)
        return sorted(pods, key=lambda pod: pod.name)

    @cached_property
    def unscheduled_pods(self) -> list[Pod]:
        return [pod for pod in self.pods if not pod.spec.node_name]

    @cached_property
    def missing_owner(self) -> OwnerReference | None:
        """The controller that holds the template, if it is of a kind that unpend reads and was not found."""
        owner = self.subject.controller
        if owner is None or not kind_of_owner(owner) or owner.kind in ("Node", "CronJob"):
            return None
        return None if self.cluster.find_owner(owner, self.subject.namespace) else owner

    @cached_property
    def cron_job(self) -> CronJob | None:
        """The CronJob that made this Job."""
        if not isinstance(self.subject, Job) or not self.subject.controller:
            return None
        owner = self.cluster.find_owner(self.subject.controller, self.subject.namespace)
        return owner if isinstance(owner, CronJob) else None

    @cached_property
    def observed_pod(self) -> Pod | None:
        """A pod that the present template really gave, and if possible one that waits for a node."""
        if self.replica_sets:
            pods = self.pods_owned_by(self.replica_sets[0])
        else:
            pods = drop_outdated_pods(self.cluster, self.subject, self.pods)
        return min(pods, key=lambda pod: bool(pod.spec.node_name), default=None)

    def build_pod(self, cluster: Cluster, template: RawObject, observed: Pod | None = None) -> Pod:
        """What a changed template would give, with all that was added to the present pods. May raise AdmissionError."""
        observed = observed or self.observed_pod
        pod = pod_templates.build_pod_from_template(cluster, template, self.subject.namespace, SIMULATED_HASH, observed)
        if observed is None:
            return pod
        pod = pod_templates.with_observed_mutations(pod, self._unmutated_pod or observed, observed)
        if selector := find_namespace_selector(cluster, pod.namespace):
            # The observed pod may be older than the namespace's annotation.
            return replace(pod, spec=replace(pod.spec, node_selector=pod.spec.node_selector | selector))
        return pod

    def build_replacement(self, cluster: Cluster, pod: Pod) -> Pod:
        """Another pod like one of the present template. May raise AdmissionError."""
        if find_namespace_selector(cluster, pod.namespace):
            return self.build_pod(cluster, self.template, pod)
        return binding.build_replacement_pod(pod)

    def check_new_pods(self, state: RolloutState, updated: ApiObject) -> None:
        """Raises PodSecurityError if the state calls for new pods of the `updated` subject, and they would be refused.

        Pods that exist are never judged again, so a change that needs no new pod passes.
        """
        is_new_pod = isinstance(updated, Pod) and not self.cluster.get(Pod, updated.name, updated.namespace)
        if (state.not_created or state.replacements or is_new_pod) and self._may_enforce_level(state.cluster):
            self.check_pod_security(state.cluster, value_at(to_document(updated), self.template_path) or {})

    def check_pod_security(self, cluster: Cluster, template: RawObject) -> None:
        """Raises PodSecurityError if the namespace's level would refuse a pod of this template."""
        if self._may_enforce_level(cluster):
            self._pod_security_evidence.check(cluster, template)

    def _may_enforce_level(self, cluster: Cluster) -> bool:
        namespace = self.subject.namespace
        if level := cluster.namespace_labels(namespace).get(ENFORCE_LABEL):
            return level != "privileged"
        return bool(list_refusals(cluster, namespace, POD_SECURITY_REFUSAL))

    @cached_property
    def _pod_security_evidence(self) -> "PodSecurityEvidence":
        from unpend.simulation.admission.pod_security_evidence import PodSecurityEvidence

        controller = self.replica_sets[0] if self.replica_sets else self.subject
        return PodSecurityEvidence(self.cluster, controller, self.template, self.observed_pod)

    @cached_property
    def _unmutated_pod(self) -> Pod | None:
        """What the present template gives without webhooks, or None if it is refused."""
        namespace = self.subject.namespace
        try:
            return pod_templates.build_pod_from_template(
                self.cluster, self.template, namespace, "old", self.observed_pod
            )
        except AdmissionError:
            return None

    def build_recreated_pod(self, cluster: Cluster, pod: Pod) -> Pod:
        """A bare pod, stored anew. It keeps its name and its claims."""
        admitted = admit_pod(cluster, pod, like=self.observed_pod)
        status = PodStatus(resource_claim_statuses=pod.status.resource_claim_statuses)
        return Pod(admitted.metadata, spec=admitted.spec, status=status)


def check_replacements(cluster: Cluster, pods: Iterable[Pod]) -> None:
    """Raises PodSecurityError if the controller of one of these pods could not create it again."""
    for pod in {pod.controller: pod for pod in pods}.values():
        target = cluster.cached(FixTarget, find_top_workload(cluster, pod))
        target.check_new_pods(RolloutState(cluster, not_created=(pod,)), target.subject)


def check_displaced_pods(cluster: Cluster, pods: Iterable[Pod]) -> None:
    """The same for the pods of other workloads, which no change of the target's template can help."""
    for pod in pods:
        try:
            check_replacements(cluster, [pod])
        except PodSecurityError as error:
            raise AdmissionError(f"{pod.full_name} could not be created again, because {error}") from None


def find_top_workload(cluster: Cluster, start: ApiObject) -> PodController | Pod:
    """The highest of the object and its owners that was read and has a pod template."""
    owners = [cluster.find_owner(owner, start.namespace) for owner in cluster.owner_chain_of(start)]
    return [workload for workload in (start, *owners) if isinstance(workload, (PodController, Pod))][-1]
