"""Moves that take other pods out of the way: evicting them, scaling them down, or outranking them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from heapq import nlargest
from itertools import islice

from unpend.cluster.node_sets import positions_in, union
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.typos import find_similar_name
from unpend.fixes.moves.move import Move, StuckPod
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PriorityClass
from unpend.model.objects.workloads import Deployment
from unpend.model.patches import FieldPath, PatchOperation, make_set_operation
from unpend.model.requests import compute_request
from unpend.scheduling import blockers as b
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.preemption import select_victims
from unpend.simulation.admission import disruption_budgets
from unpend.simulation.changes import POD_DELETION_COST_ANNOTATION
from unpend.simulation.fix_target import FixTarget, RawObject
from unpend.text.english import format_list

MAX_PODS_TO_MOVE = 3
_MOST_NODES = 4
_SYSTEM_PRIORITY = 1_000_000_000
DO_NOT_EVICT_ANNOTATIONS = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


def suggest_evictions(impasse: StuckPod, group: BlockedNodes) -> Iterator[Move]:
    for node, pods in _clearances(impasse, group, partial(_may_move, impasse)):
        names = format_list(pod.full_name for pod in pods)
        effects = [f"{names} {'restarts' if len(pods) == 1 else 'restart'} on another node."]
        effects += [
            f"{pod.full_name} loses its emptyDir data." for pod in pods if any(v.empty_dir for v in pod.spec.volumes)
        ]
        effects += [
            f"{pod.full_name} is its workload's only running pod, which is down meanwhile."
            for pod in pods
            if _is_alone(impasse, pod)
        ]
        effects += ["Nothing keeps the room free the next time."]
        changes = [Change("evict", reference_to(pod)) for pod in pods]
        yield Move(
            ("evict", node),
            f"move {names} off {node}",
            "medium",
            3.5 + len(pods) / 2,
            tuple(effects),
            changes_after=changes,
        )


def _is_alone(impasse: StuckPod, pod: Pod) -> bool:
    siblings = impasse.target.cluster.siblings_of(pod)
    return not any(other.is_ready for other in siblings if other is not pod)


def _may_move(impasse: StuckPod, pod: Pod) -> bool:
    tied = (
        any(volume.host_path or volume.ephemeral for volume in pod.spec.volumes)
        or pod.spec.priority >= _SYSTEM_PRIORITY
        or bool(pod.metadata.annotations.items() & DO_NOT_EVICT_ANNOTATIONS.items())
    )
    real = impasse.target.cluster.assigned_pods.on_node(impasse.cluster.nodes.position[pod.spec.node_name])
    ours = pod in impasse.target.pods or pod not in real
    return not (
        tied or ours or pod.is_terminating or disruption_budgets.explain_blocked_eviction(impasse.cluster, [pod])
    )


def _clearances(
    impasse: StuckPod, group: BlockedNodes, may_go: Callable[[Pod], bool]
) -> Iterator[tuple[str, list[Pod]]]:
    """For a few of the group's nodes, the fewest pods without which the pod would fit there."""
    cluster, filtering = impasse.cluster, impasse.schedule_result.filter_runner
    shortfalls = [one for one in group.blockers if isinstance(one, b.InsufficientResource) and one.free_resources]
    resource = shortfalls[0].resource if shortfalls else "cpu"
    large = group.nodes & ~union(cluster.allocatable.nodes_short_of(one.resource, one.needed) for one in shortfalls)
    for node in dict.fromkeys([group.closest_node, *islice(positions_in(large), _MOST_NODES - 1)]):
        present, room = cluster.assigned_pods.on_node(node), cluster.assigned_pods.free_resources
        freeable = (
            sum(nlargest(MAX_PODS_TO_MOVE, (compute_request(pod, one.resource) for pod in present)))
            for one in shortfalls
        )
        if any(
            room.amount_on(one.resource, node) + most < one.needed
            for one, most in zip(shortfalls, freeable, strict=True)
        ):
            continue
        movable = sorted(
            filter(may_go, present),
            key=lambda pod: (-pod.spec.priority, -compute_request(pod, resource), pod.full_name),
        )
        scenario = FilterScenario(1 << node, room.with_pods(leaving={node: movable}), {node: set(movable)})
        if not movable or filtering.run(scenario).blocked_nodes:
            continue
        # Sparing the large ones first moves the least; sparing the small ones first moves the fewest.
        found = [select_victims(filtering, scenario, node, order) for order in (movable, movable[::-1])]
        for pods in found[: 1 if found[0] == found[1] else 2]:
            if 0 < len(pods) <= MAX_PODS_TO_MOVE:
                yield cluster.nodes[node].name, pods


