"""A pool, as the JSON contract has it."""

from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.pools import node_templates
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import estimate_node_size
from unpend.report.contract import Amounts, PoolEntry, TaintEntry
from unpend.simulation.new_nodes import list_daemon_and_static_pods
from unpend.text.english import format_amount


def build_pool_entry(fleet: NodePools, live: PoolStatus) -> PoolEntry:
    pool = live.spec
    size = None if live.karpenter_pool else estimate_node_size(fleet, live, pool.machine_type)
    nodes = node_templates.build_template_nodes(fleet, live, size)
    landing = [pod for _, pod in list_daemon_and_static_pods(fleet.cluster, nodes[:1])]
    figures = [
        (
            size.capacity_of(name),
            size.allocatable_of(name),
            max(size.allocatable_of(name) - node_templates.sum_requests(landing, name), 0),
        )
        if size
        else (None,) * 3
        for name in ("cpu", "memory")
    ]
    capacity, allocatable, room = (
        Amounts(
            *(
                None if value is None else format_amount(name, value)
                for name, value in zip(("cpu", "memory"), pair, strict=True)
            )
        )
        for pair in zip(*figures, strict=True)
    )
    labels = node_templates.find_common_labels(nodes)
    unsized = [f"the size of {pool.machine_type}"] if pool.machine_type and not size else []
    return PoolEntry(
        name=pool.name,
        source=pool.origin.kind,
        machine_type=pool.machine_type,
        min=pool.min,
        max=pool.max,
        nodes=live.nodes.bit_count(),
        autoscaler=pool.autoscaler or None,
        labels={key: labels[key] for key in sorted(labels) if key != HOSTNAME_LABEL},
        taints=[TaintEntry(one.key, one.value, one.effect) for one in nodes[0].spec.taints],
        capacity=capacity,
        allocatable=allocatable,
        room=room,
        estimated=bool(size and size.is_estimated),
        unknown=[*pool.unknown_values, *unsized],
    )
