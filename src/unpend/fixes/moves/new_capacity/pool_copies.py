"""A new pool beside an old one: in the zone of a volume, or with machines that only this pod needs.

The node groups of EKS and AKS cannot gain a zone, and a pool that spans zones may replace a node in another one. So a
volume's zone gets a pool of its own. `pools.py` makes the moves from these edits.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from unpend.catalog import node_labels
from unpend.catalog.machine_labels import ARCH_LABEL
from unpend.catalog.pool_definitions import MANAGED_CLOUDS, MachineType, PoolChange
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption
from unpend.diagnosis.volumes.unreachable import list_wanted_zones
from unpend.fixes.moves.move import StuckPod
from unpend.fixes.moves.new_capacity.pool_edits import (
    PoolEdit,
    does_platform_choose_machines,
    find_size_if_pod_fits,
    would_strand_pods,
)
from unpend.fixes.moves.new_capacity.pool_growth import NVIDIA_GPU
from unpend.model.objects.nodes import REGION_LABEL, ZONE_LABEL
from unpend.model.requests import compute_request
from unpend.model.selectors import Requirement
from unpend.pools import node_templates
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.scheduling.blockers import NodeAffinityMismatch
from unpend.text.english import format_count

_COPY_COST = 4.8
_GPU_CAUTIONS: tuple[str, ...] = (
    "The machines need a node image with NVIDIA's driver, and the device plugin must run on them.",
    "Other pods may land on them too. To keep those off, taint the pool and let this workload tolerate it.",
)


def list_copies(
    stuck: StuckPod, option: ScaleUpOption, edits: Sequence[PoolEdit], options: Sequence[ScaleUpOption]
) -> Iterator[PoolEdit]:
    """Yields copies of the pool that may take the pod. `edits` are its own, and `options` those of all pools."""
    pools, pool = stuck.view.pools, option.pool_status
    is_managed_worker_pool = pool.spec.platform in MANAGED_CLOUDS and not pool.spec.control_plane
    if not is_managed_worker_pool or does_platform_choose_machines(pools, pool):
        return
    if edits and pool.nodes and (edits[0].is_far_larger or would_strand_pods(pools, pool, edits[0])):
        yield _build_copy(pools, pool, edits[0], "large")
    if not edits and pool.nodes and not pool.is_defined_in_files:
        # A definition would need another node image as well, which no diff of ours sets.
        yield from _list_copies_with_other_hardware(stuck, option)
    size = option.machine_choice.size
    if size is None or any(not other.node_blockers and not other.doubts for other in options):
        return
    own_zones = {node.metadata.labels.get(ZONE_LABEL) for node in option.machine_choice.nodes}
    region = option.new_nodes[0].metadata.labels.get(REGION_LABEL) or pool.spec.location
    for zone in sorted({zone for blocker in option.filter_blockers for zone in list_wanted_zones(blocker)}):
        # A volume in another region is out of reach of the whole cluster.
        if zone.startswith(region) and zone not in own_zones:
            edit = PoolEdit(PoolChange(pool.spec, zone=zone), size, [], [], 0)
            yield _build_copy(pools, pool, edit, zone.rpartition("-")[2])


def _list_copies_with_other_hardware(stuck: StuckPod, option: ScaleUpOption) -> Iterator[PoolEdit]:
    """Yields a copy with the smallest type that has the GPU or the architecture which the whole cluster lacks."""
    pools, pool = stuck.view.pools, option.pool_status
    lacks_gpu = compute_request(stuck.pod, NVIDIA_GPU) > 0
    other_arch = _find_missing_architecture(stuck, option)
    if not (lacks_gpu or other_arch) or (lacks_gpu and _has_gpu_machines(pools)):
        return
    own_type = pools.catalog.find(pool.spec.machine_type or "")
    if own_type is None:
        return

    def has_wanted_hardware(machine: MachineType) -> bool:
        suits_arch = other_arch.accepts(machine.arch) if other_arch else machine.arch == own_type.arch
        # The pool's own size passes over the tiny types, which have no room to spare.
        is_large_enough = lacks_gpu or (machine.cpu >= own_type.cpu and machine.memory >= own_type.memory)
        return suits_arch and is_large_enough and bool(machine.devices) == lacks_gpu

    for machine in filter(has_wanted_hardware, pools.catalog.list_available(pool.spec.platform)):
        if size := find_size_if_pod_fits(pools, pool, stuck.pod, option.new_nodes[0], machine):
            cautions = _GPU_CAUTIONS if lacks_gpu else ()
            if other_arch:
                cautions += (_describe_other_architecture(machine.arch),)
            change = PoolChange(pool.spec, machine_type=machine.name)
            edit = PoolEdit(change, size, [], [], 0, cautions=cautions, endangers_others=bool(other_arch))
            yield _build_copy(pools, pool, edit, "gpu" if lacks_gpu else machine.arch)
            return


def _has_gpu_machines(pools: NodePools) -> bool:
    """Whether a node or a pool may have GPUs, offered or not. Then their number or their device plugin is to blame."""
    machines = (pools.catalog.find(pool.spec.machine_type or "") for pool in pools.pools)
    return (
        any(map(node_labels.is_gpu_node, pools.cluster.nodes))
        or any(machine and machine.devices for machine in machines)
        or any(pool.spec.devices or pool.karpenter_pool or pool.has_unknown_labels for pool in pools.pools)
    )


def _find_missing_architecture(stuck: StuckPod, option: ScaleUpOption) -> Requirement | None:
    """The pod's requirement of an architecture, if no node and no pool has that."""
    pools = stuck.view.pools
    machines = [pools.catalog.find(pool.spec.machine_type or "") for pool in pools.real_pools]
    for blocker in option.filter_blockers:
        wanted = blocker.wanted if isinstance(blocker, NodeAffinityMismatch) else None
        if not isinstance(wanted, Requirement) or wanted.key != ARCH_LABEL:
            continue
        if stuck.cluster.nodes.match_requirement(wanted):
            continue
        if all(machine and not wanted.accepts(machine.arch) for machine in machines):
            return wanted
    return None


def _describe_other_architecture(arch: str) -> str:
    return (
        f"The machines need a node image for {arch}. Any pod that selects no architecture may land on them, also a "
        f"DaemonSet's, and crashes if its image is not built for {arch}."
    )


def _build_copy(pools: NodePools, pool: PoolStatus, edit: PoolEdit, suffix: str) -> PoolEdit:
    change = replace(edit.change, copy_as=_choose_name(pools, pool, suffix))
    new_nodes = node_templates.build_template_nodes(pools, pool, edit.size, change)
    return edit._replace(change=change, new_nodes=new_nodes, titles=[], cost=_COPY_COST)


def _choose_name(pools: NodePools, pool: PoolStatus, suffix: str) -> str:
    taken = {other.spec.name for other in pools.pools}
    # The name of an AKS pool is at most twelve letters and digits.
    stem = f"{pool.spec.name[:6]}{suffix[:5]}" if pool.spec.platform == "aks" else f"{pool.spec.name}-{suffix}"
    names = (f"{stem}{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def describe_copy(change: PoolChange, node_count: int) -> str:
    nodes = format_count(node_count, "node")
    if change.zone:
        return f"add a pool {change.copy_as} with {nodes} in zone {change.zone}"
    return f"add a pool {change.copy_as} with {nodes} of type {change.machine_type}"
