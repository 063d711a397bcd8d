"""Moves on a node pool: more nodes, a higher maximum, a larger machine, a label or a taint."""

from collections.abc import Hashable, Iterator
from itertools import cycle, islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL
from unpend.catalog.platforms import managed_platform_of
from unpend.catalog.pool_definitions import PoolChange
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in
from unpend.diagnosis.unscheduled.autoscaler_events import find_autoscaler_event, reconcile_with_autoscaler_event
from unpend.diagnosis.unscheduled.scale_up import ScaleUpOption, list_scale_up_options
from unpend.fixes.moves import nodes as node_moves
from unpend.fixes.moves.move import Move, StuckPod
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Risk, reference_to
from unpend.model.objects.nodes import ZONE_LABEL, Node
from unpend.model.objects.pods import Pod
from unpend.model.patches import PatchOperation, make_set_operation, to_json_pointer
from unpend.model.quantities import to_scheduler_units
from unpend.model.requests import compute_request, compute_requests
from unpend.model.selectors import Requirement
from unpend.pools import bin_packing, karpenter, node_templates
from unpend.pools.node_pools import NodePools, PoolStatus
from unpend.pools.node_sizes import NodeSize, estimate_node_size
from unpend.scheduling import blockers as b
from unpend.simulation import binding
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.text.english import format_amount, format_count, format_list
from unpend.view import ClusterView

_MOST_NEW_NODES = 100
# An estimate of the count may fall short, as when replicas avoid each other.
_FURTHER_COUNTS = 3
# Each trial of new nodes judges every waiting pod, so with more workloads than this `why` leaves them to `fix`.
MAX_WORKLOADS_FOR_POOL_MOVES = 20


class _Draft(NamedTuple):
    """A pool, as edited so that its nodes suit the pod."""

    change: PoolChange
    size: NodeSize
    nodes: list[Node]
    titles: list[str]
    cost: float


def suggest_autoscaled_pool_changes(impasse: StuckPod) -> Iterator[Move]:
    """Apart from the other pools, whose moves are all of medium risk and so are often not needed."""
    return _for_pools(impasse, autoscaled=True)


def suggest_manual_pool_changes(impasse: StuckPod) -> Iterator[Move]:
    return _for_pools(impasse, autoscaled=False)


def _for_pools(impasse: StuckPod, *, autoscaled: bool) -> Iterator[Move]:
    fleet, pod = impasse.view.pools, impasse.pod
    if fleet is None or len(impasse.cluster.nodes) != len(fleet.cluster.nodes) or pod in impasse.state.displaced:
        return
    if all(bool(one.spec.autoscaler) != autoscaled for one in fleet.real_pools) or (
        autoscaled and not impasse.may_add_nodes
    ):
        return
    seen = set()
    for prospect in reconcile_with_autoscaler_event(
        list_scale_up_options(impasse.view, pod), find_autoscaler_event(impasse.view, pod)
    ):
        pool = prospect.pool_status.spec
        # Control plane pools usually differ only in their place, and one of them is enough.
        likeness = (pool.machine_type, pool.taints, pool.count) if pool.control_plane else pool.name
        unused = pool.control_plane and not (pool.count or prospect.pool_status.nodes)
        if bool(pool.autoscaler) == autoscaled and likeness not in seen and not prospect.doubts and not unused:
            seen.add(likeness)
            for draft in _drafts(fleet, impasse, prospect):
                yield from _moves(fleet, impasse, prospect, draft)


def has_too_many_waiting_workloads(view: ClusterView) -> bool:
    """A new node is tried against every waiting pod, which takes too long for a quick answer if there are many."""
    if not view.pools.real_pools:
        return False
    waiting = set[object]()
    for pod in view.scheduler.unschedulable_pods:
        waiting.add(pod.controller or pod.full_name)
        if len(waiting) > MAX_WORKLOADS_FOR_POOL_MOVES:
            return True
    return False


