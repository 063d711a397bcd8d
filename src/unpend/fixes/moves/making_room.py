"""Moves that take other pods out of the way: evicting them, scaling them down, or outranking them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from heapq import nlargest
from itertools import islice

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in, union
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.typos import find_similar_name
from unpend.fixes.moves.move import Impact, LowerBound, Move, StuckPod
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PriorityClass
from unpend.model.objects.workloads import Deployment, HorizontalPodAutoscaler
from unpend.model.patches import FieldPath, PatchOperation, make_set_operation
from unpend.model.requests import compute_request
from unpend.scheduling import blockers
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.preemption import select_victims
from unpend.simulation.admission import disruption_budgets
from unpend.simulation.changes import POD_DELETION_COST_ANNOTATION
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.text.english import format_list

_EVICTION_BASE_COST = 3.5
_EVICTION_COST_PER_POD = 0.5
_SCALE_DOWN_BASE_COST = 4
_SCALE_DOWN_COST_PER_POD = 1
_CORRECT_CLASS_COST = 1
_EXISTING_CLASS_COST = 5
_NEW_CLASS_COST = 6

EVICTION_BOUND = LowerBound("medium", _EVICTION_BASE_COST + _EVICTION_COST_PER_POD, Impact.FREE)
SCALE_DOWN_BOUND = LowerBound("high", _SCALE_DOWN_BASE_COST + _SCALE_DOWN_COST_PER_POD, Impact.WEAKENS_GUARANTEE)
CORRECTED_CLASS_BOUND = LowerBound("medium", _CORRECT_CLASS_COST)
HIGHER_PRIORITY_BOUND = LowerBound("medium", _EXISTING_CLASS_COST, Impact.WEAKENS_GUARANTEE)

_MAX_PODS_TO_MOVE = 3
_MAX_NODES_TO_TRY = 4
# The highest value that a user's PriorityClass may have. Those above it are the system's.
_HIGHEST_USER_PRIORITY = 1_000_000_000
# How far a new PriorityClass is above the pods that it has to outrank.
_NEW_CLASS_HEADROOM = 100
# A ReplicaSet that scales down deletes its pods with the lowest deletion cost first.
_DELETE_FIRST = "-1000"
DO_NOT_EVICT_ANNOTATIONS = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


def is_beyond_making_room(stuck: StuckPod, group: BlockedNodes, blocker: blockers.Blocker) -> bool:
    """Whether a quick look shows that the nodes are too small even when empty, or that too many pods are in the way."""
    if isinstance(blocker, blockers.InsufficientResource):
        too_small = stuck.cluster.allocatable.nodes_short_of(blocker.resource, blocker.needed)
        return not group.nodes & ~too_small
    if isinstance(blocker, (blockers.PodAntiAffinityConflict, blockers.ExistingPodAntiAffinityConflict)):
        conflicts = blocker.conflicting_pods
        return conflicts.counts[conflicts.topology.domain_of[group.closest_node]] > _MAX_PODS_TO_MOVE
    return False


def suggest_evictions(stuck: StuckPod, group: BlockedNodes) -> Iterator[Move]:
    """Evicts a few pods from one node. The simulation tells whether they find another."""
    for node_name, further_victims in _find_victims(stuck, group, _can_evict):
        # This move takes the place of the one that made room for an earlier replica.
        victims = [*_list_moved_pods(stuck, node_name), *further_victims]
        if len(victims) > _MAX_PODS_TO_MOVE:
            continue
        victim_names = format_list(pod.full_name for pod in victims)
        cluster = stuck.target.cluster
        interrupts_work = any(
            pod.claim_names or _belongs_to_job(pod) or _is_only_running_pod(cluster, pod) for pod in victims
        )
        yield Move(
            key=("eviction", node_name),
            title=f"move {victim_names} off {node_name}",
            risk="medium",
            cost=_EVICTION_BASE_COST + len(victims) * _EVICTION_COST_PER_POD,
            impact=Impact.WEAKENS_GUARANTEE if interrupts_work else Impact.FREE,
            side_effects=tuple(_describe_eviction(cluster, victims)),
            changes_after=[Change("evict", reference_to(pod)) for pod in victims],
        )


def _list_moved_pods(stuck: StuckPod, node_name: str) -> list[Pod]:
    """The pods that the simulated moves have evicted from this node."""
    cluster, state = stuck.target.cluster, stuck.state
    if node_name not in cluster.nodes.position:
        return []
    # A pod's replacement has its name.
    moved = {pod.full_name for pod, _ in state.placements} - {pod.full_name for pod in state.preempted}
    pods = cluster.assigned_pods.on_node(cluster.nodes.position[node_name])
    return [pod for pod in pods if pod.full_name in moved and pod not in stuck.target.pods]


def _describe_eviction(cluster: Cluster, victims: list[Pod]) -> Iterator[str]:
    restart = "restarts" if len(victims) == 1 else "restart"
    yield f"{format_list(pod.full_name for pod in victims)} {restart} on another node."
    for pod in victims:
        if any(volume.empty_dir for volume in pod.spec.volumes):
            yield f"{pod.full_name} loses its emptyDir data."
    for pod in victims:
        if _belongs_to_job(pod):
            yield f"{pod.full_name} belongs to a Job, so the work that it has done may be lost."
        elif _is_only_running_pod(cluster, pod):
            yield f"{pod.full_name} is its workload's only running pod, which is down meanwhile."
    yield "Nothing keeps the room free the next time."


def _is_only_running_pod(cluster: Cluster, pod: Pod) -> bool:
    return not any(sibling.is_ready for sibling in cluster.siblings_of(pod) if sibling is not pod)


def _belongs_to_job(pod: Pod) -> bool:
    return pod.controller is not None and pod.controller.kind == "Job"


def _can_evict(stuck: StuckPod, pod: Pod) -> bool:
    if pod.is_terminating or _must_stay_on_node(pod) or pod in stuck.target.pods:
        return False
    node = stuck.cluster.nodes.position[pod.spec.node_name]
    if pod not in stuck.target.cluster.assigned_pods.on_node(node):
        # It is there only in the simulation.
        return False
    return not disruption_budgets.explain_blocked_eviction(stuck.cluster, [pod])


def _must_stay_on_node(pod: Pod) -> bool:
    return (
        any(volume.host_path or volume.ephemeral for volume in pod.spec.volumes)
        or pod.spec.priority >= _HIGHEST_USER_PRIORITY
        or bool(pod.metadata.annotations.items() & DO_NOT_EVICT_ANNOTATIONS.items())
    )


def _find_victims(
    stuck: StuckPod, group: BlockedNodes, can_remove: Callable[[StuckPod, Pod], bool]
) -> Iterator[tuple[str, list[Pod]]]:
    """Yields the name of a node with a few pods without which the stuck pod would fit there, for several nodes."""
    cluster = stuck.cluster
    shortfalls = [
        blocker
        for blocker in group.blockers
        if isinstance(blocker, blockers.InsufficientResource) and blocker.free_resources
    ]
    scarce_resource = shortfalls[0].resource if shortfalls else "cpu"
    too_small = union(cluster.allocatable.nodes_short_of(lack.resource, lack.needed) for lack in shortfalls)
    further_nodes = islice(positions_in(group.nodes & ~too_small), _MAX_NODES_TO_TRY - 1)
    for node in dict.fromkeys([group.closest_node, *further_nodes]):
        if not all(_can_free_enough(cluster, node, shortfall) for shortfall in shortfalls):
            continue
        removable = [pod for pod in cluster.assigned_pods.on_node(node) if can_remove(stuck, pod)]
        removable.sort(key=lambda pod: (-pod.spec.priority, -compute_request(pod, scarce_resource), pod.full_name))
        for victims in _select_victims_on_node(stuck, node, removable):
            if 0 < len(victims) <= _MAX_PODS_TO_MOVE:
                yield cluster.nodes[node].name, victims


def _can_free_enough(cluster: Cluster, node: int, shortfall: blockers.InsufficientResource) -> bool:
    """Whether moving the node's largest pods would do. It is a quick test that spares running the filters."""
    requests = (compute_request(pod, shortfall.resource) for pod in cluster.assigned_pods.on_node(node))
    free = cluster.assigned_pods.free_resources.amount_on(shortfall.resource, node)
    return free + sum(nlargest(_MAX_PODS_TO_MOVE, requests)) >= shortfall.needed


