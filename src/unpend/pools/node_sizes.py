"""How much room a node of a pool has: from a live node where there is one, else from the machine type."""

from typing import NamedTuple

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION
from unpend.catalog.pool_definitions import KubeletReservation, MachineType
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in
from unpend.model.objects.nodes import Node
from unpend.model.quantities import Quantity, parse_quantity, to_scheduler_units
from unpend.pools.node_pools import NodePools, PoolStatus

# Firmware and kernel take up to this share of the advertised memory before the kubelet sees it.
_UNSEEN_MEMORY = 0.075
_MEBIBYTE = 1 << 20
# Stands for a disk whose size no definition tells.
UNKNOWN_DISK_SIZE = parse_quantity("1Pi")


class NodeSize(NamedTuple):
    allocatable: dict[str, Quantity]
    capacity: dict[str, Quantity]
    # Whether it comes from the advertised figures, which a real node stays below.
    is_estimated: bool

    def allocatable_of(self, resource: str) -> int:
        return to_scheduler_units(resource, self.allocatable.get(resource, 0))

    def capacity_of(self, resource: str) -> int:
        return to_scheduler_units(resource, self.capacity.get(resource, 0)) or self.allocatable_of(resource)

    def with_safety_margin(self) -> "NodeSize":
        """What a fix may count on."""
        if not self.is_estimated:
            return self
        return self._replace(
            allocatable=self.allocatable
            | {"memory": _bytes(self.allocatable_of("memory") - int(self.capacity_of("memory") * _UNSEEN_MEMORY))}
        )


def estimate_node_size(fleet: NodePools, live: PoolStatus, machine_type: str | None) -> NodeSize | None:
    """None if the type is not known. With no type, the pool's smallest live node stands for it."""
    own = _real_nodes(fleet.cluster, live.nodes)
    same = [
        node
        for node in own
        if machine_type is None
        or _type_of(node) in (machine_type.lower(), "" if machine_type == live.spec.machine_type else None)
    ]
    machine = fleet.catalog.find(machine_type) if machine_type and (not same or live.is_defined_in_files) else None
    node: Node | None
    if same:
        node = min(
            same, key=lambda one: (one.status.allocatable.get("cpu", 0), one.status.allocatable.get("memory", 0))
        )
        # Only this source knows the kubelet's flags exactly, so only there does an edit of them show.
        if not (machine and live.spec.origin.kind == "kube-hetzner" and node.status.capacity):
            return NodeSize(node.status.allocatable, node.status.capacity, is_estimated=False)
    else:
        node = fleet.cluster.cached(_by_type).get((machine_type or "").lower())
    reserved = _reserved(fleet, live, machine, own) if machine else None
    if node and not (reserved and node.status.capacity):
        return NodeSize(node.status.allocatable, node.status.capacity, is_estimated=False)
    if not machine or not reserved:
        return None
    capacity = (
        node.status.capacity
        if node
        else _advertised(machine) | {name: parse_quantity(number) for name, number in live.spec.devices.items()}
    )
    disk = own[0].status.allocatable.get("ephemeral-storage", UNKNOWN_DISK_SIZE) if own else UNKNOWN_DISK_SIZE
    allocatable = (node.status.allocatable if node else capacity) | {
        "cpu": parse_quantity(f"{max(capacity['cpu'] - reserved.cpu, 0)}m"),
        "memory": _bytes(to_scheduler_units("memory", capacity["memory"]) - reserved.memory),
        "pods": parse_quantity(reserved.pods),
        "ephemeral-storage": disk,
    }
    return NodeSize(allocatable, capacity, is_estimated=node is None)


def reservations_match_live_nodes(fleet: NodePools) -> bool:
    """Whether the live nodes keep back the memory that their definitions say."""
    for live in fleet.pools:
        for node in _real_nodes(fleet.cluster, live.nodes) if live.spec.reservation_rule else ():
            machine, size = (
                fleet.catalog.find(_type_of(node)),
                NodeSize(node.status.allocatable, node.status.capacity, is_estimated=False),
            )
            kept = size.capacity_of("memory") - size.allocatable_of("memory")
            if (
                machine
                and live.spec.reservation_rule
                and abs(kept - live.spec.reservation_rule(machine).memory) > 128 * _MEBIBYTE
            ):
                return False
    return True


def _reserved(fleet: NodePools, live: PoolStatus, machine: MachineType, own: list[Node]) -> KubeletReservation | None:
    pool = live.spec
    if pool.reservation_rule:
        return pool.reservation_rule(machine)
    if machine.platform in ("eks", "gke", "aks"):
        from unpend.catalog.reservations import make_reservation_rule

        return make_reservation_rule(
            machine.platform, fleet.cluster.detected_version, machine.max_pods if live.karpenter_pool else None
        )(machine)
    # The pool's own nodes, or else any other worker, show what the kubelets here keep back.
    workers = (
        node
        for one in fleet.pools
        if one.spec.control_plane == pool.control_plane
        for node in _real_nodes(fleet.cluster, one.nodes)
    )
    for node in (*own, *workers):
        if {"cpu", "memory"} <= node.status.capacity.keys():
            size = NodeSize(node.status.allocatable, node.status.capacity, is_estimated=False)
            return KubeletReservation(
                size.capacity_of("cpu") - size.allocatable_of("cpu"),
                size.capacity_of("memory") - size.allocatable_of("memory"),
                size.allocatable_of("pods"),
            )
    return None if live.is_defined_in_files and pool.origin.kind != "karpenter" else KubeletReservation()


def _advertised(machine: MachineType) -> dict[str, Quantity]:
    devices = {name: parse_quantity(number) for name, number in machine.devices.items()}
    return {"cpu": parse_quantity(f"{machine.cpu}m"), "memory": _bytes(machine.memory), **devices}


def _bytes(amount: int) -> Quantity:
    return parse_quantity(f"{max(amount, 0) // _MEBIBYTE}Mi")


def _type_of(node: Node) -> str:
    return node.metadata.labels.get(INSTANCE_TYPE_LABEL, "").lower()


def _is_real(node: Node) -> bool:
    return (
        SIMULATED_NODE_ANNOTATION not in node.metadata.annotations
        and {"cpu", "memory"} <= node.status.allocatable.keys()
    )


def _real_nodes(cluster: Cluster, nodes: int) -> list[Node]:
    return [node for at in positions_in(nodes) if _is_real(node := cluster.nodes[at])]


def _by_type(cluster: Cluster) -> dict[str, Node]:
    complete = (node for node in cluster.nodes if _is_real(node) and _type_of(node))
    return {
        _type_of(node): node
        for node in complete
        if not node.status.capacity or {"cpu", "memory"} <= node.status.capacity.keys()
    }