def _drafts(fleet: NodePools, impasse: StuckPod, prospect: ScaleUpOption) -> Iterator[_Draft]:
    """A taint that stays is left to the next trial, where the pod may tolerate it."""
    live, pool, size = prospect.pool_status, prospect.pool_status.spec, prospect.machine_choice.size
    if size is None or len(prospect.node_blockers) > len(prospect.filter_blockers):
        return
    misfits = prospect.filter_blockers
    labels = [
        _label(fleet, live, one) for one in misfits if not isinstance(one, (b.InsufficientResource, b.UntoleratedTaint))
    ]
    if None in labels:
        return
    change = PoolChange(pool, added_labels=tuple(filter(None, labels)))
    titles = [f"give pool {pool.name} the label {key}={value}" for key, value in change.added_labels]
    cost = 5.0 * len(labels)
    if any(isinstance(one, b.InsufficientResource) for one in misfits):
        if not (larger := _smallest_type(fleet, live, impasse.pod, prospect.new_nodes[0])):
            return
        change, size, cost = replace(change, machine_type=larger[0]), larger[1], cost + 4.4
        memory = format_amount("memory", larger[2])
        titles.append(f"change pool {pool.name} from {pool.machine_type} to {larger[0]} ({memory})")
    taints = tuple(one.taint for one in misfits if isinstance(one, b.UntoleratedTaint))
    edited = bool(titles)
    yield _Draft(
        change,
        size,
        node_templates.build_template_nodes(fleet, live, size, change) if edited else prospect.new_nodes,
        titles,
        cost,
    )
    if (
        not edited
        and impasse.unplaced_count > 1
        and (others := [one for one in prospect.machine_choice.nodes if one not in prospect.new_nodes])
    ):
        # Further replicas may have their volumes in the other zones.
        yield _Draft(change, size, [*prospect.new_nodes, *others], titles, cost + 0.05)
    if taints and set(taints) <= set(pool.user_taints):
        change = replace(change, dropped_taints=taints)
        titles = [*titles, f"drop the taint {format_list(map(str, taints))} from pool {pool.name}"]
        yield _Draft(change, size, node_templates.build_template_nodes(fleet, live, size, change), titles, cost + 4.6)


def _label(fleet: NodePools, live: PoolStatus, blocker: b.Blocker) -> tuple[str, str] | None:
    wanted = blocker.wanted if isinstance(blocker, b.NodeAffinityMismatch) else None
    if (
        not isinstance(wanted, Requirement)
        or not live.is_defined_in_files
        or live.karpenter_pool
        or live.spec.control_plane
    ):
        return None
    taken = wanted.key in live.spec.labels or fleet.cluster.nodes.by_label(wanted.key).nodes_with_domain & live.nodes
    # Where other nodes have the label, the pod is meant for those.
    return (
        None
        if taken or fleet.cluster.nodes.match_requirement(wanted)
        else node_moves.find_settable_label(fleet.cluster, wanted)
    )


def _smallest_type(fleet: NodePools, live: PoolStatus, pod: Pod, like: Node) -> tuple[str, NodeSize, int] | None:
    machine = fleet.catalog.find(live.spec.machine_type or "")
    managed = live.karpenter_pool or any(
        managed_platform_of(fleet.cluster.nodes[at]) for at in positions_in(live.nodes)
    )
    for larger in fleet.catalog.list_larger_types(machine, live.spec.location) if machine and not managed else ():
        size = estimate_node_size(fleet, live, larger.name)
        if size and all(size.allocatable_of(name) >= needed for name, needed in compute_requests(pod).items()):
            resized = replace(like, status=replace(like.status, allocatable=size.with_safety_margin().allocatable))
            if bin_packing.can_fit_pod(bin_packing.compute_free_on_new_node(fleet.cluster, resized), pod):
                return larger.name, size.with_safety_margin(), larger.memory
    return None


def _moves(fleet: NodePools, impasse: StuckPod, prospect: ScaleUpOption, draft: _Draft) -> Iterator[Move]:
    live, pool = prospect.pool_status, prospect.pool_status.spec
    slot = ("pool", pool.name, bool(draft.change.dropped_taints))
    in_place = _in_place(fleet, live, draft)
    if pool.control_plane:
        yield from _for_control_plane(slot, live, draft, in_place)
        return
    if in_place:
        yield _move(slot, draft, in_place)
    if any(one.code != "max-size" for one in prospect.pool_blockers) or (
        live.karpenter_pool and live.karpenter_pool.spec.replicas is not None
    ):
        return
    if (pool.max is not None and not (pool.autoscaler or live.is_defined_in_files)) or not impasse.may_add_nodes:
        return
    fewest = _fewest(fleet, impasse, draft)
    one_each = max(impasse.unplaced_count, fewest)
    for number in sorted({*range(fewest, fewest + _FURTHER_COUNTS), one_each}) if fewest else ():
        if number <= _MOST_NEW_NODES and (grown := _grown(fleet, prospect, draft, number)):
            changes = [*in_place, *grown[1], *_in_company(fleet)]
            risk: Risk = "low" if grown[0].change == PoolChange(pool) and not grown[1] else "medium"
            move = _move(slot, grown[0], changes, risk)
            yield move._replace(
                added_nodes=_added(draft, number), side_effects=(*move.side_effects, *_placement(prospect, draft))
            )


