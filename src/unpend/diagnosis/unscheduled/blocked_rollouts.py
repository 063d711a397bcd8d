"""Recognizes a rollout whose old pods hold the place that its new pod needs."""

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import to_node_set
from unpend.model.meta import find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import REVISION_ANNOTATION, ReplicaSet
from unpend.model.selectors import parse_int64
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.schedule_result import ScheduleResult


def find_self_blocking_rollout(judgement: ScheduleResult) -> str | None:
    """The Deployment's name, if the pod would fit where one of its older pods runs and none is about to leave."""
    cluster, pod = judgement.cluster, judgement.pod
    owners = cluster.owner_chain_of(pod)
    if [owner.kind for owner in owners[:2]] != ["ReplicaSet", "Deployment"]:
        return None
    revisions = cluster.cached(_revisions).get((pod.namespace, owners[1].name), {})
    older = {name for name, number in revisions.items() if number < revisions.get(owners[0].name, 0)}
    if not older:
        return None
    leaving: dict[int, list[Pod]] = {}
    for other in cluster.assigned_pods.find_matching(pod.namespace, ()):
        name = other.controller.name if other.controller else None
        ready = find_condition(other.status.conditions, "Ready", "True")
        if (name in older and other.is_terminating) or (name == owners[0].name and not ready):
            return None
        if name in older:
            leaving.setdefault(cluster.nodes.position[other.spec.node_name], []).append(other)
    scenario = FilterScenario(
        to_node_set(leaving), cluster.assigned_pods.free_resources.with_pods(leaving=leaving), leaving
    )
    return owners[1].name if scenario.nodes & ~judgement.filter_runner.run(scenario).blocked_nodes else None


def _revisions(cluster: Cluster) -> dict[tuple[str, str], dict[str, int]]:
    """The revision of each ReplicaSet, by namespace and Deployment."""
    found: dict[tuple[str, str], dict[str, int]] = {}
    for replica_set in cluster.all(ReplicaSet):
        number = parse_int64(replica_set.metadata.annotations.get(REVISION_ANNOTATION))
        if number is not None and (owner := replica_set.controller):
            found.setdefault((replica_set.namespace, owner.name), {})[replica_set.name] = number
    return found
