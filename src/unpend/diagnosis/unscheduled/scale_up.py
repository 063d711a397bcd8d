"""For a pod that fits no node: whether a new node of each pool would take it, and whether the pool may grow."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unpend.catalog.platforms import managed_platform_of
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import find_pods_by_image
from unpend.cluster.node_sets import NodeSet, first_position, positions_in, union
from unpend.diagnosis.blocked_nodes import BlockedNodes, group_by_merged_failures, merge_failures
from unpend.diagnosis.blocker_phrases import describe_blocker
from unpend.diagnosis.causes import DescribedBlocker
from unpend.diagnosis.node_health import find_lost_zones
from unpend.diagnosis.unscheduled.pod_blockers import describe_pod_blocker
from unpend.model.meta import get_creation_time
from unpend.model.objects.nodes import HOSTNAME_LABEL, ZONE_LABEL, Node
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests
from unpend.model.selectors import Requirement
from unpend.pools import bin_packing, karpenter, node_templates
from unpend.pools.cluster_autoscaler import AutoscalerNodeGroup
from unpend.pools.machine_choice import MachineChoice
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import UNKNOWN_DISK_SIZE, estimate_node_size
from unpend.scheduling.blockers import Blocker, InsufficientResource, NodeAffinityMismatch, UntoleratedTaint
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.simulation.pinning import pinned_node_of
from unpend.text.english import format_quote
from unpend.view import ClusterView


class ScaleUpOption(NamedTuple):
    """What a new node of one pool would do for a pod."""

    pool_status: PoolStatus
    machine_choice: MachineChoice
    # The new nodes that would take the pod, or else the closest, and what stops the pod there.
    new_nodes: list[Node]
    filter_blockers: list[Blocker]
    # In words: what stops the pod on a new node, and what keeps the pool from growing.
    node_blockers: list[DescribedBlocker]
    pool_blockers: list[DescribedBlocker]
    # Clauses on what could not be checked.
    doubts: list[str]
    # Whether the nodes that are being added have room for it.
    fits_upcoming_node: bool = False

    @property
    def helps(self) -> bool | None:
        """None if that cannot be told."""
        if self.node_blockers or self.pool_blockers:
            return False
        return None if self.doubts else True

    @property
    def blockers(self) -> list[DescribedBlocker]:
        unchecked = [DescribedBlocker("other", f"not checked: {doubt}") for doubt in self.doubts]
        return [*self.node_blockers, *self.pool_blockers, *unchecked]


def list_scale_up_options(view: ClusterView, pod: Pod) -> list[ScaleUpOption]:
    """Adds a new node of every pool and zone to the cluster at once, and has the scheduler judge them all."""
    # The diagnosis asks first, and then the search for fixes.
    return view.cluster.cached(_judge_pools, view, pod)


def _judge_pools(_cluster: Cluster, view: ClusterView, pod: Pod) -> list[ScaleUpOption]:
    pools = view.pools.real_pools
    if not pools:
        return []
    choices = [_choose_machine(view.pools, pool, pod) for pool in pools]
    grown, nodes_by_pool = view.cluster.cached(_with_new_nodes, *[tuple(choice.nodes) for choice in choices])
    result = view.scheduler.schedule(pod, grown)
    if result is None:
        return []
    failures = merge_failures(result.filter_result.failures, 0)
    blocked_nodes = result.filter_result.blocked_nodes
    options = []
    for pool, choice, nodes in zip(pools, choices, nodes_by_pool, strict=True):
        passing_nodes = nodes & ~blocked_nodes
        closest = group_by_merged_failures(grown, passing_nodes or nodes, failures)[0]
        options.append(_judge_pool(view, result, pool, choice, closest))
    return options


def _judge_pool(
    view: ClusterView, result: ScheduleResult, pool: PoolStatus, choice: MachineChoice, closest: BlockedNodes
) -> ScaleUpOption:
    grown, pod = result.cluster, result.pod
    blockers = closest.blockers
    if not _is_size_certain(pool, choice):
        blockers = [blocker for blocker in blockers if not isinstance(blocker, InsufficientResource)]
    may_be_too_small = len(blockers) < len(closest.blockers)
    if pool.has_unknown_labels:
        blockers = list(filter(_holds_regardless_of_labels, blockers))

    node_blockers = [
        DescribedBlocker(blocker.code, describe_pod_blocker(grown, pod, blocker))
        for blocker in result.prefilter_blockers
    ]
    for blocker in blockers:
        detail = _describe_on_new_node(blocker, grown, closest.closest_node, pod, choice)
        node_blockers.append(DescribedBlocker(blocker.code, detail))
    doubts = list(_list_doubts(view.pools, pool, choice, pod, may_be_too_small=may_be_too_small))
    doubts += [rule.cause for rule in result.unchecked_rules]

    suits_only_some_zones = not blockers and closest.nodes.bit_count() < len(choice.nodes)
    if pool.spec.autoscaler and pool.has_unknown_zones and suits_only_some_zones:
        doubts.append("its zones are not known, and the pod fits only in some")

    lost_zones = view.cluster.cached(find_lost_zones)
    zones = grown.nodes.by_label(ZONE_LABEL).domains
    reachable = closest.nodes & ~union(zones[zone] for zone in lost_zones)
    new_nodes, size_blockers = grown.cached(_find_addable_nodes, pool, reachable or closest.nodes)
    fits_upcoming_node = not blockers and _fits_upcoming_node(view, pool, new_nodes[0], pod)
    if fits_upcoming_node:
        # Its node has been ordered already, so the pool's maximum does not matter.
        size_blockers = _list_backoff_blockers(pool, new_nodes)
    pool_blockers = [*size_blockers, *_list_autoscaler_blockers(view.pools, pool, choice, pod)]
    if not reachable:
        zone = new_nodes[0].metadata.labels[ZONE_LABEL]
        pool_blockers.append(DescribedBlocker("other", f"its new node would be in zone {zone}, which is down"))
    return ScaleUpOption(pool, choice, new_nodes, blockers, node_blockers, pool_blockers, doubts, fits_upcoming_node)


def _with_new_nodes(cluster: Cluster, *nodes_by_pool: tuple[Node, ...]) -> tuple[Cluster, list[NodeSet]]:
    grown = with_joined_nodes(cluster, [node for nodes in nodes_by_pool for node in nodes])
    return grown, [union(grown.nodes.named(node.name) for node in nodes) for nodes in nodes_by_pool]


def _choose_machine(pools: NodePools, pool: PoolStatus, pod: Pod) -> MachineChoice:
    if pool.karpenter_pool:
        from unpend.pools.karpenter_choice import choose_karpenter_node

        return choose_karpenter_node(pools, pool, pool.karpenter_pool, pod)
    return pools.cluster.cached(_build_fixed_choice, pools, pool)


def _build_fixed_choice(_cluster: Cluster, pools: NodePools, pool: PoolStatus) -> MachineChoice:
    """Any pool but Karpenter's adds the same machine for every pod."""
    size = estimate_node_size(pools, pool, pool.spec.machine_type)
    size = size.with_safety_margin() if size else None
    return MachineChoice(node_templates.build_template_nodes(pools, pool, size), size)


