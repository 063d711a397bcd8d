"""Moves that take other pods out of the way: evicting them, scaling them down, or outranking them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from heapq import nlargest
from itertools import islice

from unpend.admission import disruptions
from unpend.diagnosis.grouping import Group
from unpend.diagnosis.hints import misspelt
from unpend.diagnosis.words import listing
from unpend.fixes.moves.move import Impasse, Move
from unpend.fixes.trials import DELETION_COST
from unpend.fixes.units import Document, Unit
from unpend.model.changes import Change, Reference, reference
from unpend.model.documents import document_of
from unpend.model.node_sets import members, union
from unpend.model.patches import Operation, Path, setting
from unpend.model.pods import Pod
from unpend.model.policies import PriorityClass
from unpend.model.requests import request
from unpend.model.workloads import Deployment
from unpend.scheduling import blockers as b
from unpend.scheduling.preemption import fewest_leaving
from unpend.scheduling.scenarios import Scenario

MOST_PODS = 3
_MOST_NODES = 4
_SYSTEM_PRIORITY = 1_000_000_000
DO_NOT_MOVE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}


def evictions(impasse: Impasse, group: Group) -> Iterator[Move]:
    for node, pods in _clearances(impasse, group, partial(_may_move, impasse)):
        names = listing(pod.full_name for pod in pods)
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
        changes = [Change("evict", reference(pod)) for pod in pods]
        yield Move(
            ("evict", node), f"move {names} off {node}", "medium", 3.5 + len(pods) / 2, tuple(effects), after=changes
        )


def _is_alone(impasse: Impasse, pod: Pod) -> bool:
    owner = pod.controller
    siblings = impasse.unit.cluster.pods_of(pod.namespace, owner.kind, owner.name) if owner else ()
    return not any(other.ready for other in siblings if other is not pod)


def _may_move(impasse: Impasse, pod: Pod) -> bool:
    tied = (
        any(volume.host_path or volume.ephemeral for volume in pod.spec.volumes)
        or pod.spec.priority >= _SYSTEM_PRIORITY
        or bool(pod.metadata.annotations.items() & DO_NOT_MOVE.items())
    )
    real = impasse.unit.cluster.residents.on(impasse.cluster.nodes.position[pod.spec.node_name])
    ours = pod in impasse.unit.pods or pod not in real
    return not (tied or ours or pod.terminating or disruptions.obstacle(impasse.cluster, [pod]))


def _clearances(impasse: Impasse, group: Group, may_go: Callable[[Pod], bool]) -> Iterator[tuple[str, list[Pod]]]:
    """For a few of the group's nodes, the fewest pods without which the pod would fit there."""
    cluster, filtering = impasse.cluster, impasse.judgement.filtering
    shortfalls = [one for one in group.blockers if isinstance(one, b.Insufficient) and one.room]
    resource = shortfalls[0].resource if shortfalls else "cpu"
    large = group.nodes & ~union(cluster.allocatable.short_of(one.resource, one.needed) for one in shortfalls)
    for node in dict.fromkeys([group.nearest, *islice(members(large), _MOST_NODES - 1)]):
        present, room = cluster.residents.on(node), cluster.residents.room
        freeable = (sum(nlargest(MOST_PODS, (request(pod, one.resource) for pod in present))) for one in shortfalls)
        if any(
            room.free(one.resource, node) + most < one.needed for one, most in zip(shortfalls, freeable, strict=True)
        ):
            continue
        movable = sorted(
            filter(may_go, present), key=lambda pod: (-pod.spec.priority, -request(pod, resource), pod.full_name)
        )
        scenario = Scenario(1 << node, room.after(leaving={node: movable}), {node: set(movable)})
        if not movable or filtering.run(scenario).blocked:
            continue
        # Sparing the large ones first moves the least; sparing the small ones first moves the fewest.
        found = [fewest_leaving(filtering, scenario, node, order) for order in (movable, movable[::-1])]
        for pods in found[: 1 if found[0] == found[1] else 2]:
            if 0 < len(pods) <= MOST_PODS:
                yield cluster.nodes[node].name, pods


def scale_downs(impasse: Impasse, group: Group) -> Iterator[Move]:
    """Only of Deployments in the pod's own namespace, and never to no replicas."""
    cluster = impasse.unit.cluster

    def deployment_of(pod: Pod) -> Deployment | None:
        owners = cluster.owners(pod)
        found = cluster.get(Deployment, owners[1].name, pod.namespace) if len(owners) == 2 else None
        return found if found and owners[1].kind == "Deployment" and pod.namespace == impasse.pod.namespace else None

    def may_go(pod: Pod) -> bool:
        deployment = deployment_of(pod) if _may_move(impasse, pod) else None
        if deployment is None or deployment.spec.replicas < 2:
            return False
        # Its controller deletes by cost only among ready pods of one revision.
        pods = Unit(cluster, deployment).pods
        return len(pods) == deployment.spec.replicas and all(
            one.ready and one.controller == pod.controller for one in pods
        )

    for node, pods in _clearances(impasse, group, may_go):
        fewer = Counter(filter(None, map(deployment_of, pods)))
        if any(number >= one.spec.replicas for one, number in fewer.items()) or disruptions.obstacle(cluster, pods):
            continue
        marks = [_patch(pod, ("metadata", "annotations", DELETION_COST), "-1000") for pod in pods]
        scalings = [_patch(one, ("spec", "replicas"), one.spec.replicas - number) for one, number in fewer.items()]
        what = listing(
            f"Deployment {one.name} from {one.spec.replicas} to {one.spec.replicas - n}" for one, n in fewer.items()
        )
        effects = (
            f"{listing(pod.full_name for pod in pods)} on {node} ends for good. An autoscaler may scale it up again.",
        )
        yield Move(
            ("scale", tuple(fewer)), f"scale down {what}", "high", 4 + len(pods), effects, after=marks + scalings
        )


def _patch(subject: Pod | Deployment, path: Path, value: object) -> Change:
    return Change("patch", reference(subject), [setting(document_of(subject), path, value)])


def priorities(impasse: Impasse, group: Group) -> Iterator[Move]:
    """The lowest class that outranks the pods in the way, made anew if there is none."""
    cluster, pod = impasse.cluster, impasse.pod
    in_the_way = next(_clearances(impasse, group, partial(_may_move, impasse)), None)
    if in_the_way is None or cluster.gap(PriorityClass):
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


def intended_priority(unit: Unit, name: str) -> Iterator[Move]:
    meant = misspelt(name, (one.name for one in unit.cluster.all(PriorityClass)))
    if meant and (found := unit.cluster.get(PriorityClass, meant)):
        edit = partial(_set_priority, meant, found.value)
        yield Move("priority", f"correct the priorityClassName {name} to {meant}", "medium", 1, edit=edit)


def _set_priority(name: str, value: int, document: Document, spec: Path) -> list[Operation]:
    patch = [setting(document, (*spec, "priorityClassName"), name)]
    if document.get("kind") == "Pod":
        # A stored pod carries its old class's values, and the API server refuses ones that differ from the new class's.
        patch.append(setting(document, (*spec, "priority"), value))
        patch.append(setting(document, (*spec, "preemptionPolicy"), "PreemptLowerPriority"))
    return patch