def _placement(prospect: ScaleUpOption, draft: _Draft) -> Iterator[str]:
    """An autoscaler chooses the zone that the pod needs. A higher count does not."""
    zones = [one.metadata.labels.get(ZONE_LABEL, "") for one in draft.nodes]
    if not prospect.pool_status.spec.autoscaler and len(zones) < len(prospect.machine_choice.nodes):
        yield f"The new nodes must be in {format_list(zones, last='or')}, and the pool also spans other zones."


def _in_company(fleet: NodePools) -> Iterator[Change]:
    """kube-hetzner lets pods onto a control plane only while it is the one machine."""
    for live in fleet.pools:
        for node in (fleet.cluster.nodes[at] for at in positions_in(live.nodes)) if live.spec.multi_node_taints else ():
            taints = msgspec.to_builtins(list(dict.fromkeys(node.spec.taints + live.spec.multi_node_taints)))
            yield Change(
                "assume", reference_to(node), [make_set_operation(to_document(node), ("spec", "taints"), taints)]
            )


def _for_control_plane(slot: Hashable, live: PoolStatus, draft: _Draft, in_place: list[Change]) -> Iterator[Move]:
    """Restarting them together takes etcd down, so no fix touches more than one machine."""
    pool, change = live.spec, draft.change
    if not draft.titles or not live.is_defined_in_files:
        return
    if max(live.target_size, pool.count or 0) == 1:
        yield _move(slot, draft, in_place)
    elif change.machine_type or change.dropped_taints:
        name = f"{pool.name}-2"
        how = [
            *([f"of type {change.machine_type}"] if change.machine_type else []),
            *(f"without the taint {one}" for one in change.dropped_taints),
        ]
        copied = draft._replace(
            change=replace(change, count=1, copy_as=name),
            titles=[f"add a control plane pool {name} with one machine {format_list(how)}"],
        )
        yield _move(slot, copied, _added(draft, 1))


def _move(slot: Hashable, draft: _Draft, changes: list[Change], risk: Risk = "medium") -> Move:
    effects: tuple[str, ...] = (
        ("The new size is an estimate from the machine type, less a margin.",) if draft.size.is_estimated else ()
    )
    effects += tuple(
        f"Without the taint {one}, any pod may land on these nodes."
        for one in draft.change.dropped_taints
        if not draft.change.pool.control_plane
    )
    return Move(
        slot, format_list(draft.titles, 9), risk, draft.cost, effects, changes_before=changes, pool_change=draft.change
    )


def _fewest(fleet: NodePools, impasse: StuckPod, draft: _Draft) -> int:
    """For this workload's pods, and for all other waiting pods that could take the room first."""
    node, pod, own = draft.nodes[0], impasse.pod, impasse.target.unscheduled_pods
    room = bin_packing.compute_free_on_new_node(fleet.cluster, node)
    if not bin_packing.can_fit_pod(room, pod):
        return 0
    suited = bin_packing.filter_pods_that_fit(fleet.cluster, node, impasse.view.scheduler.unschedulable_pods)
    grown = fleet.cluster.cached(with_joined_nodes, (node,)) if suited else fleet.cluster
    waiting = [one for one in suited if one not in own and _takes(impasse.view, grown, node, one)]
    largest_first = sorted(
        [*[pod] * impasse.unplaced_count, *waiting],
        key=lambda one: (-compute_request(one, "cpu"), -compute_request(one, "memory")),
    )
    return max(bin_packing.pack_first_fit(room, largest_first), default=-1) + 1


def _takes(view: ClusterView, grown: Cluster, node: Node, pod: Pod) -> bool:
    """A plain pod needs nothing more than labels, taints and room."""
    if binding.competes_only_for_resources(pod):
        return True
    judged = view.scheduler.schedule(pod, grown)
    return bool(judged and judged.feasible_nodes & grown.nodes.named(node.name))