def _is_size_certain(pool: PoolStatus, choice: MachineChoice) -> bool:
    """If Karpenter has said why no machine will do, the shortfall is not told a second time either."""
    has_no_machine = (choice.blocker or choice.doubt) and choice.machine is None
    return choice.size is not None and not has_no_machine and not _is_unread_karpenter_pool(pool)


def _is_unread_karpenter_pool(pool: PoolStatus) -> bool:
    return pool.spec.autoscaler == "karpenter" and pool.karpenter_pool is None


def _fits_upcoming_node(view: ClusterView, pool: PoolStatus, node: Node, pod: Pod) -> bool:
    """The coming nodes go to the pods for which they were ordered, and then to the others in the scheduler's order."""
    if not pool.upcoming_node_count:
        return False
    cluster = view.cluster

    def rank(waiting: Pod) -> tuple[bool, int, float]:
        has_ordered = any(event.reason == "TriggeredScaleUp" for event in cluster.events_of(waiting))
        return not has_ordered, -waiting.spec.priority, get_creation_time(waiting)

    queue = sorted(bin_packing.filter_pods_that_fit(cluster, node, view.scheduler.unschedulable_pods), key=rank)
    node_numbers = bin_packing.pack_first_fit(bin_packing.compute_free_on_new_node(cluster, node), queue)
    for waiting, node_number in zip(queue, node_numbers, strict=True):
        if waiting is pod:
            return node_number < pool.upcoming_node_count
    return False


def _is_pin(blocker: Blocker) -> bool:
    wanted = blocker.wanted if isinstance(blocker, NodeAffinityMismatch) else None
    return isinstance(wanted, Requirement) and wanted.key in (HOSTNAME_LABEL, "metadata.name")


def _holds_regardless_of_labels(blocker: Blocker) -> bool:
    return _is_pin(blocker) or isinstance(blocker, (UntoleratedTaint, InsufficientResource))


def _describe_on_new_node(blocker: Blocker, cluster: Cluster, node: int, pod: Pod, choice: MachineChoice) -> str:
    if _is_pin(blocker) and (pinned_node := pinned_node_of(pod)):
        return f"the pod is pinned to {pinned_node}, and a new node would not be {pinned_node}"
    detail = describe_blocker(blocker, cluster, node).detail
    if isinstance(blocker, InsufficientResource) and choice.size and choice.size.is_estimated:
        return f"{detail} (an estimate)"
    return detail


