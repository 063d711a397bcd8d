"""The cluster as its definitions have it: their nodes, and their add-ons about to start."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in
from unpend.model.documents import from_document, to_document
from unpend.model.meta import ApiObject, ObjectMeta
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.objects.workloads import DaemonSet, Deployment, ReplicaSet
from unpend.pools import node_templates
from unpend.pools.node_pools import NodePools
from unpend.pools.node_sizes import estimate_node_size
from unpend.scheduling.scheduler import Scheduler
from unpend.simulation import binding
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import pod_templates
from unpend.simulation.new_nodes import list_daemon_and_static_pods

_MOST_NODES = 5000


def build_cluster_from_definitions(fleet: NodePools, scheduler: Scheduler) -> Cluster:
    """A live node keeps its name and its pods. An add-on that fits is placed, and one that does not is Pending."""
    base = fleet.cluster
    manifests = [one.manifest for one in fleet.definitions.add_ons]
    written = [from_document(one, DaemonSet if one["kind"] == "DaemonSet" else Deployment) for one in manifests]
    new = [one for one in written if not base.get(type(one), one.name, one.namespace)]
    nodes = {node.name: node for node in (*base.nodes, *_defined_nodes(fleet))}
    cluster = base.rebuild_with([*nodes.values(), *new])
    added = [node for node in nodes.values() if node.name not in base.nodes.position]
    made: list[ApiObject] = [
        Pod(
            replace(pod.metadata, name=f"{pod.name}-{node.name}"),
            spec=replace(pod.spec, node_name=node.name),
            status=PodStatus("Running"),
        )
        for node, pod in list_daemon_and_static_pods(cluster, added)
    ]
    for one in written:
        with suppress(AdmissionError):
            made += _about_to_start(cluster, one) if isinstance(one, Deployment) else ()
    cluster = current = cluster.rebuild_with(made)
    placed = []
    for pod in (one for one in made if isinstance(one, Pod) and not one.spec.node_name):
        if (judgement := scheduler.schedule(pod, current)) and judgement.feasible_nodes:
            placed.append(binding.bind_pod(pod, current, next(binding.rank_feasible_nodes(judgement))))
            current = current.with_pods(placed[-1:])
    return cluster.rebuild_with(placed) if placed else cluster


def with_conservative_sizes(fleet: NodePools) -> Cluster:
    shrunk = [
        replace(node, status=replace(node.status, allocatable=size.with_safety_margin().allocatable))
        for live in fleet.pools
        if live.is_defined_in_files
        and (size := estimate_node_size(fleet, live, live.spec.machine_type))
        and size.is_estimated
        for node in (fleet.cluster.nodes[at] for at in positions_in(live.nodes))
    ]
    return fleet.cluster.rebuild_with(shrunk) if shrunk else fleet.cluster


def _defined_nodes(fleet: NodePools) -> Iterator[Node]:
    for live in fleet.pools:
        pool = live.spec
        size = (
            estimate_node_size(fleet, live, pool.machine_type)
            if live.is_defined_in_files and pool.machine_type
            else None
        )
        if size is None or (pool.unknown_values and not live.nodes):
            continue
        for node in (fleet.cluster.nodes[at] for at in positions_in(live.nodes)):
            # An edit of the definition takes no label or taint off a node.
            labels = node.metadata.labels | pool.labels | {INSTANCE_TYPE_LABEL: pool.machine_type or ""}
            spec = replace(
                node.spec,
                taints=tuple(
                    dict.fromkeys(node.spec.taints + node_templates.drop_temporary_taints(fleet, pool.taints))
                ),
            )
            status = replace(node.status, allocatable=size.allocatable, capacity=size.capacity)
            marks = node.metadata.annotations | ({SIMULATED_NODE_ANNOTATION: pool.name} if size.is_estimated else {})
            yield replace(
                node, metadata=replace(node.metadata, labels=labels, annotations=marks), spec=spec, status=status
            )
        zoned = node_templates.build_template_nodes(fleet, live, size)
        for number in range(live.nodes.bit_count(), min(pool.count or pool.min or 0, _MOST_NODES)):
            yield node_templates.with_node_name(zoned[number % len(zoned)], f"{pool.name}-{number + 1}")


def _about_to_start(cluster: Cluster, written: Deployment) -> list[ApiObject]:
    """The pods that it has, taken off their nodes; or new ones, with their ReplicaSet."""
    deployment = cluster.get(Deployment, written.name, written.namespace) or written
    own = [
        pod
        for pod in cluster.pods
        if pod.namespace == deployment.namespace and not pod.is_finished and not pod.is_terminating
    ]
    own = [
        pod
        for pod in own
        if any((one.kind, one.name) == ("Deployment", deployment.name) for one in cluster.owner_chain_of(pod))
    ]
    if own:
        return [binding.build_replacement_pod(pod) if pod.spec.node_name else pod for pod in own]
    name, namespace = deployment.name, deployment.namespace
    replica_set = ReplicaSet(
        ObjectMeta(name, namespace, owner_references=deployment.references_as_owner), spec=deployment.spec
    )
    try:
        pod = pod_templates.build_pod_from_template(
            cluster, to_document(deployment)["spec"]["template"], namespace, "new"
        )
    except (KeyError, msgspec.ValidationError):
        return []
    names = (
        [name]
        if deployment.spec.replicas == 1
        else [f"{name}-{at + 1}" for at in range(min(deployment.spec.replicas, 20))]
    )
    return [
        replica_set,
        *(
            Pod(replace(pod.metadata, name=one, owner_references=replica_set.references_as_owner), spec=pod.spec)
            for one in names
        ),
    ]
