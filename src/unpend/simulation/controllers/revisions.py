"""The templates that a workload has had.

A Deployment keeps a ReplicaSet for each, and a StatefulSet or a DaemonSet a ControllerRevision. Those are read only
where one of them is stuck, and many dumps lack them.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.model.documents import normalize_document
from unpend.model.kinds import refers_to
from unpend.model.meta import ApiObject, find_condition, get_creation_time
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import (
    REVISION_ANNOTATION,
    REVISION_HASH_LABEL,
    ControllerRevision,
    DaemonSet,
    Deployment,
    PodController,
    ReplicaSet,
    StatefulSet,
)
from unpend.model.patches import value_at
from unpend.model.selectors import parse_int64
from unpend.model.templates import (
    read_template,
)

# What stands for the hash of a template that is only simulated, and for its number, which is higher than any real one.
SIMULATED_HASH = "new"
SIMULATED_REVISION = 2**31


def list_revisions(cluster: Cluster, deployment: Deployment) -> list[ReplicaSet]:
    """The Deployment's ReplicaSets, the newest first."""
    namesakes = cluster.cached(_group_by_owner_name).get((deployment.namespace, deployment.name), [])
    return [revision for revision in namesakes if revision.controller and refers_to(revision.controller, deployment)]


def list_earlier_revisions(cluster: Cluster, replica_set: ReplicaSet) -> list[ReplicaSet]:
    """Those with a lower number, of the same Deployment. The Deployment itself need not have been read."""
    owner = replica_set.controller
    if owner is None:
        return []
    namesakes = cluster.cached(_group_by_owner_name).get((replica_set.namespace, owner.name), [])
    siblings = [revision for revision in namesakes if revision.controller and owner.is_same_as(revision.controller)]
    return [revision for revision in siblings if 0 < read_revision(revision) < read_revision(replica_set)]


def read_revision(workload: ApiObject) -> int:
    """The revision's number, which starts at 1, or 0 if it has none."""
    return parse_int64(workload.metadata.annotations.get(REVISION_ANNOTATION)) or 0


def find_revision_refusal(workload: PodController | Pod) -> str | None:
    """The API server's message, if it has refused the ReplicaSet for a Deployment's present template."""
    condition = find_condition(workload.status.conditions, "Progressing", "False")
    return condition.message if condition and condition.reason == "ReplicaSetCreateError" else None


def read_deployment_template(workload: ReplicaSet | Deployment) -> dict[str, Any]:
    """The template as its Deployment had it, without the label that tells the revisions apart."""
    template: dict[str, Any] = normalize_document(read_template(workload))
    labels = value_at(template, ("metadata", "labels"))
    if isinstance(labels, dict):
        labels.pop("pod-template-hash", None)
    return template


def list_controller_revisions(cluster: Cluster, workload: PodController) -> list[ControllerRevision]:
    """Those of a StatefulSet or a DaemonSet that were read, the newest first."""
    namesakes = cluster.cached_as_read(_group_controller_revisions).get((workload.namespace, workload.name), [])
    return [revision for revision in namesakes if revision.controller and refers_to(revision.controller, workload)]


def read_stored_template(revision: ControllerRevision) -> dict[str, Any]:
    """The template as its workload had it. Empty if the revision holds none."""
    template = value_at(normalize_document(msgspec.json.decode(revision.data)), ("spec", "template"))
    if not isinstance(template, dict):
        return {}
    template.pop("$patch", None)
    return template


def read_hash(name: str) -> str:
    """The hash that ends a ControllerRevision's name. A DaemonSet's pods carry only that, a StatefulSet's the name."""
    return name.rpartition("-")[2]


def read_pod_hash(pod: Pod) -> str:
    """The hash of the revision that a StatefulSet's or a DaemonSet's pod was made from. Empty if it does not say."""
    return read_hash(pod.metadata.labels.get(REVISION_HASH_LABEL, ""))


def find_newest_hash(cluster: Cluster, workload: ApiObject) -> str:
    """The hash of a StatefulSet's or a DaemonSet's present template. Empty if it is not known."""
    if not isinstance(workload, StatefulSet | DaemonSet):
        return ""
    # In a forecast, neither the status nor a ControllerRevision knows of the new template.
    if SIMULATED_HASH in map(read_pod_hash, cluster.pods_of(workload)):
        return SIMULATED_HASH
    names = (revision.name for revision in list_controller_revisions(cluster, workload))
    return read_hash(workload.status.update_revision or next(names, ""))


def drop_outdated_pods(cluster: Cluster, workload: ApiObject, pods: Iterable[Pod]) -> list[Pod]:
    """Leaves out the pods that are known to be from another template than a StatefulSet's or a DaemonSet's present."""
    newest = find_newest_hash(cluster, workload)
    return [pod for pod in pods if not newest or read_pod_hash(pod) in ("", newest)]


def find_hash_of_template(cluster: Cluster, workload: PodController, template: dict[str, Any] | None) -> str | None:
    """The hash of the ControllerRevision that holds this template. Going back to it leaves its pods running."""
    revisions = list_controller_revisions(cluster, workload) if template else []
    wanted = normalize_document(template) if revisions else None
    return next((read_hash(revision.name) for revision in revisions if read_stored_template(revision) == wanted), None)


def has_several_revisions(cluster: Cluster, workload: ApiObject) -> bool:
    """A quick test of whether anything is known of another template than the present one.

    It is false for a change that is only forecast, since there is nothing to go back from yet.
    """
    if isinstance(workload, Deployment):
        revisions = list_revisions(cluster, workload)
        count = len(revisions) + bool(find_revision_refusal(workload))
        return count > 1 and read_revision(revisions[0]) != SIMULATED_REVISION
    return isinstance(workload, StatefulSet | DaemonSet) and cluster.cached(_count_real_hashes, workload) > 1


def _count_real_hashes(cluster: Cluster, workload: PodController) -> int:
    hashes = {read_hash(revision.name) for revision in list_controller_revisions(cluster, workload)}
    hashes.update(map(read_pod_hash, cluster.pods_of(workload)), [find_newest_hash(cluster, workload)])
    return 0 if SIMULATED_HASH in hashes else len(hashes - {""})


def _group_controller_revisions(cluster: Cluster) -> dict[tuple[str, str], list[ControllerRevision]]:
    groups: dict[tuple[str, str], list[ControllerRevision]] = {}
    for revision in sorted(cluster.all(ControllerRevision), key=lambda revision: -revision.revision):
        if owner := revision.controller:
            groups.setdefault((revision.namespace, owner.name), []).append(revision)
    return groups


def _group_by_owner_name(cluster: Cluster) -> dict[tuple[str, str], list[ReplicaSet]]:
    groups: dict[tuple[str, str], list[ReplicaSet]] = {}
    for replica_set in sorted(cluster.all(ReplicaSet), key=_rank_oldest_first, reverse=True):
        if owner := replica_set.controller:
            groups.setdefault((replica_set.namespace, owner.name), []).append(replica_set)
    return groups


def _rank_oldest_first(replica_set: ReplicaSet) -> tuple[int, float]:
    return read_revision(replica_set), get_creation_time(replica_set)
