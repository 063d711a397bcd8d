"""Why a workload's new pods would not be created, and why earlier ones were not."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.model.meta import ApiObject, ObjectRef, find_condition
from unpend.model.objects.events import Event
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import ResourceQuota
from unpend.model.objects.workloads import ReplicaSet

if TYPE_CHECKING:
    from unpend.simulation.admission.pod_security import Violation


class AdmissionError(Exception):
    """A pod would not be created. The text is a clause, such as "there is no PriorityClass high"."""

    # The blocker's code in a report.
    code = "admission"


class QuotaError(AdmissionError):
    """A ResourceQuota refuses the pod."""

    code = "quota"


class QuotaExceededError(QuotaError):
    """The pod would take a quota over its limit for these resources."""

    def __init__(self, quota: ResourceQuota, resources: list[str]) -> None:
        super().__init__(f"quota {quota.name} has no room in {', '.join(resources)}")
        self.quota = quota
        self.resources = resources


class MissingClassError(AdmissionError):
    """The pod names a PriorityClass or a RuntimeClass that was not found."""

    def __init__(self, kind: type[ApiObject], name: str) -> None:
        super().__init__(f"there is no {kind.__name__} {name}")
        self.kind = kind
        self.name = name


class RolloutPausedError(AdmissionError):
    """A paused Deployment creates no pods from a new template."""


class NamespaceSelectorError(AdmissionError):
    """The pod's nodeSelector has this entry, and its namespace's has another value for the key."""

    def __init__(self, text: str, key: str, value: str) -> None:
        super().__init__(text)
        self.key = key
        self.value = value


class PodSecurityError(AdmissionError):
    """The level that the namespace enforces refuses the pod."""

    def __init__(
        self, level: str, objections: str, violations: Sequence["Violation"], *, is_of_present_template: bool
    ) -> None:
        super().__init__(f"the namespace enforces the Pod Security level {level}, which forbids {objections}")
        self.level = level
        self.violations = violations
        # Whether settings alone would do, with nothing taken out of the template.
        self.is_curable = all(violation.cure for violation in violations)
        # False if it is a change of the template that calls for new pods.
        self.is_of_present_template = is_of_present_template


class RecordedRefusal(NamedTuple):
    """The API server's answer to a controller, from an event or a condition."""

    controller: ObjectRef
    text: str
    time: datetime | None

    def precedes(self, pod: Pod) -> bool:
        created = pod.metadata.creation_timestamp
        return bool(self.time and created and self.time < created)

    def list_later_pods(self, cluster: Cluster) -> list[Pod]:
        """The pods that the same controller has created since."""
        kind, namespace, name = self.controller
        return list(filter(self.precedes, cluster.pods_by_controller.get((namespace, kind, name), ())))


def list_refusals(cluster: Cluster, namespace: str, words: str) -> Sequence[RecordedRefusal]:
    """The refusals in a namespace that have these words, the newest first."""
    return cluster.cached_as_read(_group_refusals, words).get(namespace, ())


def _group_refusals(cluster: Cluster, words: str) -> dict[str, list[RecordedRefusal]]:
    refusals = []
    for event in cluster.inventory.all(Event):
        if event.reason == "FailedCreate" and words in event.text:
            subject = event.subject
            controller = ObjectRef(subject.kind, subject.namespace or event.namespace, subject.name)
            refusals.append(RecordedRefusal(controller, event.text, event.last_seen))
    for replica_set in cluster.inventory.all(ReplicaSet):
        condition = find_condition(replica_set.status.conditions, "ReplicaFailure", "True")
        if condition and words in condition.message:
            refusals.append(RecordedRefusal(replica_set.ref, condition.message, condition.last_transition_time))
    by_namespace: dict[str, list[RecordedRefusal]] = {}
    for refusal in sorted(refusals, key=lambda refusal: -refusal.time.timestamp() if refusal.time else 0):
        by_namespace.setdefault(refusal.controller.namespace, []).append(refusal)
    return by_namespace
