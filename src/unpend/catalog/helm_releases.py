"""How Helm marks the objects of a release, and what it records about the release."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from unpend.model.meta import INSTANCE_LABEL, RELEASE_NAME_ANNOTATION, RELEASE_NAMESPACE_ANNOTATION, ApiObject
from unpend.text.notes import Command

# Older charts put the name of the release in this label.
_RELEASE_LABEL = "release"

# The API versions and kinds that charts often ask for, and that every cluster since Kubernetes 1.23 serves.
ALWAYS_SERVED_KINDS = (
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("batch/v1", "CronJob"),
    ("batch/v1", "Job"),
    ("networking.k8s.io/v1", "Ingress"),
    ("networking.k8s.io/v1", "IngressClass"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("policy/v1", "PodDisruptionBudget"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
)

# For a fragment of the description of a failed revision, what it means.
FAILURE_CLAUSES = {
    "pre-install": "a pre-install hook failed",
    "post-install": "a post-install hook failed",
    "pre-upgrade hooks failed": "a pre-upgrade hook failed",
    "post-upgrade hooks failed": "a post-upgrade hook failed",
    "context deadline exceeded": "it timed out",
    "timed out waiting": "it timed out",
    "context canceled": "it was interrupted",
    "field is immutable": "it changes a field that is immutable",
    "updates to statefulset spec for fields other than": "it changes a field of a StatefulSet that is immutable",
    "conflict with": "another manager owns a field that it sets",
    "failed calling webhook": "an admission webhook did not answer",
    "denied the request": "an admission webhook refused an object",
    "exceeded quota": "a quota is used up",
    "is forbidden": "the API server forbade a change",
    "is invalid": "the API server found an object invalid",
}


class ReleaseRevision(NamedTuple):
    """One row of `helm history`."""

    revision: int
    status: str
    updated: datetime | None
    # It may quote the release's values, and must not be shown.
    description: str


class ReleaseHistory(NamedTuple):
    """What helm tells of a release. It has no revisions if helm was not asked, or knows no such release."""

    # Oldest first.
    revisions: Sequence[ReleaseRevision] = ()
    # The flags with which helm reaches the release.
    flags: Sequence[str] = ()
    # If helm was asked and failed, a clause that can follow "because".
    why_unread: str | None = None
    # Whether it failed for lack of rights. Helm keeps its record in Secrets, which few users may read.
    is_forbidden: bool = False

    def build_command(self, *arguments: str) -> Command:
        return Command(("helm", *arguments, *self.flags))


def find_release_of(subject: ApiObject) -> tuple[str, str] | None:
    """Returns the name and the namespace of the object's release. Hooks get no annotations, so labels count too."""
    annotations, labels = subject.metadata.annotations, subject.metadata.labels
    if name := annotations.get(RELEASE_NAME_ANNOTATION):
        return name, annotations.get(RELEASE_NAMESPACE_ANNOTATION) or subject.namespace
    name = labels.get(INSTANCE_LABEL) or labels.get(_RELEASE_LABEL)
    return (name, subject.namespace) if name and subject.namespace else None
