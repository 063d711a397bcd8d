"""How large a node of a pool is: measured on a live node where there is one, and else estimated from its type."""

from collections.abc import Iterator
from typing import NamedTuple

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION
from unpend.catalog.pool_definitions import MANAGED_CLOUDS, KubeletReservation, MachineType
from unpend.cluster.cluster import Cluster
from unpend.model.objects.nodes import Node
from unpend.model.quantities import Quantity, parse_quantity, to_scheduler_units
from unpend.pools.node_pools import NodePools, PoolStatus

# Stands for a disk whose size no definition tells.
UNKNOWN_DISK_SIZE = parse_quantity("1Pi")
# Firmware and kernel take up to this share of the advertised memory before the kubelet sees it.
_UNSEEN_MEMORY_SHARE = 0.075
_MEBIBYTE = 1 << 20
# How far a node's reserved memory may be from its definition's, and still count as the same.
_RESERVATION_TOLERANCE = 128 * _MEBIBYTE


class NodeSize(NamedTuple):
    """A node's allocatable and capacity. The methods give amounts in the scheduler's units."""

    allocatable: dict[str, Quantity]
    capacity: dict[str, Quantity]
    # Whether it comes from the advertised figures, which a real node stays below.
    is_estimated: bool

    def allocatable_of(self, resource: str) -> int:
        return to_scheduler_units(resource, self.allocatable.get(resource, 0))

    def capacity_of(self, resource: str) -> int:
        """The capacity or, if the node reports none, the allocatable."""
        return to_scheduler_units(resource, self.capacity.get(resource, 0)) or self.allocatable_of(resource)

    def reserved_of(self, resource: str) -> int:
        return self.capacity_of(resource) - self.allocatable_of(resource)

    def with_safety_margin(self) -> "NodeSize":
        """The size that a fix may count on. An estimate loses the memory that the kubelet may never see."""
        if not self.is_estimated:
            return self
        memory = self.allocatable_of("memory") - int(self.capacity_of("memory") * _UNSEEN_MEMORY_SHARE)
        return self._replace(allocatable=self.allocatable | {"memory": _to_whole_mebibytes(memory)})


def estimate_node_size(pools: NodePools, pool: PoolStatus, machine_type: str | None) -> NodeSize | None:
    """The size that a node of this type would have in the pool, or None if that cannot be told.

    The best guide is the pool's smallest live node of that type, or of any type if none is given. Next comes a live
    node of that type in another pool, and last the catalog. Those two get this pool's kubelet reservations.
    """
    nodes_of_type = [node for node in _list_real_nodes(pools, pool) if _is_of_type(node, pool, machine_type)]
    sample_node: Node | None
    if nodes_of_type:
        sample_node = min(nodes_of_type, key=_rank_by_size)
        # Only this source knows the kubelet's flags exactly, so only there does an edit of them show.
        if not pool.is_defined_in_files or pool.spec.origin.kind != "kube-hetzner":
            return _measure_node(sample_node)
    else:
        sample_node = pools.cluster.cached(_index_nodes_by_type).get((machine_type or "").lower())

    machine = pools.catalog.find(machine_type) if machine_type else None
    reservation = _find_reservation(pools, pool, machine) if machine else None
    if machine is None or reservation is None:
        return _measure_node(sample_node) if sample_node else None
    if sample_node is None:
        return _apply_reservation(pools, pool, _build_advertised_size(pool, machine), reservation)
    if not sample_node.status.capacity:
        return _measure_node(sample_node)
    return _apply_reservation(pools, pool, _measure_node(sample_node), reservation)


def reservations_match_live_nodes(pools: NodePools) -> bool:
    """Whether the live nodes reserve as much memory as their definitions say."""
    for pool in pools.pools:
        reservation_rule = pool.spec.reservation_rule
        if reservation_rule is None:
            continue
        for node in _list_real_nodes(pools, pool):
            machine = pools.catalog.find(_read_machine_type(node))
            reserved = _measure_node(node).reserved_of("memory")
            if machine and abs(reserved - reservation_rule(machine).memory) > _RESERVATION_TOLERANCE:
                return False
    return True


def _measure_node(node: Node) -> NodeSize:
    return NodeSize(node.status.allocatable, node.status.capacity, is_estimated=False)


