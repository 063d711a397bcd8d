"""How much room a node of a pool has: from a live node where there is one, else from the machine type."""

from typing import NamedTuple

from unpend.model.cluster import Cluster
from unpend.model.node_roles import INSTANCE_TYPE
from unpend.model.node_sets import members
from unpend.model.nodes import Node
from unpend.model.platforms import IMAGINED
from unpend.model.pools import Machine, Reserved
from unpend.model.quantities import Quantity, parse, units
from unpend.pools.fleet import Fleet, LivePool

# Firmware and kernel take up to this share of the advertised memory before the kubelet sees it.
_UNSEEN_MEMORY = 0.075
_MEBIBYTE = 1 << 20
# Stands for a disk whose size no definition tells.
ANY_DISK = parse("1Pi")


class Size(NamedTuple):
    allocatable: dict[str, Quantity]
    capacity: dict[str, Quantity]
    # Whether it comes from the advertised figures, which a real node stays below.
    estimated: bool

    def left(self, resource: str) -> int:
        return units(resource, self.allocatable.get(resource, 0))

    def whole(self, resource: str) -> int:
        return units(resource, self.capacity.get(resource, 0)) or self.left(resource)

    def cautious(self) -> "Size":
        """What a fix may count on."""
        if not self.estimated:
            return self
        return self._replace(
            allocatable=self.allocatable
            | {"memory": _bytes(self.left("memory") - int(self.whole("memory") * _UNSEEN_MEMORY))}
        )


def size_of(fleet: Fleet, live: LivePool, machine_type: str | None) -> Size | None:
    """None if the type is not known. With no type, the pool's smallest live node stands for it."""
    own = _real_nodes(fleet.cluster, live.nodes)
    same = [
        node
        for node in own
        if machine_type is None
        or _type_of(node) in (machine_type.lower(), "" if machine_type == live.pool.machine_type else None)
    ]
    machine = fleet.catalog.find(machine_type) if machine_type and (not same or live.is_defined) else None
    node: Node | None
    if same:
        node = min(
            same, key=lambda one: (one.status.allocatable.get("cpu", 0), one.status.allocatable.get("memory", 0))
        )
        # Only this source knows the kubelet's flags exactly, so only there does an edit of them show.
        if not (machine and live.pool.origin.kind == "kube-hetzner" and node.status.capacity):
            return Size(node.status.allocatable, node.status.capacity, estimated=False)
    else:
        node = fleet.cluster.derived(_by_type).get((machine_type or "").lower())
    reserved = _reserved(fleet, live, machine, own) if machine else None
    if node and not (reserved and node.status.capacity):
        return Size(node.status.allocatable, node.status.capacity, estimated=False)
    if not machine or not reserved:
        return None
    capacity = (
        node.status.capacity
        if node
        else _advertised(machine) | {name: parse(number) for name, number in live.pool.devices.items()}
    )
    disk = own[0].status.allocatable.get("ephemeral-storage", ANY_DISK) if own else ANY_DISK
    allocatable = (node.status.allocatable if node else capacity) | {
        "cpu": parse(f"{max(capacity['cpu'] - reserved.cpu, 0)}m"),
        "memory": _bytes(units("memory", capacity["memory"]) - reserved.memory),
        "pods": parse(reserved.pods),
        "ephemeral-storage": disk,
    }
    return Size(allocatable, capacity, estimated=node is None)


def agrees_with_its_nodes(fleet: Fleet) -> bool:
    """Whether the live nodes keep back the memory that their definitions say."""
    for live in fleet.pools:
        for node in _real_nodes(fleet.cluster, live.nodes) if live.pool.reserve else ():
            machine, size = (
                fleet.catalog.find(_type_of(node)),
                Size(node.status.allocatable, node.status.capacity, estimated=False),
            )
            kept = size.whole("memory") - size.left("memory")
            if machine and live.pool.reserve and abs(kept - live.pool.reserve(machine).memory) > 128 * _MEBIBYTE:
                return False
    return True


def _reserved(fleet: Fleet, live: LivePool, machine: Machine, own: list[Node]) -> Reserved | None:
    pool = live.pool
    if pool.reserve:
        return pool.reserve(machine)
    if machine.platform in ("eks", "gke", "aks"):
        from unpend.model.reservations import reserver

        return reserver(machine.platform, fleet.cluster.shown_release, machine.max_pods if live.node_pool else None)(
            machine
        )
    # The pool's own nodes, or else any other worker, show what the kubelets here keep back.
    workers = (
        node
        for one in fleet.pools
        if one.pool.control_plane == pool.control_plane
        for node in _real_nodes(fleet.cluster, one.nodes)
    )
    for node in (*own, *workers):
        if {"cpu", "memory"} <= node.status.capacity.keys():
            size = Size(node.status.allocatable, node.status.capacity, estimated=False)
            return Reserved(
                size.whole("cpu") - size.left("cpu"), size.whole("memory") - size.left("memory"), size.left("pods")
            )
    return None if live.is_defined and pool.origin.kind != "karpenter" else Reserved()


def _advertised(machine: Machine) -> dict[str, Quantity]:
    devices = {name: parse(number) for name, number in machine.devices.items()}
    return {"cpu": parse(f"{machine.cpu}m"), "memory": _bytes(machine.memory), **devices}


def _bytes(amount: int) -> Quantity:
    return parse(f"{max(amount, 0) // _MEBIBYTE}Mi")


def _type_of(node: Node) -> str:
    return node.metadata.labels.get(INSTANCE_TYPE, "").lower()


def _is_real(node: Node) -> bool:
    return IMAGINED not in node.metadata.annotations and {"cpu", "memory"} <= node.status.allocatable.keys()


def _real_nodes(cluster: Cluster, nodes: int) -> list[Node]:
    return [node for at in members(nodes) if _is_real(node := cluster.nodes[at])]


def _by_type(cluster: Cluster) -> dict[str, Node]:
    complete = (node for node in cluster.nodes if _is_real(node) and _type_of(node))
    return {
        _type_of(node): node
        for node in complete
        if not node.status.capacity or {"cpu", "memory"} <= node.status.capacity.keys()
    }
