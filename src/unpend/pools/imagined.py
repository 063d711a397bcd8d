"""The cluster as its definitions have it: their nodes, and their add-ons about to start."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from unpend.admission import placing, templates
from unpend.admission.refusals import RefusedError
from unpend.model.cluster import Cluster
from unpend.model.documents import document_of, typed
from unpend.model.meta import Metadata, Object
from unpend.model.node_roles import INSTANCE_TYPE
from unpend.model.node_sets import members
from unpend.model.nodes import Node
from unpend.model.platforms import IMAGINED
from unpend.model.pods import Pod, PodStatus
from unpend.model.workloads import DaemonSet, Deployment, ReplicaSet
from unpend.pools import templates as node_templates
from unpend.pools.fleet import Fleet
from unpend.pools.sizes import size_of
from unpend.scheduling.engine import Judgement

Judge = Callable[[Pod, Cluster], Judgement | None]
_MOST_NODES = 5000


def as_defined(fleet: Fleet, judge: Judge) -> Cluster:
    """A live node keeps its name and its pods. An add-on that fits is placed, and one that does not is Pending."""
    base = fleet.cluster
    manifests = [one.manifest for one in fleet.definition.add_ons]
    written = [typed(one, DaemonSet if one["kind"] == "DaemonSet" else Deployment) for one in manifests]
    new = [one for one in written if not base.get(type(one), one.name, one.namespace)]
    nodes = {node.name: node for node in (*base.nodes, *_defined_nodes(fleet))}
    cluster = base.rebuilt([*nodes.values(), *new])
    added = [node for node in nodes.values() if node.name not in base.nodes.position]
    made: list[Object] = [
        Pod(
            replace(pod.metadata, name=f"{pod.name}-{node.name}"),
            spec=replace(pod.spec, node_name=node.name),
            status=PodStatus("Running"),
        )
        for node, pod in node_templates.overhead(cluster, added)
    ]
    for one in written:
        with suppress(RefusedError):
            made += _about_to_start(cluster, one) if isinstance(one, Deployment) else ()
    cluster = current = cluster.rebuilt(made)
    placed = []
    for pod in (one for one in made if isinstance(one, Pod) and not one.spec.node_name):
        if (judgement := judge(pod, current)) and judgement.feasible:
            placed.append(placing.bound(pod, current, next(placing.by_preference(judgement))))
            current = current.with_pods(placed[-1:])
    return cluster.rebuilt(placed) if placed else cluster


def with_cautious_sizes(fleet: Fleet) -> Cluster:
    shrunk = [
        replace(node, status=replace(node.status, allocatable=size.cautious().allocatable))
        for live in fleet.pools
        if live.is_defined and (size := size_of(fleet, live, live.pool.machine_type)) and size.estimated
        for node in (fleet.cluster.nodes[at] for at in members(live.nodes))
    ]
    return fleet.cluster.rebuilt(shrunk) if shrunk else fleet.cluster


def _defined_nodes(fleet: Fleet) -> Iterator[Node]:
    for live in fleet.pools:
        pool = live.pool
        size = size_of(fleet, live, pool.machine_type) if live.is_defined and pool.machine_type else None
        if size is None or (pool.unknown and not live.nodes):
            continue
        for node in (fleet.cluster.nodes[at] for at in members(live.nodes)):
            # An edit of the definition takes no label or taint off a node.
            labels = node.metadata.labels | pool.labels | {INSTANCE_TYPE: pool.machine_type or ""}
            spec = replace(
                node.spec, taints=tuple(dict.fromkeys(node.spec.taints + node_templates.lasting(fleet, pool.taints)))
            )
            status = replace(node.status, allocatable=size.allocatable, capacity=size.capacity)
            marks = node.metadata.annotations | ({IMAGINED: pool.name} if size.estimated else {})
            yield replace(
                node, metadata=replace(node.metadata, labels=labels, annotations=marks), spec=spec, status=status
            )
        zoned = node_templates.new_nodes(fleet, live, size)
        for number in range(live.nodes.bit_count(), min(pool.count or pool.min or 0, _MOST_NODES)):
            yield node_templates.named(zoned[number % len(zoned)], f"{pool.name}-{number + 1}")


def _about_to_start(cluster: Cluster, written: Deployment) -> list[Object]:
    """The pods that it has, taken off their nodes; or new ones, with their ReplicaSet."""
    deployment = cluster.get(Deployment, written.name, written.namespace) or written
    own = [
        pod
        for pod in cluster.pods
        if pod.namespace == deployment.namespace and not pod.finished and not pod.terminating
    ]
    own = [
        pod
        for pod in own
        if any((one.kind, one.name) == ("Deployment", deployment.name) for one in cluster.owners(pod))
    ]
    if own:
        return [placing.unbound(pod) if pod.spec.node_name else pod for pod in own]
    name, namespace = deployment.name, deployment.namespace
    replica_set = ReplicaSet(Metadata(name, namespace, owner_references=deployment.as_owner), spec=deployment.spec)
    try:
        pod = templates.pod_from(cluster, document_of(deployment)["spec"]["template"], namespace, "new")
    except (KeyError, msgspec.ValidationError):
        return []
    names = (
        [name]
        if deployment.spec.replicas == 1
        else [f"{name}-{at + 1}" for at in range(min(deployment.spec.replicas, 20))]
    )
    return [
        replica_set,
        *(Pod(replace(pod.metadata, name=one, owner_references=replica_set.as_owner), spec=pod.spec) for one in names),
    ]