def _list_doubts(
    pools: NodePools, pool: PoolStatus, choice: MachineChoice, pod: Pod, *, may_be_too_small: bool
) -> Iterator[str]:
    yield from (f"{value} could not be evaluated" for value in pool.spec.unknown_values)
    if choice.doubt:
        yield choice.doubt
    elif choice.size is None and not choice.blocker:
        yield f"the size of {pool.spec.machine_type or 'its nodes'} is not known"
    elif may_be_too_small and _is_unread_karpenter_pool(pool):
        yield "its NodePool was not read, and Karpenter may choose a larger machine"
    has_unknown_disk = choice.size and choice.size.allocatable.get("ephemeral-storage") == UNKNOWN_DISK_SIZE
    if has_unknown_disk and "ephemeral-storage" in compute_requests(pod):
        yield "the size of its disks is not known"
    if not pool.nodes and pool.spec.origin.kind == "cluster-autoscaler":
        yield "it has no node to show its labels and taints"
    if may_be_too_small and pool.nodes:
        platform = managed_platform_of(pools.cluster.nodes[first_position(pool.nodes)])
        if platform:
            yield f"{platform.name} chooses its machines"


def _find_addable_nodes(grown: Cluster, pool: PoolStatus, among: NodeSet) -> tuple[list[Node], list[DescribedBlocker]]:
    """Those of the nodes whose groups may grow, or else all of them and what keeps them from being added."""
    nodes = [grown.nodes[position] for position in positions_in(among)]
    nodes = [node for node in nodes if any(map(_may_grow, _list_node_groups(pool, [node])))] or nodes
    return nodes, [*_list_max_size_blockers(pool, nodes), *_list_backoff_blockers(pool, nodes)]


def _list_node_groups(pool: PoolStatus, nodes: list[Node]) -> list[AutoscalerNodeGroup]:
    """Of cluster-autoscaler's groups, only those in the zones that suit the pod count."""
    zones = (node.metadata.labels.get(ZONE_LABEL, "") for node in nodes)
    return list(dict.fromkeys(group for zone in zones for group in pool.node_groups_in(zone)))


def _is_below_maximum(group: AutoscalerNodeGroup) -> bool:
    return group.max is None or group.target_size is None or group.target_size < group.max


def _may_grow(group: AutoscalerNodeGroup) -> bool:
    return not group.scale_up_problem and _is_below_maximum(group)


def _list_max_size_blockers(pool: PoolStatus, nodes: list[Node]) -> list[DescribedBlocker]:
    if pool.spec.autoscaler != "cluster-autoscaler":
        return []
    if pool.spec.max is not None and pool.target_size >= pool.spec.max:
        ordered = ", counting what it is adding for other pods" if pool.upcoming_node_count else ""
        return [DescribedBlocker("max-size", f"it is at its maximum of {pool.spec.max}{ordered}")]
    if len(pool.node_groups) > 1 and not any(map(_is_below_maximum, _list_node_groups(pool, nodes))):
        return [DescribedBlocker("max-size", "it is at its maximum in every zone that suits the pod")]
    return []


def _list_backoff_blockers(pool: PoolStatus, nodes: list[Node]) -> list[DescribedBlocker]:
    groups = _list_node_groups(pool, nodes)
    if pool.spec.autoscaler != "cluster-autoscaler" or any(map(_may_grow, groups)):
        return []
    problems = [group.scale_up_problem for group in groups if group.scale_up_problem]
    return [DescribedBlocker("backoff", format_quote(problem)) for problem in problems[:1]]


def _list_autoscaler_blockers(
    pools: NodePools, pool: PoolStatus, choice: MachineChoice, pod: Pod
) -> Iterator[DescribedBlocker]:
    if choice.blocker:
        yield DescribedBlocker(choice.blocker.code, choice.blocker.detail)
    if pool.karpenter_pool:
        for code, problem in karpenter.find_node_pool_problems(pools, pool.karpenter_pool):
            yield DescribedBlocker(code, format_quote(problem))
    if pool.spec.autoscaler == "karpenter":
        if _is_karpenter_down(find_pods_by_image(pools.cluster, ("karpenter", "controller"))):
            yield DescribedBlocker("other", "Karpenter is itself not running")
    elif pool.spec.autoscaler == "cluster-autoscaler":
        if pools.autoscaler.is_down:
            yield DescribedBlocker("other", "cluster-autoscaler is itself not running")
        cutoff = pools.autoscaler.priority_cutoff
        if pod.spec.priority < cutoff:
            yield DescribedBlocker("other", f"cluster-autoscaler ignores pods of priority below {cutoff}")


def _is_karpenter_down(suspects: Sequence[Pod]) -> bool:
    """Its image is named `controller`, as many are, so the rest of the image's path must tell."""
    pods = [pod for pod in suspects if any("karpenter" in container.image for container in pod.spec.containers)]
    return bool(pods) and not any(pod.is_ready for pod in pods)