def _build_advertised_size(pool: PoolStatus, machine: MachineType) -> NodeSize:
    """The size of the machine as its provider lists it, with nothing reserved."""
    capacity = {"cpu": parse_quantity(f"{machine.cpu}m"), "memory": _to_whole_mebibytes(machine.memory)}
    for resource, count in (machine.devices | pool.spec.devices).items():
        capacity[resource] = parse_quantity(count)
    return NodeSize(capacity, capacity, is_estimated=True)


def _apply_reservation(pools: NodePools, pool: PoolStatus, size: NodeSize, reservation: KubeletReservation) -> NodeSize:
    """Works out the allocatable anew from the capacity. The disk is that of the pool's first live node."""
    disk = UNKNOWN_DISK_SIZE
    if own_nodes := _list_real_nodes(pools, pool):
        disk = own_nodes[0].status.allocatable.get("ephemeral-storage", UNKNOWN_DISK_SIZE)
    allocatable = size.allocatable | {
        "cpu": parse_quantity(f"{max(size.capacity['cpu'] - reservation.cpu, 0)}m"),
        "memory": _to_whole_mebibytes(to_scheduler_units("memory", size.capacity["memory"]) - reservation.memory),
        "pods": parse_quantity(reservation.pods),
        "ephemeral-storage": disk,
    }
    return size._replace(allocatable=allocatable)


def _find_reservation(pools: NodePools, pool: PoolStatus, machine: MachineType) -> KubeletReservation | None:
    """What the pool's kubelet would reserve on this machine: by its definition, its cloud's rule, or a live node."""
    if pool.spec.reservation_rule:
        return pool.spec.reservation_rule(machine)
    if machine.platform in MANAGED_CLOUDS:
        from unpend.catalog.reservations import make_reservation_rule

        max_pods = machine.max_pods if pool.karpenter_pool else None
        return make_reservation_rule(machine.platform, pools.cluster.detected_version, max_pods)(machine)
    for node in _list_comparable_nodes(pools, pool):
        if _has_cpu_and_memory(node.status.capacity):
            size = _measure_node(node)
            return KubeletReservation(size.reserved_of("cpu"), size.reserved_of("memory"), size.allocatable_of("pods"))
    if pool.is_defined_in_files and pool.spec.origin.kind != "karpenter":
        return None
    return KubeletReservation()


def _list_comparable_nodes(pools: NodePools, pool: PoolStatus) -> Iterator[Node]:
    """Yields the pool's own live nodes, and then those of all pools with the same role, control plane or worker."""
    yield from _list_real_nodes(pools, pool)
    for other_pool in pools.pools:
        if other_pool.spec.control_plane == pool.spec.control_plane:
            yield from _list_real_nodes(pools, other_pool)


def _list_real_nodes(pools: NodePools, pool: PoolStatus) -> list[Node]:
    return [node for node in pools.cluster.nodes.list_nodes(pool.nodes) if _is_real(node)]


def _index_nodes_by_type(cluster: Cluster) -> dict[str, Node]:
    """One live node of each machine type. A node that reports only a part of its capacity is passed over."""
    nodes_by_type = {}
    for node in cluster.nodes:
        machine_type = _read_machine_type(node)
        capacity = node.status.capacity
        if machine_type and _is_real(node) and (not capacity or _has_cpu_and_memory(capacity)):
            nodes_by_type[machine_type] = node
    return nodes_by_type


def _is_real(node: Node) -> bool:
    """Whether the node is a live one that has reported its size."""
    return SIMULATED_NODE_ANNOTATION not in node.metadata.annotations and _has_cpu_and_memory(node.status.allocatable)


def _has_cpu_and_memory(resources: dict[str, Quantity]) -> bool:
    return "cpu" in resources and "memory" in resources


def _is_of_type(node: Node, pool: PoolStatus, machine_type: str | None) -> bool:
    """Any node will do if no type is given. A node with no label for its type is taken to be of its pool's."""
    if machine_type is None:
        return True
    node_type = _read_machine_type(node)
    return node_type == machine_type.lower() or (not node_type and machine_type == pool.spec.machine_type)


def _read_machine_type(node: Node) -> str:
    return node.metadata.labels.get(INSTANCE_TYPE_LABEL, "").lower()


def _rank_by_size(node: Node) -> tuple[int, int]:
    return node.status.allocatable["cpu"], node.status.allocatable["memory"]


def _to_whole_mebibytes(byte_count: int) -> Quantity:
    return parse_quantity(f"{max(byte_count, 0) // _MEBIBYTE}Mi")
