"""Builds the node that a pool would add, from its definition and from what its live nodes have in common."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from unpend.catalog.machine_labels import with_labels_of_type
from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL, PROVIDER_POOL_LABELS
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION
from unpend.catalog.pool_definitions import PoolChange
from unpend.cluster.node_sets import first_position
from unpend.model.meta import ObjectMeta
from unpend.model.objects.nodes import (
    BETA_REGION_LABEL,
    BETA_ZONE_LABEL,
    HOSTNAME_LABEL,
    OS_LABEL,
    REGION_LABEL,
    ZONE_LABEL,
    Node,
    NodeSpec,
    NodeStatus,
    Taint,
)
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_request
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import NodeSize
from unpend.simulation.new_nodes import MODEL_NODE_ANNOTATION

_TEMPORARY_TAINT_KEY = re.compile(
    r"node\.kubernetes\.io/|node\.cloudprovider\.|(startup|status|ignore)-taint\.|karpenter\.sh/|"
    r"(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler|node\.cilium\.io/agent-not-ready"
)
# Storage drivers repeat a node's zone under keys of their own.
_DRIVER_ZONE_LABELS = {
    "eks": "topology.ebs.csi.aws.com/zone",
    "gke": "topology.gke.io/zone",
    "aks": "topology.disk.csi.azure.com/zone",
}
_ZONE_ID_LABEL = "topology.k8s.aws/zone-id"
# All nodes of a zone have the same values of these.
_PLACE_LABELS = (REGION_LABEL, BETA_REGION_LABEL, BETA_ZONE_LABEL, _ZONE_ID_LABEL)


def build_template_nodes(
    pools: NodePools, pool: PoolStatus, size: NodeSize | None, change: PoolChange | None = None
) -> list[Node]:
    """Builds a new node for each of the pool's zones, as it would be after the change.

    With no size, a node has no allocatable, and tells only of its labels and taints. A pool whose zones are not known
    is taken to span those of the cluster.
    """
    change = change or PoolChange(pool.spec)
    nodes_by_zone: dict[str, list[Node]] = {zone: [] for zone in pool.spec.zones}
    for node in pools.cluster.nodes.list_nodes(pool.nodes):
        nodes_by_zone.setdefault(node.metadata.labels.get(ZONE_LABEL, ""), []).append(node)
    live_nodes = [node for nodes in nodes_by_zone.values() for node in nodes]
    zones = sorted(pools.cluster.nodes.by_label(ZONE_LABEL).domains if pool.has_unknown_zones else nodes_by_zone)
    if change.zone:
        zones = [change.zone]

    taints = pool.spec.taints
    if live_nodes and not pool.is_defined_in_files and not pool.karpenter_pool:
        taints = _find_common_taints(live_nodes)
    taints = drop_temporary_taints(pools, tuple(taint for taint in taints if taint not in change.dropped_taints))

    templates = []
    for zone in zones or [""]:
        labels = find_common_labels(nodes_by_zone.get(zone) or live_nodes)
        if zone and not nodes_by_zone.get(zone):
            labels = _with_labels_of_zone(pools, labels, zone)
        labels = _with_defined_labels(pools, pool, change, {OS_LABEL: "linux"} | labels)
        node = build_template_node(pool, zone, labels, taints, size)
        templates.append(with_node_name(node, _make_node_name(change.copy_as, zone)) if change.copy_as else node)
    return templates


def _with_labels_of_zone(pools: NodePools, labels: dict[str, str], zone: str) -> dict[str, str]:
    """For a zone in which the pool has no node to copy. Another pool may have one."""
    labels = {key: value for key, value in labels.items() if key != _ZONE_ID_LABEL}
    if BETA_ZONE_LABEL in labels:
        labels[BETA_ZONE_LABEL] = zone
    nodes = pools.cluster.nodes
    if neighbours := nodes.by_label(ZONE_LABEL).domains.get(zone):
        known = nodes[first_position(neighbours)].metadata.labels
        labels |= {key: known[key] for key in _PLACE_LABELS if key in known}
    return labels


def _with_defined_labels(
    pools: NodePools, pool: PoolStatus, change: PoolChange, labels: dict[str, str]
) -> dict[str, str]:
    """Lays the pool's definition and the change over the labels of its live nodes."""
    machine_type = change.machine_type or pool.spec.machine_type
    # Where the type comes from the live nodes, so does all that follows from it.
    is_type_from_nodes = pool.nodes and not change.machine_type and not pool.is_defined_in_files
    if machine_type and not is_type_from_nodes and (machine := pools.catalog.find(machine_type)):
        labels = with_labels_of_type(labels, machine)
    labels = labels | pool.spec.labels | dict(change.added_labels)
    if machine_type:
        labels[INSTANCE_TYPE_LABEL] = machine_type
    if change.copy_as:
        labels |= {key: change.copy_as for key in PROVIDER_POOL_LABELS if key in labels}
    return labels


def drop_temporary_taints(pools: NodePools, taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    """Leaves out the taints that report a node's state, or that it has only while it starts."""
    return tuple(
        taint
        for taint in taints
        if not _TEMPORARY_TAINT_KEY.match(taint.key) and taint.key not in pools.autoscaler.temporary_taint_keys
    )


def build_template_node(
    pool: PoolStatus, zone: str, labels: dict[str, str], taints: tuple[Taint, ...], size: NodeSize | None
) -> Node:
    """Builds one new node, named for its pool and zone, and marked as simulated. An empty zone means none."""
    labels = dict(labels)
    if zone:
        labels[ZONE_LABEL] = zone
        if driver_label := _DRIVER_ZONE_LABELS.get(pool.spec.platform):
            labels[driver_label] = zone
    annotations = {SIMULATED_NODE_ANNOTATION: pool.spec.name}
    if pool.nodes:
        annotations[MODEL_NODE_ANNOTATION] = str(first_position(pool.nodes))
    node = Node(
        ObjectMeta(labels=labels, annotations=annotations),
        api_version="v1",
        spec=NodeSpec(taints),
        status=NodeStatus(allocatable=size.allocatable, capacity=size.capacity) if size else NodeStatus(),
    )
    return with_node_name(node, _make_node_name(pool.spec.name, zone))


def _make_node_name(pool_name: str, zone: str) -> str:
    """The name is the hostname label's value too, so it must be short and plain. A pool's name may be a URL."""
    short_pool_name = pool_name.rpartition("/")[2][:36]
    stem = re.sub(r"[^a-z0-9]+", "-", f"{short_pool_name}-{zone[-14:]}".lower()).strip("-")
    return f"new-{stem}"


def with_node_name(node: Node, name: str) -> Node:
    """A copy of the node with this name, in its hostname label too."""
    labels = node.metadata.labels | {HOSTNAME_LABEL: name}
    return replace(node, metadata=replace(node.metadata, name=name, labels=labels))


def find_common_labels(nodes: Sequence[Node]) -> dict[str, str]:
    """The labels that all the nodes have with the same value, sorted by key."""
    if not nodes:
        return {}
    label_sets = (set(node.metadata.labels.items()) for node in nodes)
    return dict(sorted(set.intersection(*label_sets)))


def _find_common_taints(nodes: Sequence[Node]) -> tuple[Taint, ...]:
    return tuple(taint for taint in nodes[0].spec.taints if all(taint in node.spec.taints for node in nodes))


def sum_requests(pods: Iterable[Pod], resource: str) -> int:
    """What the pods would request on a new node, where no resize of theirs is under way."""
    return sum(compute_request(pod, resource, placed=False) for pod in pods)