def _select_victims_on_node(stuck: StuckPod, node: int, largest_first: list[Pod]) -> Iterator[list[Pod]]:
    """Takes all these pods off the node and puts back those that can stay, as the scheduler's preemption does."""
    if not largest_first:
        return
    filter_runner = stuck.schedule_result.filter_runner
    free_resources = stuck.cluster.assigned_pods.free_resources.with_pods(leaving={node: largest_first})
    without_pods = FilterScenario(1 << node, free_resources, {node: set(largest_first)})
    if filter_runner.run(without_pods).blocked_nodes:
        return
    # Sparing the large pods first moves the smallest ones. Sparing the small pods first moves the fewest.
    smallest_victims = select_victims(filter_runner, without_pods, node, largest_first)
    yield smallest_victims
    fewest_victims = select_victims(filter_runner, without_pods, node, largest_first[::-1])
    if fewest_victims != smallest_victims:
        yield fewest_victims


def suggest_scale_downs(stuck: StuckPod, group: BlockedNodes) -> Iterator[Move]:
    """Scales down Deployments in the pod's own namespace, and never to no replicas."""
    for node_name, victims in _find_victims(stuck, group, _can_scale_away):
        victim_counts = Counter(filter(None, (_find_neighbouring_deployment(stuck, pod) for pod in victims)))
        new_replicas = {deployment: deployment.spec.replicas - count for deployment, count in victim_counts.items()}
        if any(replicas <= 0 for replicas in new_replicas.values()):
            continue
        if not disruption_budgets.explain_blocked_eviction(stuck.target.cluster, victims):
            yield _build_scale_down_move(stuck.target.cluster, node_name, victims, new_replicas)


