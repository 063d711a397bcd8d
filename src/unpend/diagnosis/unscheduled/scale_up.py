"""For a pod that fits no node: whether a new node of each pool would take it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unpend.catalog.platforms import managed_platform_of
from unpend.cluster.cluster import Cluster
from unpend.cluster.containers import find_pods_by_image
from unpend.cluster.node_sets import NodeSet, positions_in, union
from unpend.diagnosis.blocked_nodes import group_by_merged_failures, merge_failures
from unpend.diagnosis.blocker_phrases import describe_blocker
from unpend.diagnosis.findings import Blocker
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.unscheduled import pod_blockers
from unpend.model.objects.nodes import HOSTNAME_LABEL, ZONE_LABEL, Node
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests
from unpend.model.selectors import Requirement
from unpend.pools import bin_packing, karpenter, node_templates
from unpend.pools.cluster_autoscaler import AutoscalerNodeGroup
from unpend.pools.karpenter import KarpenterChoice
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import UNKNOWN_DISK_SIZE, estimate_node_size
from unpend.scheduling import blockers as b
from unpend.simulation import pinning
from unpend.text.english import format_quote


class ScaleUpOption(NamedTuple):
    pool_status: PoolStatus
    machine_choice: KarpenterChoice
    # The new nodes that would take the pod, or else the nearest, and what stops the pod there.
    new_nodes: list[Node]
    filter_blockers: list[b.Blocker]
    # In words: the misfits, then what keeps the pool from growing.
    node_blockers: list[Blocker]
    pool_blockers: list[Blocker]
    doubts: list[str]
    # Whether the nodes that are being added have room for it.
    fits_upcoming_node: bool = False

    @property
    def helps(self) -> bool | None:
        return False if self.node_blockers or self.pool_blockers else None if self.doubts else True

    @property
    def blockers(self) -> list[Blocker]:
        return [
            *self.node_blockers,
            *self.pool_blockers,
            *(Blocker("other", f"not checked: {one}") for one in self.doubts),
        ]


def list_scale_up_options(setting: Setting, pod: Pod) -> list[ScaleUpOption]:
    """It is the engine that judges the new nodes, all added at once to the cluster as it was read."""
    fleet = setting.fleet
    if fleet is None or not fleet.real_pools:
        return []
    choices = [_choice(fleet, live, pod) for live in fleet.real_pools]
    grown, owns = setting.cluster.cached(_grown, *[tuple(choice.nodes) for choice in choices])
    judgement = setting.judge(pod, grown)
    if judgement is None:
        return []
    general = [
        Blocker(one.code, pod_blockers.describe_pod_blocker(grown, pod, one)) for one in judgement.prefilter_blockers
    ]
    failures, blocked = merge_failures(judgement.filter_result.failures, 0), judgement.filter_result.blocked_nodes
    unchecked = [one.cause for one in judgement.unchecked_rules]
    found = []
    for live, choice, own in zip(fleet.real_pools, choices, owns, strict=True):
        nearest = group_by_merged_failures(grown, own & ~blocked or own, failures)[0]
        # Where the size is in doubt, or Karpenter has said why no machine will do, room is not counted again.
        sized = choice.size is not None and not (choice.blocker and choice.machine is None) and not _may_differ(live)
        misfits = (
            nearest.blockers
            if sized
            else [one for one in nearest.blockers if not isinstance(one, b.InsufficientResource)]
        )
        short = misfits != nearest.blockers
        if live.has_unknown_labels:
            misfits = list(filter(_is_regardless_of_labels, misfits))
        words = [Blocker(one.code, _words(one, grown, nearest.closest_node, pod, choice)) for one in misfits]
        doubts = [*_doubts(fleet, live, choice, pod, short=short), *unchecked]
        taking, exhausted = grown.cached(_taking, live, nearest.nodes)
        awaited = not misfits and _is_awaited(setting, live, taking[0], pod)
        held = [
            *(_exhausted(live, taking, awaited=True) if awaited else exhausted),
            *_held_back(fleet, live, choice, pod),
        ]
        found.append(ScaleUpOption(live, choice, taking, misfits, general + words, held, doubts, awaited))
    return found


def _grown(cluster: Cluster, *by_pool: tuple[Node, ...]) -> tuple[Cluster, list[NodeSet]]:
    grown = node_templates.with_joined_nodes(cluster, [node for nodes in by_pool for node in nodes])
    return grown, [union(grown.nodes.named(node.name) for node in nodes) for nodes in by_pool]


def _taking(grown: Cluster, live: PoolStatus, among: NodeSet) -> tuple[list[Node], list[Blocker]]:
    """Those of the nodes whose groups may grow, or else all, and what keeps them from being added."""
    nodes = [grown.nodes[at] for at in positions_in(among)]
    nodes = [one for one in nodes if any(map(_may_grow, _groups(live, [one])))] or nodes
    return nodes, list(_exhausted(live, nodes, awaited=False))


def _choice(fleet: NodePools, live: PoolStatus, pod: Pod) -> KarpenterChoice:
    if live.karpenter_pool:
        return karpenter.choose_karpenter_node(fleet, live, live.karpenter_pool, pod)
    return fleet.cluster.cached(_fixed_choice, fleet, live)


def _fixed_choice(_cluster: Cluster, fleet: NodePools, live: PoolStatus) -> KarpenterChoice:
    size = estimate_node_size(fleet, live, live.spec.machine_type)
    size = size and size.with_safety_margin()
    return KarpenterChoice(node_templates.build_template_nodes(fleet, live, size), size)


def _is_awaited(setting: Setting, live: PoolStatus, node: Node, pod: Pod) -> bool:
    """The coming nodes go to the pods for which they were ordered, and then to the others in the scheduler's order."""
    if not live.upcoming_node_count:
        return False
    cluster = setting.cluster

    def turn(one: Pod) -> tuple[bool, int, float]:
        ordered = any(event.reason == "TriggeredScaleUp" for event in cluster.events_of(one))
        created = one.metadata.creation_timestamp
        return not ordered, -one.spec.priority, created.timestamp() if created else 0

    queue = sorted(bin_packing.filter_pods_that_fit(cluster, node, setting.unplaceable()), key=turn)
    landings = zip(
        queue, bin_packing.pack_first_fit(bin_packing.compute_free_on_new_node(cluster, node), queue), strict=True
    )
    return next((at < live.upcoming_node_count for one, at in landings if one is pod), False)


