"""Edits with which a pool's nodes would suit a pod: a label, a larger machine type, or one taint less.

`pools.py` makes the moves from these.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from unpend.catalog.machine_labels import with_labels_of_type
from unpend.catalog.platforms import managed_platform_of
from unpend.catalog.pool_definitions import MachineType, PoolChange
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeIndex, positions_in
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption
from unpend.fixes.moves.move import StuckPod
from unpend.fixes.moves.nodes import build_taint_removal, find_settable_label
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.nodes import Node, Taint
from unpend.model.objects.pods import Pod
from unpend.model.patches import PatchOperation, compute_patch, make_set_operation
from unpend.model.requests import compute_requests
from unpend.model.selectors import Requirement
from unpend.pools import bin_packing, node_templates
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import NodeSize, estimate_node_size
from unpend.scheduling import blockers
from unpend.scheduling.node_selection import find_nodes_selected_by
from unpend.text.english import format_amount, format_list

_LARGER_TYPE_COST = 4.4
_FAR_LARGER_TYPE_COST = 20.0
_DROP_TAINTS_COST = 4.6
_ADD_LABEL_COST = 5.0
# It only puts nodes in further zones behind the same number in the first ones.
_FURTHER_ZONES_COST = 0.05
# A type with more than so many times the CPUs or the memory of the old one is far larger.
_MAX_USUAL_GROWTH = 4


class PoolEdit(NamedTuple):
    """A pool as it would be after a change. The change may be empty, if the pool's nodes suit the pod already."""

    change: PoolChange
    size: NodeSize
    # A new node of the pool for each zone in which it should grow.
    new_nodes: list[Node]
    # A clause for each thing that is changed.
    titles: list[str]
    cost: float
    is_far_larger: bool = False
    # Sentences on what else its new machines need.
    cautions: tuple[str, ...] = ()
    # Whether other workloads may fail on its new machines.
    endangers_others: bool = False

    @property
    def is_last_resort(self) -> bool:
        """Whether every machine of the pool gives way to a far larger one, or other workloads are put at risk."""
        return self.endangers_others or (self.is_far_larger and not self.change.copy_as)


class _LargerType(NamedTuple):
    name: str
    memory: int
    size: NodeSize
    is_far_larger: bool


def list_pool_edits(stuck: StuckPod, option: ScaleUpOption) -> Iterator[PoolEdit]:
    """Yields the least edit with which a new node of the pool would take the pod, and then its variants.

    The first edit leaves the pool's taints to the next simulation, where the pod may come to tolerate them.
    """
    edit = _edit_labels_and_type(stuck, option)
    if edit is None:
        return
    yield edit

    if not edit.titles and stuck.unplaced_count > 1:
        # Further replicas may have their volumes in the other zones.
        other_nodes = [node for node in option.machine_choice.nodes if node not in option.new_nodes]
        if other_nodes:
            yield edit._replace(new_nodes=[*option.new_nodes, *other_nodes], cost=edit.cost + _FURTHER_ZONES_COST)

    pool = option.pool_status
    taints = tuple(
        blocker.taint for blocker in option.filter_blockers if isinstance(blocker, blockers.UntoleratedTaint)
    )
    if taints and set(taints) <= set(pool.spec.user_taints):
        yield _with_taints_dropped(stuck.view.pools, pool, edit, taints)