def _find_neighbouring_deployment(stuck: StuckPod, pod: Pod) -> Deployment | None:
    """Finds the Deployment of a pod in the stuck pod's namespace, unless something else controls that Deployment."""
    cluster = stuck.target.cluster
    owners = cluster.owner_chain_of(pod)
    if pod.namespace != stuck.pod.namespace or len(owners) != 2:
        return None
    top_owner = cluster.find_owner(owners[-1], pod.namespace)
    return top_owner if isinstance(top_owner, Deployment) else None


def _can_scale_away(stuck: StuckPod, pod: Pod) -> bool:
    from unpend.fixes.moves.workload_autoscalers import has_autoscaled_replicas

    if not _can_evict(stuck, pod):
        return False
    deployment = _find_neighbouring_deployment(stuck, pod)
    if deployment is None or deployment.spec.replicas < 2:
        return False
    if has_autoscaled_replicas(stuck.target.cluster, deployment):
        # It would scale the Deployment up again.
        return False
    # Its controller deletes by cost only among ready pods of one revision.
    replicas = FixTarget(stuck.target.cluster, deployment).pods
    if len(replicas) != deployment.spec.replicas:
        return False
    return all(replica.is_ready and replica.controller == pod.controller for replica in replicas)


def _build_scale_down_move(
    cluster: Cluster, node_name: str, victims: list[Pod], new_replicas: dict[Deployment, int]
) -> Move:
    deletion_cost_path = ("metadata", "annotations", POD_DELETION_COST_ANNOTATION)
    changes = [_make_field_change(pod, deletion_cost_path, _DELETE_FIRST) for pod in victims]
    scalings = []
    for deployment, replicas in new_replicas.items():
        changes.append(_make_field_change(deployment, ("spec", "replicas"), replicas))
        scalings.append(f"Deployment {deployment.name} from {deployment.spec.replicas} to {replicas}")
    victim_names = format_list(pod.full_name for pod in victims)
    ends = "ends" if len(victims) == 1 else "end"
    is_unseen = cluster.why_unread_or_omitted(HorizontalPodAutoscaler, victims[0].namespace)
    caveats = ["If it has an autoscaler, that scales it up again."] if is_unseen else []
    return Move(
        key=("replicas", *new_replicas),
        title=f"scale down {format_list(scalings)}",
        risk="high",
        cost=_SCALE_DOWN_BASE_COST + len(victims) * _SCALE_DOWN_COST_PER_POD,
        impact=Impact.WEAKENS_GUARANTEE,
        side_effects=(f"{victim_names} on {node_name} {ends} for good.", *caveats),
        changes_after=changes,
    )


