"""How many nodes a pool should add for a workload, what has to change before it can, and what machines they are.

`pools.py` makes the moves from this.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.pool_definitions import PoolChange
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption
from unpend.fixes.moves.move import StuckPod
from unpend.fixes.moves.new_capacity.pool_edits import PoolEdit
from unpend.model.documents import to_document
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.model.patches import make_set_operation
from unpend.model.quantities import to_scheduler_units
from unpend.model.requests import compute_request
from unpend.pools import bin_packing, karpenter
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import NodeSize
from unpend.simulation import binding
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.text.english import (
    format_amount,
    format_count,
    format_list,
    format_named_amount,
    format_quantity,
    format_quote,
)

AUTOSCALER_GROWTH_COST = 0.4
_RAISE_AUTOSCALER_LIMIT_COST = 3.0
MANUAL_GROWTH_COST = 4.2

NVIDIA_GPU = "nvidia.com/gpu"
_MAX_NEW_NODES = 100
# An estimate of the count may fall short, as when replicas avoid each other. So many counts from it upwards are tried.
_COUNTS_TO_TRY = 3


class PoolGrowth(NamedTuple):
    """What lets a pool have some more nodes."""

    title: str
    cost: float
    # The edit of the pool's definition, with its new count or maximum if it needs one.
    change: PoolChange
    # The patch of a Karpenter NodePool's limits.
    limit_changes: Sequence[Change] = ()


def can_grow(option: ScaleUpOption) -> bool:
    """Whether nothing keeps the pool at its size, other than a maximum that a fix could raise."""
    pool = option.pool_status
    if any(blocker.code != "max-size" for blocker in option.pool_blockers):
        return False
    if pool.karpenter_pool and pool.karpenter_pool.spec.replicas is not None:
        return False
    return pool.spec.max is None or bool(pool.spec.autoscaler) or pool.is_defined_in_files


def list_node_counts(stuck: StuckPod, new_node: Node) -> list[int]:
    """Lists the numbers of such nodes that are worth a simulation: the estimate, a few more, and one for each pod."""
    estimate = _estimate_node_count(stuck, new_node)
    if not estimate:
        return []
    counts = {*range(estimate, estimate + _COUNTS_TO_TRY), max(stuck.unplaced_count, estimate)}
    return sorted(count for count in counts if count <= _MAX_NEW_NODES)


def _estimate_node_count(stuck: StuckPod, new_node: Node) -> int:
    """Packs the workload's pods with all other waiting pods that could take the nodes first. It is 0 if none fits."""
    free = bin_packing.compute_free_on_new_node(stuck.view.pools.cluster, new_node)
    if not bin_packing.can_fit_pod(free, stuck.pod):
        return 0
    pods = [stuck.pod for _ in range(stuck.unplaced_count)] + _list_competing_pods(stuck, new_node)
    pods.sort(key=lambda pod: (-compute_request(pod, "cpu"), -compute_request(pod, "memory")))
    return max(bin_packing.pack_first_fit(free, pods), default=-1) + 1


def _list_competing_pods(stuck: StuckPod, new_node: Node) -> list[Pod]:
    """Lists the waiting pods of other workloads that the scheduler could put on the new node."""
    scheduler = stuck.view.scheduler
    cluster = stuck.view.pools.cluster
    fitting_pods = bin_packing.filter_pods_that_fit(cluster, new_node, scheduler.unschedulable_pods)
    if not fitting_pods:
        return []
    grown_cluster = cluster.cached(with_joined_nodes, (new_node,))

    def can_land_on_new_node(pod: Pod) -> bool:
        # Labels, taints and resources have been checked, and most pods need nothing else.
        if binding.competes_only_for_resources(pod):
            return True
        result = scheduler.schedule(pod, grown_cluster)
        return bool(result and result.feasible_nodes & grown_cluster.nodes.named(new_node.name))

    return [pod for pod in fitting_pods if pod not in stuck.target.unscheduled_pods and can_land_on_new_node(pod)]


def plan_growth(pools: NodePools, option: ScaleUpOption, change: PoolChange, node_count: int) -> PoolGrowth | None:
    """Adds to `change` what the pool needs for so many more nodes. Returns None if no change is known to help."""
    if growth := _raise_karpenter_limits(pools, option, change, node_count):
        return growth
    pool = option.pool_status
    spec = pool.spec
    new_size = pool.target_size + node_count
    if not spec.autoscaler:
        if option.pool_blockers and not pool.is_defined_in_files:
            # Only an event tells that it is autoscaled, and at its maximum.
            title = f"raise the maximum of pool {spec.name} to {new_size}"
            return PoolGrowth(title, MANUAL_GROWTH_COST, replace(change, max=new_size))
        return _raise_count(pool, change, node_count)
    if spec.max is not None and new_size > spec.max:
        title = f"raise the maximum of pool {spec.name} from {spec.max} to {new_size}"
        return PoolGrowth(title, _RAISE_AUTOSCALER_LIMIT_COST, replace(change, max=new_size))
    if option.pool_blockers:
        return None
    title = f"let the autoscaler add {format_count(node_count, 'node')} to pool {spec.name}"
    return PoolGrowth(title, AUTOSCALER_GROWTH_COST, change)