def _edit_labels_and_type(stuck: StuckPod, option: ScaleUpOption) -> PoolEdit | None:
    """Returns None if a new node has a blocker that is neither a taint nor removed by a label or a larger type."""
    pools = stuck.view.pools
    pool = option.pool_status
    size = option.machine_choice.size
    has_blockers_beyond_filters = len(option.node_blockers) > len(option.filter_blockers)
    if size is None or has_blockers_beyond_filters:
        return None
    labels = _find_missing_labels(pools, option)
    if labels is None:
        return None
    change = PoolChange(pool.spec, added_labels=tuple(labels))
    titles = [f"give pool {pool.spec.name} the label {key}={value}" for key, value in labels]
    cost = _ADD_LABEL_COST * len(labels)
    is_far_larger = False

    if any(isinstance(blocker, blockers.InsufficientResource) for blocker in option.filter_blockers):
        larger = _find_smallest_type_that_fits(pools, pool, stuck.pod, option.new_nodes[0])
        if larger is None:
            return None
        change = replace(change, machine_type=larger.name)
        size, is_far_larger = larger.size, larger.is_far_larger
        cost += _FAR_LARGER_TYPE_COST if is_far_larger else _LARGER_TYPE_COST
        memory = format_amount("memory", larger.memory)
        titles.append(f"change pool {pool.spec.name} from {pool.spec.machine_type} to {larger.name} ({memory})")

    new_nodes = node_templates.build_template_nodes(pools, pool, size, change) if titles else option.new_nodes
    return PoolEdit(change, size, new_nodes, titles, cost, is_far_larger)


def _find_missing_labels(pools: NodePools, option: ScaleUpOption) -> list[tuple[str, str]] | None:
    """Returns a label for each blocker other than size and taints, or None if one of them has no such label."""
    labels = []
    for blocker in option.filter_blockers:
        if isinstance(blocker, (blockers.InsufficientResource, blockers.UntoleratedTaint)):
            continue
        if not isinstance(blocker, blockers.NodeAffinityMismatch) or not isinstance(blocker.wanted, Requirement):
            return None
        label = _find_label_for_pool(pools, option.pool_status, blocker.wanted)
        if label is None:
            return None
        labels.append(label)
    return labels


def _find_label_for_pool(pools: NodePools, pool: PoolStatus, wanted: Requirement) -> tuple[str, str] | None:
    if not pool.is_defined_in_files or pool.karpenter_pool or pool.spec.control_plane:
        return None
    nodes = pools.cluster.nodes
    if wanted.key in pool.spec.labels or nodes.by_label(wanted.key).nodes_with_domain & pool.nodes:
        return None
    defined_values = (other.spec.labels.get(wanted.key) for other in pools.real_pools)
    if nodes.match_requirement(wanted) or any(value and wanted.accepts(value) for value in defined_values):
        # Other nodes have the label, or will have it, so the pod is meant for those.
        return None
    return find_settable_label(pools.cluster, wanted)


def does_platform_choose_machines(pools: NodePools, pool: PoolStatus) -> bool:
    return pool.spec.autoscaler == "karpenter" or any(map(managed_platform_of, list_pool_nodes(pools, pool)))


def _find_smallest_type_that_fits(pools: NodePools, pool: PoolStatus, pod: Pod, new_node: Node) -> _LargerType | None:
    """Finds a machine type on which the pod fits beside the DaemonSets, unless the platform chooses the types."""
    machine = pools.catalog.find(pool.spec.machine_type or "")
    if not machine or does_platform_choose_machines(pools, pool):
        return None
    for larger in pools.catalog.list_larger_types(machine, pool.spec.location):
        if size := find_size_if_pod_fits(pools, pool, pod, new_node, larger):
            growth = max(larger.cpu / machine.cpu, larger.memory / machine.memory)
            return _LargerType(larger.name, larger.memory, size, growth > _MAX_USUAL_GROWTH)
    return None


def find_size_if_pod_fits(
    pools: NodePools, pool: PoolStatus, pod: Pod, new_node: Node, machine: MachineType
) -> NodeSize | None:
    """The size that `new_node` can count on with this type, if the pod then fits it and still selects it."""
    size = estimate_node_size(pools, pool, machine.name)
    if not size or any(size.allocatable_of(resource) < needed for resource, needed in compute_requests(pod).items()):
        return None
    safe_size = size.with_safety_margin()
    resized = replace(new_node, status=replace(new_node.status, allocatable=safe_size.allocatable))
    if not bin_packing.can_fit_pod(bin_packing.compute_free_on_new_node(pools.cluster, resized), pod):
        return None
    return safe_size if _keeps_selectors_met([pod], new_node, machine) else None


