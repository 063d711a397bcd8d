"""Builds the cluster that the user's pool definitions would give: their nodes, and their add-ons about to start."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from unpend.catalog.machine_labels import with_labels_of_type
from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION
from unpend.catalog.pool_definitions import PoolSpec
from unpend.cluster.cluster import Cluster
from unpend.model.documents import from_document, to_document
from unpend.model.kinds import refers_to
from unpend.model.meta import ApiObject, ObjectMeta
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.objects.workloads import DaemonSet, Deployment, ReplicaSet
from unpend.pools import node_templates
from unpend.pools.node_pools import NodePools
from unpend.pools.node_sizes import NodeSize, estimate_node_size
from unpend.scheduling.scheduler import Scheduler
from unpend.simulation import binding
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import pod_templates
from unpend.simulation.controllers.revisions import SIMULATED_HASH
from unpend.simulation.new_nodes import list_daemon_and_static_pods

_MAX_NODES_PER_POOL = 5000
_MAX_ADD_ON_REPLICAS = 20


def build_cluster_from_definitions(pools: NodePools, scheduler: Scheduler) -> Cluster:
    """Applies the definitions to the cluster, which may be empty.

    A live node keeps its name and its pods. An add-on that fits is placed, and one that does not is Pending.
    """
    base = pools.cluster
    add_ons = [_decode_add_on(add_on.manifest) for add_on in pools.definitions.add_ons]
    missing_add_ons = [add_on for add_on in add_ons if not base.get(type(add_on), add_on.name, add_on.namespace)]
    nodes_by_name = {node.name: node for node in (*base.nodes, *_build_defined_nodes(pools))}
    cluster = base.rebuild_with([*nodes_by_name.values(), *missing_add_ons])

    new_nodes = [node for node in nodes_by_name.values() if node.name not in base.nodes.position]
    new_objects: list[ApiObject] = [
        _build_running_pod(pod, node) for node, pod in list_daemon_and_static_pods(cluster, new_nodes)
    ]
    for add_on in add_ons:
        if isinstance(add_on, Deployment):
            with suppress(AdmissionError):
                new_objects += _prepare_add_on_start(cluster, add_on)
    cluster = cluster.rebuild_with(new_objects)

    waiting_pods = [item for item in new_objects if isinstance(item, Pod) and not item.spec.node_name]
    placed_pods = _place_pods(cluster, scheduler, waiting_pods)
    return cluster.rebuild_with(placed_pods) if placed_pods else cluster


def with_conservative_sizes(pools: NodePools) -> Cluster:
    """The cluster in which each node whose size is an estimate has only the memory that is sure to be there."""
    smaller_nodes = []
    for pool in pools.pools:
        if not pool.is_defined_in_files:
            continue
        size = estimate_node_size(pools, pool, pool.spec.machine_type)
        if size and size.is_estimated:
            allocatable = size.with_safety_margin().allocatable
            nodes = pools.cluster.nodes.list_nodes(pool.nodes)
            smaller_nodes += [replace(node, status=replace(node.status, allocatable=allocatable)) for node in nodes]
    return pools.cluster.rebuild_with(smaller_nodes) if smaller_nodes else pools.cluster


def _decode_add_on(manifest: dict[str, Any]) -> ApiObject:
    return from_document(manifest, DaemonSet if manifest["kind"] == "DaemonSet" else Deployment)


def _build_defined_nodes(pools: NodePools) -> Iterator[Node]:
    """Yields each defined pool's live nodes as its definition has them, and the new ones that make up its count."""
    for pool in pools.pools:
        spec = pool.spec
        if not pool.is_defined_in_files or not spec.machine_type:
            continue
        size = estimate_node_size(pools, pool, spec.machine_type)
        if size is None or (spec.unknown_values and not pool.nodes):
            continue
        for node in pools.cluster.nodes.list_nodes(pool.nodes):
            yield _apply_definition(pools, spec, size, node)
        templates = node_templates.build_template_nodes(pools, pool, size)
        node_count = min(spec.count or spec.min or 0, _MAX_NODES_PER_POOL)
        for number in range(pool.nodes.bit_count(), node_count):
            yield node_templates.with_node_name(templates[number % len(templates)], f"{spec.name}-{number + 1}")


