"""Which Helm release an object belongs to."""

import re
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.delivery.managers import RELEASE_NAME_ANNOTATION
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.meta import ApiObject

RELEASE_NAMESPACE_ANNOTATION = "meta.helm.sh/release-namespace"
_CHART_AND_VERSION = re.compile(r"(.+?)-(v?\d+\.\d+\.\d+.*)")


class HelmRelease(NamedTuple):
    name: str
    namespace: str
    # From a label, by convention. On a subchart's objects they are the subchart's.
    chart: str | None = None
    version: str | None = None

    def __str__(self) -> str:
        return f"Helm release {self.name}"

    def build_connection_flags(self, access: ConnectionFlags) -> list[str]:
        """For the cluster that was read, as the user who read it."""
        flags = [
            ("--kubeconfig", access.kubeconfig),
            ("--kube-context", access.context),
            ("--kube-as-user", access.impersonate),
            *(("--kube-as-group", group) for group in access.impersonate_groups),
            ("-n", self.namespace),
        ]
        return [word for flag, value in flags if value for word in (flag, value)]


def find_helm_release(cluster: Cluster, subject: ApiObject) -> HelmRelease | None:
    """From the annotations of the object, or else of its owners."""
    owners = (cluster.find_owner(owner, subject.namespace) for owner in cluster.owner_chain_of(subject))
    # Topmost first: a ReplicaSet copies its Deployment's annotations, but not its labels.
    return next(filter(None, map(read_release_metadata, reversed([subject, *filter(None, owners)]))), None)


def read_release_metadata(subject: ApiObject) -> HelmRelease | None:
    annotations, labels = subject.metadata.annotations, subject.metadata.labels
    if not annotations.get(RELEASE_NAME_ANNOTATION):
        return None
    release = HelmRelease(
        annotations[RELEASE_NAME_ANNOTATION], annotations.get(RELEASE_NAMESPACE_ANNOTATION) or subject.namespace
    )
    label = labels.get("helm.sh/chart") or labels.get("chart")
    if found := _CHART_AND_VERSION.fullmatch(label or ""):
        # A label cannot hold the + of a version.
        return release._replace(chart=found[1], version=found[2].replace("_", "+"))
    return release._replace(chart=label)