def would_strand_pods(pools: NodePools, pool: PoolStatus, edit: PoolEdit) -> bool:
    """Whether a pod that runs in the pool selects its nodes by a label that the edit's machine type changes."""
    type_name = edit.change.machine_type
    return bool(type_name) and not pools.cluster.cached(_suits_pool, pools, pool, type_name)


def _suits_pool(cluster: Cluster, pools: NodePools, pool: PoolStatus, type_name: str) -> bool:
    machine = pools.catalog.find(type_name)
    return machine is not None and all(
        _keeps_selectors_met(cluster.assigned_pods.on_node(node), cluster.nodes[node], machine)
        for node in positions_in(pool.nodes)
    )


def _keeps_selectors_met(pods: Iterable[Pod], node: Node, machine: MachineType) -> bool:
    """Whether each pod that selects the node would also select it with the labels of this type."""
    labels = with_labels_of_type(node.metadata.labels, machine)
    before = NodeIndex([node])
    after = NodeIndex([replace(node, metadata=replace(node.metadata, labels=labels))])
    return all(find_nodes_selected_by(pod, after) or not find_nodes_selected_by(pod, before) for pod in pods)


def _with_taints_dropped(pools: NodePools, pool: PoolStatus, edit: PoolEdit, taints: tuple[Taint, ...]) -> PoolEdit:
    change = replace(edit.change, dropped_taints=taints)
    return edit._replace(
        change=change,
        new_nodes=node_templates.build_template_nodes(pools, pool, edit.size, change),
        titles=[*edit.titles, f"drop the taint {format_list(map(str, taints))} from pool {pool.spec.name}"],
        cost=edit.cost + _DROP_TAINTS_COST,
    )


def list_pool_nodes(pools: NodePools, pool: PoolStatus) -> list[Node]:
    return [pools.cluster.nodes[position] for position in positions_in(pool.nodes)]


def change_existing_nodes(pools: NodePools, pool: PoolStatus, edit: PoolEdit) -> list[Change]:
    """Carries an edit over to the pool's nodes, as a definition's labels and taints do not reach nodes that exist."""
    changes: list[Change] = []
    for node in list_pool_nodes(pools, pool):
        changes += _change_labels_and_taints(node, pools.original_cluster.get(Node, node.name), edit.change)
        if edit.change.machine_type and (machine := pools.catalog.find(edit.change.machine_type)):
            changes.append(_assume_resized(node, machine, edit.new_nodes[0]))
    return changes


def _change_labels_and_taints(node: Node, actual_node: Node | None, change: PoolChange) -> Iterator[Change]:
    """Patches what the cluster has now, and only assumes the rest.

    The two differ for the `pools` command, where `node` is as its definition would leave it.
    """
    patched: list[PatchOperation] = []
    assumed: list[PatchOperation] = []
    document = to_document(node)
    labels = [make_set_operation(document, ("metadata", "labels", key), value) for key, value in change.added_labels]
    if actual_node:
        patched += labels
    else:
        assumed += labels
    # The last taint goes first, so that the others keep their indexes.
    for index, taint in reversed(list(enumerate(node.spec.taints))):
        if taint not in change.dropped_taints:
            continue
        if actual_node and taint in actual_node.spec.taints:
            patched += build_taint_removal(taint, index)
        else:
            assumed += build_taint_removal(taint, index)
    if assumed:
        yield Change("assume", reference_to(node), assumed)
    if patched:
        yield Change("patch", reference_to(node), patched)


def _assume_resized(node: Node, machine: MachineType, node_of_new_size: Node) -> Change:
    document = to_document(node)
    new_status = to_document(node_of_new_size)["status"]
    patch = [
        make_set_operation(document, ("status", field), new_status[field])
        for field in ("allocatable", "capacity")
        if field in new_status
    ]
    labels = node.metadata.labels
    patch += compute_patch(labels, with_labels_of_type(labels, machine), ("metadata", "labels"))
    return Change("assume", reference_to(node), patch)
