"""The node that a pool would add, and the pods that would land on it at once."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION
from unpend.catalog.pool_definitions import PoolChange
from unpend.cluster.node_sets import first_position, positions_in
from unpend.model.meta import ObjectMeta
from unpend.model.objects.nodes import HOSTNAME_LABEL, OS_LABEL, ZONE_LABEL, Node, NodeSpec, NodeStatus, Taint
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_request
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import NodeSize
from unpend.simulation.new_nodes import MODEL_NODE_ANNOTATION

ARCH_LABEL = "kubernetes.io/arch"
_PASSING = re.compile(
    r"node\.kubernetes\.io/|node\.cloudprovider\.|(startup|status|ignore)-taint\.|karpenter\.sh/|"
    r"(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler|node\.cilium\.io/agent-not-ready"
)
# Storage drivers repeat a node's zone under keys of their own.
_DRIVER_ZONES = {
    "eks": "topology.ebs.csi.aws.com/zone",
    "gke": "topology.gke.io/zone",
    "aks": "topology.disk.csi.azure.com/zone",
}


def build_template_nodes(
    fleet: NodePools, live: PoolStatus, size: NodeSize | None, change: PoolChange | None = None
) -> list[Node]:
    """One for each of the pool's zones. With no size, a node has no room, and tells only of its labels and taints."""
    cluster, pool = fleet.cluster, live.spec
    change = change or PoolChange(pool)
    by_zone: dict[str, list[Node]] = {zone: [] for zone in pool.zones}
    for node in (cluster.nodes[at] for at in positions_in(live.nodes)):
        by_zone.setdefault(node.metadata.labels.get(ZONE_LABEL, ""), []).append(node)
    own = [node for nodes in by_zone.values() for node in nodes]
    machine_type = change.machine_type or pool.machine_type
    machine = (
        fleet.catalog.find(machine_type)
        if machine_type and (change.machine_type or not own or live.is_defined_in_files)
        else None
    )
    typed = ({INSTANCE_TYPE_LABEL: machine_type} if machine_type else {}) | (
        {ARCH_LABEL: machine.arch} if machine else {}
    )
    taints = pool.taints if live.is_defined_in_files or live.karpenter_pool or not own else _common_taints(own)
    taints = drop_temporary_taints(fleet, tuple(one for one in taints if one not in change.dropped_taints))
    found = []
    for zone, nodes in sorted(by_zone.items()) or [("", [])]:
        labels = (
            {OS_LABEL: "linux"} | find_common_labels(nodes or own) | pool.labels | typed | dict(change.added_labels)
        )
        found.append(build_template_node(live, zone, labels, taints, size))
    return found


def drop_temporary_taints(fleet: NodePools, taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    """Less those that report a node's state, or that it has only while it starts."""
    return tuple(
        one for one in taints if not _PASSING.match(one.key) and one.key not in fleet.autoscaler.temporary_taint_keys
    )


def build_template_node(
    live: PoolStatus, zone: str, labels: dict[str, str], taints: tuple[Taint, ...], size: NodeSize | None
) -> Node:
    pool = live.spec
    zoned = dict.fromkeys([ZONE_LABEL, *filter(None, [_DRIVER_ZONES.get(pool.platform)])], zone) if zone else {}
    marks = {SIMULATED_NODE_ANNOTATION: pool.name} | (
        {MODEL_NODE_ANNOTATION: str(first_position(live.nodes))} if live.nodes else {}
    )
    status = NodeStatus(allocatable=size.allocatable, capacity=size.capacity) if size else NodeStatus()
    node = Node(
        ObjectMeta(labels=labels | zoned, annotations=marks), api_version="v1", spec=NodeSpec(taints), status=status
    )
    stem = re.sub(r"[^a-z0-9]+", "-", f"{pool.name.rpartition('/')[2][:36]}-{zone[-14:]}".lower()).strip("-")
    return with_node_name(node, f"new-{stem}")


def with_node_name(node: Node, name: str) -> Node:
    return replace(
        node, metadata=replace(node.metadata, name=name, labels=node.metadata.labels | {HOSTNAME_LABEL: name})
    )


def find_common_labels(nodes: Sequence[Node]) -> dict[str, str]:
    return dict(sorted(set.intersection(*(set(node.metadata.labels.items()) for node in nodes)))) if nodes else {}


def _common_taints(nodes: Sequence[Node]) -> tuple[Taint, ...]:
    return tuple(taint for taint in nodes[0].spec.taints if all(taint in node.spec.taints for node in nodes))


def sum_requests(pods: Iterable[Pod], resource: str) -> int:
    return sum(compute_request(pod, resource, placed=False) for pod in pods)
