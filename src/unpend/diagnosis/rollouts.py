"""Recognizes a rollout whose old pods hold the place that its new pod needs."""

from unpend.model.cluster import Cluster
from unpend.model.meta import find_condition
from unpend.model.node_sets import set_of
from unpend.model.pods import Pod
from unpend.model.selectors import integer
from unpend.model.workloads import REVISION, ReplicaSet
from unpend.scheduling.engine import Judgement
from unpend.scheduling.scenarios import Scenario


def blocking_rollout(judgement: Judgement) -> str | None:
    """The Deployment's name, if the pod would fit where one of its older pods runs and none is about to leave."""
    cluster, pod = judgement.cluster, judgement.pod
    owners = cluster.owners(pod)
    if [owner.kind for owner in owners[:2]] != ["ReplicaSet", "Deployment"]:
        return None
    revisions = cluster.derived(_revisions).get((pod.namespace, owners[1].name), {})
    older = {name for name, number in revisions.items() if number < revisions.get(owners[0].name, 0)}
    if not older:
        return None
    leaving: dict[int, list[Pod]] = {}
    for other in cluster.residents.matching(pod.namespace, ()):
        name = other.controller.name if other.controller else None
        ready = find_condition(other.status.conditions, "Ready", "True")
        if (name in older and other.terminating) or (name == owners[0].name and not ready):
            return None
        if name in older:
            leaving.setdefault(cluster.nodes.position[other.spec.node_name], []).append(other)
    scenario = Scenario(set_of(leaving), cluster.residents.room.after(leaving=leaving), leaving)
    return owners[1].name if scenario.nodes & ~judgement.filtering.run(scenario).blocked else None


def _revisions(cluster: Cluster) -> dict[tuple[str, str], dict[str, int]]:
    """The revision of each ReplicaSet, by namespace and Deployment."""
    found: dict[tuple[str, str], dict[str, int]] = {}
    for replica_set in cluster.all(ReplicaSet):
        number = integer(replica_set.metadata.annotations.get(REVISION))
        if number is not None and (owner := replica_set.controller):
            found.setdefault((replica_set.namespace, owner.name), {})[replica_set.name] = number
    return found