def _apply_definition(pools: NodePools, spec: PoolSpec, size: NodeSize, node: Node) -> Node:
    # An edit of the definition takes no label or taint off a node.
    machine = pools.catalog.find(spec.machine_type or "")
    labels = with_labels_of_type(node.metadata.labels, machine) if machine else node.metadata.labels
    labels = labels | spec.labels | {INSTANCE_TYPE_LABEL: spec.machine_type or ""}
    taints = node.spec.taints + node_templates.drop_temporary_taints(pools, spec.taints)
    annotations = dict(node.metadata.annotations)
    if size.is_estimated:
        annotations[SIMULATED_NODE_ANNOTATION] = spec.name
    return replace(
        node,
        metadata=replace(node.metadata, labels=labels, annotations=annotations),
        spec=replace(node.spec, taints=tuple(dict.fromkeys(taints))),
        status=replace(node.status, allocatable=size.allocatable, capacity=size.capacity),
    )


def _build_running_pod(pod: Pod, node: Node) -> Pod:
    metadata = replace(pod.metadata, name=f"{pod.name}-{node.name}")
    return Pod(metadata, spec=replace(pod.spec, node_name=node.name), status=PodStatus("Running"))


def _prepare_add_on_start(cluster: Cluster, add_on: Deployment) -> list[ApiObject]:
    """Gives the pods that the add-on has, taken off their nodes, or else new pods and their ReplicaSet."""
    deployment = cluster.get(Deployment, add_on.name, add_on.namespace) or add_on
    pods = [pod for pod in cluster.pods if _is_active_pod_of(cluster, deployment, pod)]
    if not pods:
        return _build_replica_set_and_pods(cluster, deployment)
    return [binding.build_replacement_pod(pod) if pod.spec.node_name else pod for pod in pods]


def _is_active_pod_of(cluster: Cluster, deployment: Deployment, pod: Pod) -> bool:
    if pod.namespace != deployment.namespace or not pod.is_active:
        return False
    return any(refers_to(owner, deployment) for owner in cluster.owner_chain_of(pod))


def _build_replica_set_and_pods(cluster: Cluster, deployment: Deployment) -> list[ApiObject]:
    try:
        template = to_document(deployment)["spec"]["template"]
        pod = pod_templates.build_pod_from_template(cluster, template, deployment.namespace, SIMULATED_HASH)
    except (KeyError, msgspec.ValidationError):
        return []
    replica_set = ReplicaSet(
        ObjectMeta(deployment.name, deployment.namespace, owner_references=deployment.references_as_owner),
        spec=deployment.spec,
    )
    if deployment.spec.replicas == 1:
        names = [deployment.name]
    else:
        replicas = min(deployment.spec.replicas, _MAX_ADD_ON_REPLICAS)
        names = [f"{deployment.name}-{number + 1}" for number in range(replicas)]
    metadata = replace(pod.metadata, owner_references=replica_set.references_as_owner)
    return [replica_set, *(Pod(replace(metadata, name=name), spec=pod.spec) for name in names)]


def _place_pods(cluster: Cluster, scheduler: Scheduler, pods: Sequence[Pod]) -> list[Pod]:
    """Schedules the pods in turn, and returns those that found a node, bound to it."""
    placed_pods = []
    for pod in pods:
        result = scheduler.schedule(pod, cluster)
        if result and result.feasible_nodes:
            placed_pod = binding.bind_pod(pod, cluster, next(binding.rank_feasible_nodes(result)))
            placed_pods.append(placed_pod)
            cluster = cluster.with_pods([placed_pod])
    return placed_pods