def suggest_scale_downs(impasse: StuckPod, group: BlockedNodes) -> Iterator[Move]:
    """Only of Deployments in the pod's own namespace, and never to no replicas."""
    cluster = impasse.target.cluster

    def deployment_of(pod: Pod) -> Deployment | None:
        owners = cluster.owner_chain_of(pod)
        top = cluster.find_owner(owners[1], pod.namespace) if len(owners) == 2 else None
        return top if isinstance(top, Deployment) and pod.namespace == impasse.pod.namespace else None

    def may_go(pod: Pod) -> bool:
        deployment = deployment_of(pod) if _may_move(impasse, pod) else None
        if deployment is None or deployment.spec.replicas < 2:
            return False
        # Its controller deletes by cost only among ready pods of one revision.
        pods = FixTarget(cluster, deployment).pods
        return len(pods) == deployment.spec.replicas and all(
            one.is_ready and one.controller == pod.controller for one in pods
        )

    for node, pods in _clearances(impasse, group, may_go):
        fewer = Counter(filter(None, map(deployment_of, pods)))
        if any(
            number >= one.spec.replicas for one, number in fewer.items()
        ) or disruption_budgets.explain_blocked_eviction(cluster, pods):
            continue
        marks = [_patch(pod, ("metadata", "annotations", POD_DELETION_COST_ANNOTATION), "-1000") for pod in pods]
        scalings = [_patch(one, ("spec", "replicas"), one.spec.replicas - number) for one, number in fewer.items()]
        what = format_list(
            f"Deployment {one.name} from {one.spec.replicas} to {one.spec.replicas - n}" for one, n in fewer.items()
        )
        effects = (
            f"{format_list(pod.full_name for pod in pods)} on {node} ends for good. An autoscaler may scale it up again.",
        )
        yield Move(
            ("scale", tuple(fewer)),
            f"scale down {what}",
            "high",
            4 + len(pods),
            effects,
            changes_after=marks + scalings,
        )


def _patch(subject: Pod | Deployment, path: FieldPath, value: object) -> Change:
    return Change("patch", reference_to(subject), [make_set_operation(to_document(subject), path, value)])


def suggest_higher_priority(impasse: StuckPod, group: BlockedNodes) -> Iterator[Move]:
    """The lowest class that outranks the pods in the way, made anew if there is none."""
    cluster, pod = impasse.cluster, impasse.pod
    in_the_way = next(_clearances(impasse, group, partial(_may_move, impasse)), None)
    if in_the_way is None or cluster.why_unread(PriorityClass):
        return
    needed = max(pod.spec.priority, *(victim.spec.priority for victim in in_the_way[1])) + 1
    suitable = [
        one
        for one in cluster.all(PriorityClass)
        if needed <= one.value <= _SYSTEM_PRIORITY and one.preemption_policy != "Never"
    ]
    effects = ("From now on it evicts pods of lower priority whenever it finds no room.",)
    if found := min(suitable, key=lambda one: (one.value, one.name), default=None):
        edit = partial(_set_priority, found.name, found.value)
        yield Move("priority", f"give it the PriorityClass {found.name}", "medium", 5, effects, edit)
        return
    name, value = f"priority-{needed + 99}", needed + 99
    if value <= _SYSTEM_PRIORITY and not cluster.get(PriorityClass, name):
        named = Reference("scheduling.k8s.io/v1", "PriorityClass", None, name)
        manifest = {"apiVersion": named.api_version, "kind": named.kind, "metadata": {"name": name}, "value": value}
        create = [Change("create", named, manifest=manifest)]
        yield Move(
            "priority",
            f"give it a new PriorityClass {name}",
            "medium",
            6,
            effects,
            partial(_set_priority, name, value),
            create,
        )


def suggest_priority_class_correction(unit: FixTarget, name: str) -> Iterator[Move]:
    meant = find_similar_name(name, (one.name for one in unit.cluster.all(PriorityClass)))
    if meant and (found := unit.cluster.get(PriorityClass, meant)):
        edit = partial(_set_priority, meant, found.value)
        yield Move("priority", f"correct the priorityClassName {name} to {meant}", "medium", 1, build_patch=edit)


def _set_priority(name: str, value: int, document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    patch = [make_set_operation(document, (*spec, "priorityClassName"), name)]
    if document.get("kind") == "Pod":
        # A stored pod carries its old class's values, and the API server refuses ones that differ from the new class's.
        patch.append(make_set_operation(document, (*spec, "priority"), value))
        patch.append(make_set_operation(document, (*spec, "preemptionPolicy"), "PreemptLowerPriority"))
    return patch
