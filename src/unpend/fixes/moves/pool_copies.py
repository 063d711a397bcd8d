"""A new pool beside an old one: in the zone of a volume, or with larger machines that only this pod needs.

The node groups of EKS and AKS cannot gain a zone, and a pool that spans zones may replace a node in another one. So a
volume's zone gets a pool of its own. `pools.py` makes the moves from these edits.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from unpend.catalog.pool_definitions import MANAGED_CLOUDS, PoolChange
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption
from unpend.diagnosis.volumes.unreachable import list_wanted_zones
from unpend.fixes.moves.move import StuckPod
from unpend.fixes.moves.pool_edits import PoolEdit, does_platform_choose_machines, would_strand_pods
from unpend.model.objects.nodes import REGION_LABEL, ZONE_LABEL
from unpend.pools import node_templates
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.text.english import format_count

_COPY_COST = 4.8


def list_copies(
    stuck: StuckPod, option: ScaleUpOption, edits: Sequence[PoolEdit], options: Sequence[ScaleUpOption]
) -> Iterator[PoolEdit]:
    """Yields copies of the pool that may take the pod. `edits` are its own, and `options` those of all pools."""
    pools, pool = stuck.view.pools, option.pool_status
    if (
        pool.spec.platform not in MANAGED_CLOUDS
        or pool.spec.control_plane
        or does_platform_choose_machines(pools, pool)
    ):
        return
    if edits and pool.nodes and (edits[0].is_far_larger or would_strand_pods(pools, pool, edits[0])):
        yield _build_copy(pools, pool, edits[0], "large")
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
