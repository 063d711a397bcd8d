"""Moves on a node pool: more nodes, a higher maximum, a larger machine, a label or a taint.

For each pool, `pool_edits.py` finds the edits with which its nodes would suit the pod. An edit is a move by itself if
it changes the nodes that exist, and also makes a move with each number of new nodes that `pool_growth.py` finds.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import cycle, islice

import msgspec
from msgspec.structs import replace

from unpend.catalog.pool_definitions import PoolChange
from unpend.diagnosis.node_health import find_lost_zones
from unpend.diagnosis.unscheduled.autoscaler_events import find_autoscaler_event, reconcile_with_autoscaler_event
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption, list_scale_up_options
from unpend.fixes.moves.move import Impact, LowerBound, Move, StuckPod
from unpend.fixes.moves.new_capacity import pool_growth
from unpend.fixes.moves.new_capacity.pool_edits import (
    PoolEdit,
    change_existing_nodes,
    list_pool_edits,
    list_pool_nodes,
    would_strand_pods,
)
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.nodes import ZONE_LABEL, Node
from unpend.model.patches import make_set_operation
from unpend.pools import node_templates
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.simulation.pinning import pinned_node_of
from unpend.text.english import format_list
from unpend.view import ClusterView

# What an autoscaler does by itself, and a label or a taint on nodes that exist, add nothing to the bill.
AUTOSCALED_POOL_BOUND = LowerBound("low", pool_growth.AUTOSCALER_GROWTH_COST, Impact.FREE)
MANUAL_POOL_BOUND = LowerBound("medium", pool_growth.MANUAL_GROWTH_COST, Impact.FREE)
# So many new nodes add 1 to a move's cost. That is little more than putting the smaller numbers first.
_NODES_PER_UNIT_OF_COST = 100

# A simulation with new nodes schedules every waiting pod, so with more workloads than this `why` leaves them to `fix`.
MAX_WORKLOADS_FOR_POOL_MOVES = 20
_MAX_CLAUSES_IN_TITLE = 9


def has_too_many_waiting_workloads(view: ClusterView) -> bool:
    """Whether trying new nodes against every waiting pod would take too long for a quick answer."""
    if not view.pools.real_pools:
        return False
    workloads: set[Hashable] = set()
    for pod in view.scheduler.unschedulable_pods:
        workloads.add(pod.controller or pod.full_name)
        if len(workloads) > MAX_WORKLOADS_FOR_POOL_MOVES:
            return True
    return False


def suggest_pool_changes(stuck: StuckPod, *, autoscaled: bool) -> Iterator[Move]:
    """Suggests moves on the pools that have an autoscaler, or on those that have none."""
    pools = stuck.view.pools
    has_added_nodes = len(stuck.cluster.nodes) != len(pools.cluster.nodes)
    if has_added_nodes or stuck.pod in stuck.state.displaced:
        return
    if autoscaled and not stuck.may_add_nodes:
        return
    if not any(bool(pool.spec.autoscaler) == autoscaled for pool in pools.real_pools):
        return
    options = reconcile_with_autoscaler_event(
        list_scale_up_options(stuck.view, stuck.pod), find_autoscaler_event(stuck.view, stuck.pod)
    )
    for option in _list_distinct_options(options, autoscaled=autoscaled):
        edits = list(list_pool_edits(stuck, option))
        for edit in edits:
            yield from _suggest_moves_with_edit(stuck, option, edit)
        may_need_copy = not edits or stuck.pod.claim_names or any(edit.change.machine_type for edit in edits)
        if stuck.may_add_nodes and may_need_copy and not pinned_node_of(stuck.pod):
            yield from _suggest_copies(stuck, option, edits, options)


def _list_distinct_options(options: Sequence[ScaleUpOption], *, autoscaled: bool) -> Iterator[ScaleUpOption]:
    """Keeps the options of the pools for which it is certain what a new node would do."""
    seen: set[Hashable] = set()
    for option in options:
        spec = option.pool_status.spec
        is_unused_control_plane = spec.control_plane and not spec.count and not option.pool_status.nodes
        if bool(spec.autoscaler) != autoscaled or option.doubts or is_unused_control_plane:
            continue
        # Control plane pools usually differ only in their location, and one of them is enough.
        identity = (spec.machine_type, spec.taints, spec.count) if spec.control_plane else spec.name
        if identity not in seen:
            seen.add(identity)
            yield option


def _suggest_moves_with_edit(stuck: StuckPod, option: ScaleUpOption, edit: PoolEdit) -> Iterator[Move]:
    pool = option.pool_status
    edit = _without_lost_zones(stuck, edit)
    if not edit.new_nodes or would_strand_pods(stuck.view.pools, pool, edit):
        return
    node_changes = change_existing_nodes(stuck.view.pools, pool, edit)
    if pool.spec.control_plane:
        yield from _suggest_control_plane_change(stuck.view.pools, pool, edit, node_changes)
        return
    if node_changes:
        yield _build_move(edit, node_changes, pool_growth.describe_resize(stuck.view.pools, pool, edit))
    if stuck.may_add_nodes and pool_growth.can_grow(option):
        yield from _suggest_new_nodes(stuck, option, edit, node_changes)


def _without_lost_zones(stuck: StuckPod, edit: PoolEdit) -> PoolEdit:
    lost_zones = stuck.view.cluster.cached(find_lost_zones)
    return edit._replace(new_nodes=[node for node in edit.new_nodes if _get_zone(node) not in lost_zones])


def _get_zone(node: Node) -> str:
    return node.metadata.labels.get(ZONE_LABEL, "")


def _suggest_copies(
    stuck: StuckPod, option: ScaleUpOption, edits: Sequence[PoolEdit], options: Sequence[ScaleUpOption]
) -> Iterator[Move]:
    from unpend.fixes.moves.new_capacity import pool_copies

    for copy in pool_copies.list_copies(stuck, option, edits, options):
        edit = _without_lost_zones(stuck, copy)
        if not edit.new_nodes:
            continue
        for node_count in pool_growth.list_node_counts(stuck, edit.new_nodes[0]):
            sized = edit._replace(
                change=replace(edit.change, count=node_count),
                titles=[pool_copies.describe_copy(edit.change, node_count)],
                cost=edit.cost + node_count / _NODES_PER_UNIT_OF_COST,
            )
            machines = pool_growth.describe_new_machines(stuck.view.pools, edit, node_count)
            move = _build_move(sized, [], machines, *edit.cautions)
            yield move._replace(
                key=("new pool", option.pool_status.spec.name), added_nodes=_assume_new_nodes(edit, node_count)
            )


def _suggest_new_nodes(
    stuck: StuckPod, option: ScaleUpOption, edit: PoolEdit, node_changes: list[Change]
) -> Iterator[Move]:
    pools = stuck.view.pools
    for node_count in pool_growth.list_node_counts(stuck, edit.new_nodes[0]):
        growth = pool_growth.plan_growth(pools, option, edit.change, node_count)
        if growth is None:
            continue
        grown = edit._replace(
            change=growth.change,
            titles=[*edit.titles, growth.title],
            cost=edit.cost + growth.cost + node_count / _NODES_PER_UNIT_OF_COST,
        )
        move = _build_move(
            grown,
            [*node_changes, *growth.limit_changes, *_assume_multi_node_taints(pools)],
            pool_growth.describe_new_machines(pools, edit, node_count),
            pool_growth.describe_resize(pools, option.pool_status, edit),
            _warn_of_other_zones(stuck, option, edit),
        )
        is_left_to_autoscaler = growth.change == PoolChange(option.pool_status.spec) and not growth.limit_changes
        yield move._replace(
            risk="low" if is_left_to_autoscaler else move.risk,
            impact=Impact.FREE if is_left_to_autoscaler else max(move.impact, Impact.COSTS_MONEY),
            added_nodes=_assume_new_nodes(edit, node_count),
        )


def _suggest_control_plane_change(
    pools: NodePools, pool: PoolStatus, edit: PoolEdit, node_changes: list[Change]
) -> Iterator[Move]:
    """Changes a pool of one machine, or adds such a pool, as restarting several machines together takes etcd down."""
    if not edit.titles or not pool.is_defined_in_files:
        return
    if max(pool.target_size, pool.spec.count or 0) == 1:
        yield _build_move(edit, node_changes, pool_growth.describe_resize(pools, pool, edit))
        return
    differences = [f"without the taint {taint}" for taint in edit.change.dropped_taints]
    if edit.change.machine_type:
        differences.insert(0, f"of type {edit.change.machine_type}")
    if not differences:
        return
    name = f"{pool.spec.name}-2"
    copy = edit._replace(
        change=replace(edit.change, count=1, copy_as=name),
        titles=[f"add a control plane pool {name} with one machine {format_list(differences)}"],
    )
    yield _build_move(copy, _assume_new_nodes(edit, 1), pool_growth.describe_new_machines(pools, edit, 1))


def _build_move(edit: PoolEdit, changes: Sequence[Change], *effects: str) -> Move:
    """`effects` are further side effects, of which the empty ones are dropped."""
    spec = edit.change.pool
    side_effects = list(filter(None, effects))
    if edit.size.is_estimated:
        side_effects.append("The new size is an estimate from the machine type, less a margin.")
    if not spec.control_plane:
        taints = edit.change.dropped_taints
        side_effects += [f"Without the taint {taint}, any pod may land on these nodes." for taint in taints]
    return Move(
        # Dropping a taint counts as another setting, so that it is listed beside a fix that keeps the taint.
        key=("pool", spec.name, bool(edit.change.dropped_taints)),
        title=format_list(edit.titles, _MAX_CLAUSES_IN_TITLE),
        risk="high" if edit.is_last_resort else "medium",
        cost=edit.cost,
        impact=_judge_impact(edit),
        side_effects=tuple(side_effects),
        changes_before=changes,
        pool_change=edit.change,
        opens_nodes=True,
    )


def _judge_impact(edit: PoolEdit) -> Impact:
    # Without its taint, a pool is no longer kept for its own work.
    if edit.change.dropped_taints or edit.is_last_resort:
        return Impact.WEAKENS_GUARANTEE
    return Impact.COSTS_MONEY if edit.change.machine_type or edit.change.copy_as else Impact.FREE


def _warn_of_other_zones(stuck: StuckPod, option: ScaleUpOption, edit: PoolEdit) -> str:
    """Names the zones that the pod needs. An autoscaler would choose one of them, but a higher count does not."""
    pool = option.pool_status
    zones = list(map(_get_zone, edit.new_nodes))
    other_zones = {_get_zone(node) for node in option.machine_choice.nodes}.difference(zones)
    if pool.spec.autoscaler or not other_zones:
        return ""
    opening = f"The new nodes must be in {format_list(zones, last='or')}"
    if pool.has_unknown_zones:
        return f"{opening}, and the pool's definition does not say which zones it has."
    if lost_zones := sorted(other_zones.intersection(stuck.view.cluster.cached(find_lost_zones))):
        return f"{opening}: the pool also spans {format_list(lost_zones)}, where every node is down."
    return f"{opening}, and the pool also spans other zones."


def _assume_new_nodes(edit: PoolEdit, node_count: int) -> list[Change]:
    """Returns so many new nodes, taking the edit's zones in turn."""
    changes = []
    for number, template in enumerate(islice(cycle(edit.new_nodes), node_count), start=1):
        node = node_templates.with_node_name(template, f"{template.name}-{number}")
        changes.append(Change("assume", reference_to(node), manifest=to_document(node)))
    return changes


def _assume_multi_node_taints(pools: NodePools) -> Iterator[Change]:
    """Yields the taints that come with a second machine: kube-hetzner leaves only a lone control plane open."""
    for pool in pools.pools:
        if not pool.spec.multi_node_taints:
            continue
        for node in list_pool_nodes(pools, pool):
            taints = list(dict.fromkeys(node.spec.taints + pool.spec.multi_node_taints))
            patch = [make_set_operation(to_document(node), ("spec", "taints"), msgspec.to_builtins(taints))]
            yield Change("assume", reference_to(node), patch)