def _grown(fleet: NodePools, prospect: ScaleUpOption, draft: _Draft, number: int) -> tuple[_Draft, list[Change]] | None:
    """What lets the pool have that many more nodes."""
    live, pool = prospect.pool_status, prospect.pool_status.spec
    nodes, wanted = format_count(number, "node"), live.target_size + number
    limits = _limits(fleet, prospect, number)
    if limits:
        figures = format_list(
            f"{one['path'].rpartition('/')[2].replace('~1', '/')} to {one['value']}" for one in limits
        )
        title, change, cost = (
            f"raise the limit of NodePool {pool.name} for {figures}, so that it adds {nodes}",
            draft.change,
            3.0,
        )
    elif not pool.autoscaler and not live.is_defined_in_files and prospect.pool_blockers:
        # Only an event tells that it is autoscaled, and at its maximum.
        title, change, cost = (
            f"raise the maximum of pool {pool.name} to {wanted}",
            replace(draft.change, max=wanted),
            4.2,
        )
    elif not pool.autoscaler:
        total = max(wanted, (pool.count or 0) + number)
        title, change, cost = f"add {nodes} to pool {pool.name}", replace(draft.change, count=total), 4.2
        # An EKS group has bounds even where no autoscaler is installed.
        if pool.max is not None and pool.min != pool.max and total > pool.max:
            title, change = f"{title}, raising its maximum from {pool.max} to {total}", replace(change, max=total)
    elif pool.max is not None and wanted > pool.max:
        title, change, cost = (
            f"raise the maximum of pool {pool.name} from {pool.max} to {wanted}",
            replace(draft.change, max=wanted),
            3.0,
        )
    elif prospect.pool_blockers:
        return None
    else:
        title, change, cost = f"let the autoscaler add {nodes} to pool {pool.name}", draft.change, 0.4
    patches = [Change("patch", reference_to(live.karpenter_pool), limits)] if limits and live.karpenter_pool else []
    return draft._replace(change=change, titles=[*draft.titles, title], cost=draft.cost + cost + number / 100), patches


def _limits(fleet: NodePools, prospect: ScaleUpOption, number: int) -> list[PatchOperation]:
    node_pool, machine = prospect.pool_status.karpenter_pool, prospect.machine_choice.machine
    if not node_pool or not machine:
        return []
    needed = {
        name: karpenter.compute_pool_usage(fleet, prospect.pool_status, node_pool, name)
        + number * karpenter.machine_capacity_of(machine, name)
        for name in node_pool.spec.limits
    }
    return [
        make_set_operation(to_document(node_pool), ("spec", "limits", name), format_amount(name, total, round_up=True))
        for name, total in sorted(needed.items())
        if karpenter.machine_capacity_of(machine, name)
        and total > to_scheduler_units(name, node_pool.spec.limits[name])
    ]


def _added(draft: _Draft, number: int) -> list[Change]:
    nodes = (
        node_templates.with_node_name(node, f"{node.name}-{at + 1}")
        for at, node in enumerate(islice(cycle(draft.nodes), number))
    )
    return [Change("assume", reference_to(node), manifest=to_document(node)) for node in nodes]


def _in_place(fleet: NodePools, live: PoolStatus, draft: _Draft) -> list[Change]:
    """A definition's labels and taints do not reach the nodes that exist, so those are patched too."""
    changes, change = [], draft.change
    for node in (fleet.cluster.nodes[at] for at in positions_in(live.nodes)):
        document = to_document(node)
        # With `pools`, the node is as its definition would leave it. Only what is there now can be patched.
        actual = fleet.original_cluster.get(Node, node.name)
        labels = [
            make_set_operation(document, ("metadata", "labels", key), value) for key, value in change.added_labels
        ]
        real, assumed = (labels, []) if actual else ([], labels)
        for at, taint in reversed(list(enumerate(node.spec.taints))):
            if taint in change.dropped_taints:
                path = to_json_pointer(("spec", "taints", at))
                (real if actual and taint in actual.spec.taints else assumed).extend(
                    [{"op": "test", "path": f"{path}/key", "value": taint.key}, {"op": "remove", "path": path}]
                )
        changes += [Change("assume", reference_to(node), assumed)] if assumed else []
        changes += [Change("patch", reference_to(node), real)] if real else []
        if change.machine_type:
            sized = to_document(draft.nodes[0])["status"]
            resize = [
                make_set_operation(document, ("status", part), sized[part])
                for part in ("allocatable", "capacity")
                if part in sized
            ]
            resize.append(
                make_set_operation(document, ("metadata", "labels", INSTANCE_TYPE_LABEL), change.machine_type)
            )
            changes.append(Change("assume", reference_to(node), resize))
    return changes