def _is_pin(blocker: b.Blocker) -> bool:
    wanted = blocker.wanted if isinstance(blocker, b.NodeAffinityMismatch) else None
    return isinstance(wanted, Requirement) and wanted.key in (HOSTNAME_LABEL, "metadata.name")


def _is_regardless_of_labels(blocker: b.Blocker) -> bool:
    return _is_pin(blocker) or isinstance(blocker, (b.UntoleratedTaint, b.InsufficientResource))


def _may_differ(live: PoolStatus) -> bool:
    return live.spec.autoscaler == "karpenter" and live.karpenter_pool is None


def _words(blocker: b.Blocker, cluster: Cluster, node: int, pod: Pod, choice: KarpenterChoice) -> str:
    if _is_pin(blocker) and (pin := pinning.pinned_node_of(pod)):
        return f"the pod is pinned to {pin}, and a new node would not be {pin}"
    estimated = isinstance(blocker, b.InsufficientResource) and choice.size and choice.size.is_estimated
    return describe_blocker(blocker, cluster, node).detail + (" (an estimate)" if estimated else "")


def _doubts(fleet: NodePools, live: PoolStatus, choice: KarpenterChoice, pod: Pod, *, short: bool) -> Iterator[str]:
    pool = live.spec
    yield from (f"{what} could not be evaluated" for what in pool.unknown_values)
    if choice.blocker and not choice.blocker[0]:
        yield choice.blocker[1]
    elif choice.size is None and not choice.blocker:
        yield f"the size of {pool.machine_type or 'its nodes'} is not known"
    elif short and _may_differ(live):
        yield "its NodePool was not read, and Karpenter may choose a larger machine"
    if (
        choice.size
        and "ephemeral-storage" in compute_requests(pod)
        and choice.size.allocatable.get("ephemeral-storage") == UNKNOWN_DISK_SIZE
    ):
        yield "the size of its disks is not known"
    if not live.nodes and pool.origin.kind == "cluster-autoscaler":
        yield "it has no node to show its labels and taints"
    if short and live.nodes and (platform := managed_platform_of(fleet.cluster.nodes[next(positions_in(live.nodes))])):
        yield f"{platform.name} chooses its machines"


def _groups(live: PoolStatus, nodes: list[Node]) -> list[AutoscalerNodeGroup]:
    return list(
        dict.fromkeys(one for node in nodes for one in live.node_groups_in(node.metadata.labels.get(ZONE_LABEL, "")))
    )


def _may_grow(group: AutoscalerNodeGroup) -> bool:
    return not group.scale_up_problem and (
        group.max is None or group.target_size is None or group.target_size < group.max
    )


def _exhausted(live: PoolStatus, nodes: list[Node], *, awaited: bool) -> Iterator[Blocker]:
    """Of cluster-autoscaler's groups, only those in the zones that suit the pod count."""
    pool, groups = live.spec, _groups(live, nodes)
    if pool.autoscaler != "cluster-autoscaler":
        return
    if pool.max is not None and live.target_size >= pool.max and not awaited:
        taken = ", counting what it is adding for other pods" if live.upcoming_node_count else ""
        yield Blocker("max-size", f"it is at its maximum of {pool.max}{taken}")
    elif (
        len(live.node_groups) > 1
        and not awaited
        and not any(_may_grow(one._replace(scale_up_problem="")) for one in groups)
    ):
        yield Blocker("max-size", "it is at its maximum in every zone that suits the pod")
    if not any(map(_may_grow, groups)) and (
        troubled := [one.scale_up_problem for one in groups if one.scale_up_problem]
    ):
        yield Blocker("backoff", format_quote(troubled[0]))


def _held_back(fleet: NodePools, live: PoolStatus, choice: KarpenterChoice, pod: Pod) -> Iterator[Blocker]:
    pool = live.spec
    if choice.blocker and choice.blocker[0]:
        yield Blocker(*choice.blocker)
    if live.karpenter_pool:
        yield from (
            Blocker(code, format_quote(words))
            for code, words in karpenter.find_node_pool_problems(fleet, live.karpenter_pool)
        )
    if pool.autoscaler == "karpenter" and _is_down(
        find_pods_by_image(fleet.cluster, ("karpenter", "controller")), "karpenter"
    ):
        yield Blocker("other", "Karpenter is itself not running")
    if pool.autoscaler != "cluster-autoscaler":
        return
    if fleet.autoscaler.is_down:
        yield Blocker("other", "cluster-autoscaler is itself not running")
    if pod.spec.priority < fleet.autoscaler.priority_cutoff:
        yield Blocker("other", f"cluster-autoscaler ignores pods of priority below {fleet.autoscaler.priority_cutoff}")


def _is_down(pods: Sequence[Pod], product: str) -> bool:
    own = [pod for pod in pods if any(product in one.image for one in pod.spec.containers)]
    return bool(own) and not any(pod.is_ready for pod in own)
