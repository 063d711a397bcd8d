"""The workloads that a disruption of nodes involves: those that lose pods, and those that compete with them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment, Job, PodController, ReplicaSet, StatefulSet
from unpend.simulation.admission import limit_ranges, quotas
from unpend.simulation.controllers import deployments
from unpend.simulation.controllers.fix_target import FixTarget, check_replacements, find_top_workload
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.simulation.controllers.start_states import build_start_state
from unpend.simulation.controllers.stateful_sets import creates_pods_in_order
from unpend.simulation.controllers.workload_update import MAX_SIMULATED_REPLICAS, WorkloadUpdate
from unpend.simulation.replica_group import ReplicaGroup, StartStateBuilder
from unpend.simulation.state import RolloutState


def group_by_workload(cluster: Cluster, pods: Iterable[Pod]) -> dict[tuple[str, str, str], list[Pod]]:
    """By the namespace, kind and name under which the user knows the workload, and in that order."""
    groups: dict[tuple[str, str, str], list[Pod]] = {}
    for pod in pods:
        owner = cluster.top_owner_of(pod) or pod.as_owner
        groups.setdefault((pod.namespace, owner.kind, owner.name), []).append(pod)
    return dict(sorted(groups.items()))


def build_replacement_groups(cluster: Cluster, replacements: Mapping[Pod, Pod]) -> Iterator[ReplicaGroup]:
    """Gives a group for each workload that loses pods. It is taken to want as many pods as have a node now."""
    for (namespace, kind, name), pods in group_by_workload(cluster, replacements).items():
        workload = find_top_workload(cluster, pods[0])
        target = FixTarget(cluster, workload)
        evictions = tuple((pod, replacements[pod]) for pod in _sort_by_ordinal(pods))
        wanted = _count_staying_pods(target, pods) + len(pods)
        is_stuck_on_volume = deployments.is_rollout_stuck_on_volume(target)
        if is_stuck_on_volume and isinstance(workload, Deployment):
            # A surge pod that waits for the volume has a node, but it can only run in place of an old pod.
            wanted = min(wanted, workload.spec.replicas)
        yield ReplicaGroup(
            kind=kind,
            namespace=namespace,
            name=name,
            wanted=wanted,
            build_start_state=partial(_build_replacing_state, evictions),
            build_rollout_state=_find_rollout_builder(target, dict(evictions)),
            always_resumes_rollout=is_stuck_on_volume,
            ordered=creates_pods_in_order(workload),
            evictions=evictions,
        )


def build_waiting_groups(cluster: Cluster, waiting_pods: Iterable[Pod]) -> Iterator[ReplicaGroup]:
    """Gives a group for each workload whose pods wait now. It wants those, and the ones that have a node."""
    for (namespace, kind, name), pods in group_by_workload(cluster, waiting_pods).items():
        workload = find_top_workload(cluster, pods[0])
        yield ReplicaGroup(
            kind=kind,
            namespace=namespace,
            name=name,
            wanted=_count_staying_pods(FixTarget(cluster, workload), pods) + len(pods),
            build_start_state=partial(RolloutState, pending=tuple(_sort_by_ordinal(pods))),
            ordered=creates_pods_in_order(workload),
            already_waiting=True,
        )


def build_quota_competitors(cluster: Cluster, groups: Collection[ReplicaGroup]) -> Iterator[ReplicaGroup]:
    """A controller that a quota holds back may take the share that one of the groups' evicted pods gives up."""
    namespaces = {group.namespace for group in groups if quotas.list_quotas(cluster, group.namespace)}
    if not namespaces:
        return
    simulated_rollouts = {
        find_top_workload(cluster, group.evictions[0][0]) for group in groups if group.build_rollout_state
    }
    for controller in (*cluster.all(ReplicaSet), *cluster.all(Job), *cluster.all(StatefulSet)):
        if controller.namespace not in namespaces:
            continue
        missing_count = min(count_missing_pods(cluster, controller), MAX_SIMULATED_REPLICAS)
        if not missing_count:
            continue
        workload = find_top_workload(cluster, controller)
        # In a run that simulates a whole rollout, that takes care of the pods which its ReplicaSets lack.
        build_rollout_state: StartStateBuilder | None = RolloutState
        if workload not in simulated_rollouts:
            build_rollout_state = _find_rollout_builder(FixTarget(cluster, workload), {})
        if build_rollout_state:
            simulated_rollouts.add(workload)
        yield ReplicaGroup(
            kind=controller.kind,
            namespace=controller.namespace,
            name=controller.name,
            wanted=0,
            build_start_state=partial(_build_creating_state, FixTarget(cluster, controller), missing_count),
            build_rollout_state=build_rollout_state,
            ordered=creates_pods_in_order(controller),
            already_waiting=True,
        )


def _sort_by_ordinal(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: (len(pod.name), pod.name))


def _count_staying_pods(target: FixTarget, moving_pods: Sequence[Pod]) -> int:
    """The workload's other pods that have a node. Its controllers need not have been read."""
    first_by_controller = {pod.controller: pod for pod in moving_pods}
    siblings = {sibling for pod in first_by_controller.values() for sibling in target.cluster.siblings_of(pod)}
    if isinstance(target.subject, Deployment):
        siblings.update(target.pods)
    others = siblings.difference(moving_pods)
    return sum(bool(pod.spec.node_name) and pod.is_active for pod in others)


def _build_replacing_state(evictions: Sequence[tuple[Pod, Pod]], cluster: Cluster) -> RolloutState:
    """A quota, a LimitRange or a Pod Security level that is younger than the evicted pods may refuse new ones."""
    check_replacements(cluster, (evicted for evicted, _ in evictions))
    replacements = tuple(replacement for _, replacement in evictions)
    for replacement in replacements:
        limit_ranges.check_limit_ranges(cluster, replacement)
    return RolloutState(cluster, not_created=replacements, deleted=tuple(evicted for evicted, _ in evictions))


def _build_creating_state(target: FixTarget, count: int, cluster: Cluster) -> RolloutState:
    target.check_pod_security(cluster, target.template)
    pod = target.build_pod(cluster, target.template)
    pod = replace(pod, metadata=replace(pod.metadata, name=f"{target.subject.name}-new"))
    return RolloutState(cluster, pending=tuple(target.unscheduled_pods[:1]), not_created=(pod,) * count)


def _find_rollout_builder(target: FixTarget, replacements: Mapping[Pod, Pod]) -> StartStateBuilder | None:
    """Returns None unless the workload is a Deployment whose stuck rollout the evictions may set moving."""
    deployment = target.subject
    if not isinstance(deployment, PodController):
        return None
    if not deployments.is_rollout_stuck_on_placing(target) and not deployments.is_rollout_stuck_on_volume(target):
        return None
    update = WorkloadUpdate(target, deployment)
    return lambda cluster: deployments.with_pods_evicted(build_start_state(update, cluster), replacements)
