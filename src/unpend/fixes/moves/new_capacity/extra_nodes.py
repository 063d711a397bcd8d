"""The move that adds a node in a volume's zone, in a cluster whose nodes show no sign of a pool.

Nothing says how such nodes are made, so the fix only describes the one that was simulated. `pool_copies.py` serves
clusters that have pools.
"""

from collections.abc import Iterator, Sequence

from unpend.catalog.platforms import is_editable_node
from unpend.catalog.pool_definitions import PoolChange
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.volumes.unreachable import list_wanted_zones
from unpend.fixes.moves.move import Impact, Move, StuckPod
from unpend.fixes.moves.new_capacity import pool_growth
from unpend.fixes.moves.new_capacity.pool_edits import PoolEdit
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.nodes import REGION_LABEL, ZONE_LABEL
from unpend.pools import node_templates
from unpend.pools.node_sizes import estimate_node_size


def suggest_nodes_in_zone(stuck: StuckPod, groups: Sequence[BlockedNodes]) -> Iterator[Move]:
    """Adds a node like the closest one of a group, if the volume's zone has none at all."""
    for group in groups:
        zones = [zone for blocker in group.blockers for zone in list_wanted_zones(blocker)]
        if zones and group.closest_node < len(stuck.view.pools.cluster.nodes):
            yield from _suggest_copies_of_node(stuck, group.closest_node, zones)


def _suggest_copies_of_node(stuck: StuckPod, position: int, zones: Sequence[str]) -> Iterator[Move]:
    pools, nodes = stuck.view.pools, stuck.cluster.nodes
    model = nodes[position]
    pool = pools.pool_of_node(position)
    if pool is None or pool.spec.control_plane or not is_editable_node(model):
        return
    size = estimate_node_size(pools, pool, pool.spec.machine_type)
    if size is None or ZONE_LABEL not in model.metadata.labels:
        return
    for zone in zones:
        # A volume in another region is out of reach of the whole cluster.
        if zone in nodes.by_label(ZONE_LABEL).domains or not _is_in_same_region(zone, model.metadata.labels):
            continue
        change = PoolChange(pool.spec, count=1, zone=zone)
        [node] = node_templates.build_template_nodes(pools, pool, size, change)
        machines = pool_growth.describe_new_machines(pools, PoolEdit(change, size, [node], [], 0), 1)
        yield Move(
            key=("new node", zone),
            title=f"add a node like {model.name} in zone {zone}",
            risk="medium",
            cost=pool_growth.MANUAL_GROWTH_COST,
            impact=Impact.COSTS_MONEY,
            side_effects=(machines, "The pod can then run only on that node, and waits whenever it is down."),
            added_nodes=[Change("assume", reference_to(node), manifest=to_document(node))],
            pool_change=change,
            opens_nodes=True,
        )


def _is_in_same_region(zone: str, labels: dict[str, str]) -> bool:
    """Without a region's label, the zones of a region are taken to differ only in their last character."""
    return zone.startswith(labels.get(REGION_LABEL) or labels[ZONE_LABEL][:-1])