def _raise_count(pool: PoolStatus, change: PoolChange, node_count: int) -> PoolGrowth:
    spec = pool.spec
    new_count = max(pool.target_size, spec.count or 0) + node_count
    title = f"add {format_count(node_count, 'node')} to pool {spec.name}"
    change = replace(change, count=new_count)
    # An EKS group has bounds even where no autoscaler is installed.
    if spec.max is not None and spec.min != spec.max and new_count > spec.max:
        title += f", raising its maximum from {spec.max} to {new_count}"
        change = replace(change, max=new_count)
    return PoolGrowth(title, MANUAL_GROWTH_COST, change)


def _raise_karpenter_limits(
    pools: NodePools, option: ScaleUpOption, change: PoolChange, node_count: int
) -> PoolGrowth | None:
    """Returns None if the pool is not Karpenter's, or if its limits allow the new nodes."""
    pool = option.pool_status
    node_pool = pool.karpenter_pool
    machine = option.machine_choice.machine
    if not node_pool or not machine:
        return None
    new_limits = {}
    for resource, limit in sorted(node_pool.spec.limits.items()):
        capacity = karpenter.machine_capacity_of(machine, resource)
        needed = karpenter.compute_pool_usage(pools, pool, node_pool, resource) + node_count * capacity
        if capacity and needed > to_scheduler_units(resource, limit):
            new_limits[resource] = format_quantity(resource, needed, round_up=True)
    if not new_limits:
        return None
    document = to_document(node_pool)
    patch = [
        make_set_operation(document, ("spec", "limits", resource), limit) for resource, limit in new_limits.items()
    ]
    raises = format_list(f"{resource} to {limit}" for resource, limit in new_limits.items())
    nodes = format_count(node_count, "node")
    title = f"raise the limit of NodePool {pool.spec.name} for {raises}, so that it adds {nodes}"
    return PoolGrowth(title, _RAISE_AUTOSCALER_LIMIT_COST, change, [Change("patch", reference_to(node_pool), patch)])


def describe_new_machines(pools: NodePools, edit: PoolEdit, node_count: int) -> str:
    """Says what whoever approves the new nodes has to pay for."""
    machine_type = edit.new_nodes[0].metadata.labels.get(INSTANCE_TYPE_LABEL)
    machines = format_count(node_count, f"{format_quote(machine_type)} machine" if machine_type else "machine")
    each = " each" if node_count > 1 else ""
    return f"It adds {machines} with {format_list(_list_amounts(pools, machine_type, edit.size))}{each}."


def describe_resize(pools: NodePools, pool: PoolStatus, edit: PoolEdit) -> str:
    """Says how much the pool's live machines grow. Empty if none does."""
    old_type, new_type = pool.spec.machine_type, edit.change.machine_type
    if not new_type or not pool.nodes:
        return ""
    old, new = _list_amounts(pools, old_type, edit.size), _list_amounts(pools, new_type, edit.size)
    lost, gained = [amount for amount in old if amount not in new], [amount for amount in new if amount not in old]
    if not lost or not gained:
        lost, gained = old, new
    sizes = f"from {format_list(lost)} to {format_list(gained)}"
    node_count = pool.nodes.bit_count()
    subject = f"Each of the pool's {node_count} machines" if node_count > 1 else "The pool's machine"
    return f"{subject} grows {sizes}."


def _list_amounts(pools: NodePools, machine_type: str | None, measured: NodeSize) -> list[str]:
    """Gives the size under which the type is sold or, for a type that is not known, what a node reports."""
    if machine := pools.catalog.find(machine_type or ""):
        cpu, memory, devices = machine.cpu, machine.memory, machine.devices
    else:
        cpu, memory, devices = measured.capacity_of("cpu"), measured.capacity_of("memory"), {}
    amounts = [format_named_amount("cpu", cpu), f"{format_amount('memory', memory)} of memory"]
    if gpu_count := devices.get(NVIDIA_GPU) or measured.capacity_of(NVIDIA_GPU):
        amounts.append(format_count(gpu_count, "GPU"))
    return amounts