def _make_field_change(subject: Pod | Deployment, path: FieldPath, value: object) -> Change:
    return Change("patch", reference_to(subject), [make_set_operation(to_document(subject), path, value)])


def suggest_higher_priority(stuck: StuckPod, group: BlockedNodes) -> Iterator[Move]:
    """Gives the pod the lowest class that outranks the pods in the way, or a new class if there is none."""
    cluster = stuck.cluster
    _, victims = next(_find_victims(stuck, group, _can_evict), ("", []))
    if not victims or cluster.why_unread(PriorityClass):
        return
    priority_to_beat = max(pod.spec.priority for pod in victims)
    if stuck.pod.spec.priority > priority_to_beat and stuck.pod.spec.preemption_policy != "Never":
        # It outranks them already, and a higher class would fail in the same way.
        return
    priority_to_beat = max(priority_to_beat, stuck.pod.spec.priority)
    side_effects = ("From now on it evicts pods of lower priority whenever it finds no room.",)

    existing = _find_lowest_preempting_class(cluster, priority_to_beat)
    if existing:
        yield Move(
            key="priority",
            title=f"give it the PriorityClass {existing.name}",
            risk="medium",
            cost=_EXISTING_CLASS_COST,
            impact=Impact.WEAKENS_GUARANTEE,
            side_effects=side_effects,
            build_patch=partial(_set_priority_class, existing.name, existing.value),
        )
        return

    value = priority_to_beat + _NEW_CLASS_HEADROOM
    name = f"priority-{value}"
    if value > _HIGHEST_USER_PRIORITY or cluster.get(PriorityClass, name):
        return
    reference = Reference("scheduling.k8s.io/v1", "PriorityClass", None, name)
    manifest = {"apiVersion": reference.api_version, "kind": reference.kind, "metadata": {"name": name}, "value": value}
    yield Move(
        key="priority",
        title=f"give it a new PriorityClass {name}",
        risk="medium",
        cost=_NEW_CLASS_COST,
        impact=Impact.WEAKENS_GUARANTEE,
        side_effects=side_effects,
        build_patch=partial(_set_priority_class, name, value),
        changes_before=[Change("create", reference, manifest=manifest)],
    )


def _find_lowest_preempting_class(cluster: Cluster, priority_to_beat: int) -> PriorityClass | None:
    candidates = [
        candidate
        for candidate in cluster.all(PriorityClass)
        if priority_to_beat < candidate.value <= _HIGHEST_USER_PRIORITY and candidate.preemption_policy != "Never"
    ]
    return min(candidates, key=lambda candidate: (candidate.value, candidate.name), default=None)


def suggest_corrected_priority_class(target: FixTarget, missing_name: str) -> Iterator[Move]:
    classes = {priority_class.name: priority_class for priority_class in target.cluster.all(PriorityClass)}
    intended_name = find_similar_name(missing_name, classes)
    if intended_name:
        yield Move(
            key="priority",
            title=f"correct the priorityClassName {missing_name} to {intended_name}",
            risk="medium",
            cost=_CORRECT_CLASS_COST,
            impact=Impact.CORRECTION,
            build_patch=partial(_set_priority_class, intended_name, classes[intended_name].value),
        )


def _set_priority_class(name: str, value: int, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    patch = [make_set_operation(document, (*spec_path, "priorityClassName"), name)]
    if document.get("kind") == "Pod":
        # A stored pod carries its old class's values, and the API server refuses ones that differ from the new class's.
        patch.append(make_set_operation(document, (*spec_path, "priority"), value))
        patch.append(make_set_operation(document, (*spec_path, "preemptionPolicy"), "PreemptLowerPriority"))
    return patch
