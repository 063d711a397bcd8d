"""Moves on a node pool: more nodes, a higher maximum, a larger machine, a label or a taint."""

from collections.abc import Hashable, Iterator
from itertools import cycle, islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from unpend.admission import placing
from unpend.diagnosis import autoscaling
from unpend.diagnosis.growth import Prospect, prospects
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import amount, count, listing
from unpend.fixes.moves import nodes as node_moves
from unpend.fixes.moves.move import Impasse, Move
from unpend.model.changes import Change, Risk, reference
from unpend.model.cluster import Cluster
from unpend.model.documents import document_of
from unpend.model.node_roles import INSTANCE_TYPE
from unpend.model.node_sets import members
from unpend.model.nodes import ZONE, Node
from unpend.model.patches import Operation, pointer, setting
from unpend.model.platforms import platform_of
from unpend.model.pods import Pod
from unpend.model.pools import PoolChange
from unpend.model.quantities import units
from unpend.model.requests import request, requests
from unpend.model.selectors import Requirement
from unpend.pools import karpenter, packing, templates
from unpend.pools.fleet import Fleet, LivePool
from unpend.pools.sizes import Size, size_of
from unpend.scheduling import blockers as b

_MOST_NEW_NODES = 100
# An estimate of the count may fall short, as when replicas avoid each other.
_FURTHER_COUNTS = 3
# Each trial of new nodes judges every waiting pod, so with more workloads than this `why` leaves them to `fix`.
MOST_WORKLOADS = 20


class _Draft(NamedTuple):
    """A pool, as edited so that its nodes suit the pod."""

    change: PoolChange
    size: Size
    nodes: list[Node]
    titles: list[str]
    cost: float


def by_autoscalers(impasse: Impasse) -> Iterator[Move]:
    """Apart from the other pools, whose moves are all of medium risk and so are often not needed."""
    return _for_pools(impasse, autoscaled=True)


def by_hand(impasse: Impasse) -> Iterator[Move]:
    return _for_pools(impasse, autoscaled=False)


def _for_pools(impasse: Impasse, *, autoscaled: bool) -> Iterator[Move]:
    fleet, pod = impasse.setting.fleet, impasse.pod
    if fleet is None or len(impasse.cluster.nodes) != len(fleet.cluster.nodes) or pod in impasse.state.displaced:
        return
    if all(bool(one.pool.autoscaler) != autoscaled for one in fleet.real) or (
        autoscaled and is_crowded(impasse.setting)
    ):
        return
    seen = set()
    for prospect in autoscaling.outlook(impasse.setting, pod, prospects(impasse.setting, pod)):
        pool = prospect.live.pool
        # Control plane pools usually differ only in their place, and one of them is enough.
        likeness = (pool.machine_type, pool.taints, pool.count) if pool.control_plane else pool.name
        unused = pool.control_plane and not (pool.count or prospect.live.nodes)
        if bool(pool.autoscaler) == autoscaled and likeness not in seen and not prospect.doubts and not unused:
            seen.add(likeness)
            for draft in _drafts(fleet, impasse, prospect):
                yield from _moves(fleet, impasse, prospect, draft)


def is_crowded(circumstances: Setting) -> bool:
    """A new node is tried against every waiting pod, which takes too long for a quick answer if there are many."""
    if circumstances.thorough or not (circumstances.fleet and circumstances.fleet.real):
        return False
    waiting = set[object]()
    for pod in circumstances.unplaceable():
        waiting.add(pod.controller or pod.full_name)
        if len(waiting) > MOST_WORKLOADS:
            return True
    return False


def _drafts(fleet: Fleet, impasse: Impasse, prospect: Prospect) -> Iterator[_Draft]:
    """A taint that stays is left to the next trial, where the pod may tolerate it."""
    live, pool, size = prospect.live, prospect.live.pool, prospect.choice.size
    if size is None or len(prospect.about_node) > len(prospect.misfits):
        return
    misfits = prospect.misfits
    labels = [_label(fleet, live, one) for one in misfits if not isinstance(one, (b.Insufficient, b.Tainted))]
    if None in labels:
        return
    change = PoolChange(pool, added_labels=tuple(filter(None, labels)))
    titles = [f"give pool {pool.name} the label {key}={value}" for key, value in change.added_labels]
    cost = 5.0 * len(labels)
    if any(isinstance(one, b.Insufficient) for one in misfits):
        if not (larger := _smallest_type(fleet, live, impasse.pod, prospect.nodes[0])):
            return
        change, size, cost = replace(change, machine_type=larger[0]), larger[1], cost + 4.4
        memory = amount("memory", larger[2])
        titles.append(f"change pool {pool.name} from {pool.machine_type} to {larger[0]} ({memory})")
    taints = tuple(one.taint for one in misfits if isinstance(one, b.Tainted))
    edited = bool(titles)
    yield _Draft(
        change, size, templates.new_nodes(fleet, live, size, change) if edited else prospect.nodes, titles, cost
    )
    if (
        not edited
        and impasse.unplaced > 1
        and (others := [one for one in prospect.choice.nodes if one not in prospect.nodes])
    ):
        # Further replicas may have their volumes in the other zones.
        yield _Draft(change, size, [*prospect.nodes, *others], titles, cost + 0.05)
    if taints and set(taints) <= set(pool.own_taints):
        change = replace(change, dropped_taints=taints)
        titles = [*titles, f"drop the taint {listing(map(str, taints))} from pool {pool.name}"]
        yield _Draft(change, size, templates.new_nodes(fleet, live, size, change), titles, cost + 4.6)


def _label(fleet: Fleet, live: LivePool, blocker: b.Blocker) -> tuple[str, str] | None:
    wanted = blocker.wanted if isinstance(blocker, b.Unselected) else None
    if not isinstance(wanted, Requirement) or not live.is_defined or live.node_pool or live.pool.control_plane:
        return None
    taken = wanted.key in live.pool.labels or fleet.cluster.nodes.by_label(wanted.key).covered & live.nodes
    # Where other nodes have the label, the pod is meant for those.
    return None if taken or fleet.cluster.nodes.meeting(wanted) else node_moves.label_for(fleet.cluster, wanted)


def _smallest_type(fleet: Fleet, live: LivePool, pod: Pod, like: Node) -> tuple[str, Size, int] | None:
    machine = fleet.catalog.find(live.pool.machine_type or "")
    managed = live.node_pool or any(platform_of(fleet.cluster.nodes[at]) for at in members(live.nodes))
    for larger in fleet.catalog.alternatives(machine, live.pool.location) if machine and not managed else ():
        size = size_of(fleet, live, larger.name)
        if size and all(size.left(name) >= needed for name, needed in requests(pod).items()):
            resized = replace(like, status=replace(like.status, allocatable=size.cautious().allocatable))
            if packing.holds(packing.room_on(fleet.cluster, resized), pod):
                return larger.name, size.cautious(), larger.memory
    return None


def _moves(fleet: Fleet, impasse: Impasse, prospect: Prospect, draft: _Draft) -> Iterator[Move]:
    live, pool = prospect.live, prospect.live.pool
    slot = ("pool", pool.name, bool(draft.change.dropped_taints))
    in_place = _in_place(fleet, live, draft)
    if pool.control_plane:
        yield from _for_control_plane(slot, live, draft, in_place)
        return
    if in_place:
        yield _move(slot, draft, in_place)
    if any(one.code != "max-size" for one in prospect.about_pool) or (
        live.node_pool and live.node_pool.spec.replicas is not None
    ):
        return
    if (pool.max is not None and not (pool.autoscaler or live.is_defined)) or is_crowded(impasse.setting):
        return
    fewest = _fewest(fleet, impasse, draft)
    one_each = max(impasse.unplaced, fewest)
    for number in sorted({*range(fewest, fewest + _FURTHER_COUNTS), one_each}) if fewest else ():
        if number <= _MOST_NEW_NODES and (grown := _grown(fleet, prospect, draft, number)):
            changes = [*in_place, *grown[1], *_in_company(fleet)]
            risk: Risk = "low" if grown[0].change == PoolChange(pool) and not grown[1] else "medium"
            move = _move(slot, grown[0], changes, risk)
            yield move._replace(
                joining=_added(draft, number), side_effects=(*move.side_effects, *_placement(prospect, draft))
            )


def _placement(prospect: Prospect, draft: _Draft) -> Iterator[str]:
    """An autoscaler chooses the zone that the pod needs. A higher count does not."""
    zones = [one.metadata.labels.get(ZONE, "") for one in draft.nodes]
    if not prospect.live.pool.autoscaler and len(zones) < len(prospect.choice.nodes):
        yield f"The new nodes must be in {listing(zones, last='or')}, and the pool also spans other zones."


def _in_company(fleet: Fleet) -> Iterator[Change]:
    """kube-hetzner lets pods onto a control plane only while it is the one machine."""
    for live in fleet.pools:
        for node in (fleet.cluster.nodes[at] for at in members(live.nodes)) if live.pool.taints_in_company else ():
            taints = msgspec.to_builtins(list(dict.fromkeys(node.spec.taints + live.pool.taints_in_company)))
            yield Change("assume", reference(node), [setting(document_of(node), ("spec", "taints"), taints)])


def _for_control_plane(slot: Hashable, live: LivePool, draft: _Draft, in_place: list[Change]) -> Iterator[Move]:
    """Restarting them together takes etcd down, so no fix touches more than one machine."""
    pool, change = live.pool, draft.change
    if not draft.titles or not live.is_defined:
        return
    if max(live.size, pool.count or 0) == 1:
        yield _move(slot, draft, in_place)
    elif change.machine_type or change.dropped_taints:
        name = f"{pool.name}-2"
        how = [
            *([f"of type {change.machine_type}"] if change.machine_type else []),
            *(f"without the taint {one}" for one in change.dropped_taints),
        ]
        copied = draft._replace(
            change=replace(change, count=1, copy_as=name),
            titles=[f"add a control plane pool {name} with one machine {listing(how)}"],
        )
        yield _move(slot, copied, _added(draft, 1))


def _move(slot: Hashable, draft: _Draft, changes: list[Change], risk: Risk = "medium") -> Move:
    effects: tuple[str, ...] = (
        ("The new size is an estimate from the machine type, less a margin.",) if draft.size.estimated else ()
    )
    effects += tuple(
        f"Without the taint {one}, any pod may land on these nodes."
        for one in draft.change.dropped_taints
        if not draft.change.pool.control_plane
    )
    return Move(slot, listing(draft.titles, 9), risk, draft.cost, effects, before=changes, pool=draft.change)


def _fewest(fleet: Fleet, impasse: Impasse, draft: _Draft) -> int:
    """For this workload's pods, and for all other waiting pods that could take the room first."""
    node, pod, own = draft.nodes[0], impasse.pod, impasse.unit.waiting
    room = packing.room_on(fleet.cluster, node)
    if not packing.holds(room, pod):
        return 0
    suited = packing.suited(fleet.cluster, node, impasse.setting.unplaceable())
    grown = fleet.cluster.derived(templates.with_nodes, (node,)) if suited else fleet.cluster
    waiting = [one for one in suited if one not in own and _takes(impasse.setting, grown, node, one)]
    largest_first = sorted(
        [*[pod] * impasse.unplaced, *waiting], key=lambda one: (-request(one, "cpu"), -request(one, "memory"))
    )
    return max(packing.first_fit(room, largest_first), default=-1) + 1


def _takes(circumstances: Setting, grown: Cluster, node: Node, pod: Pod) -> bool:
    """A plain pod needs nothing more than labels, taints and room."""
    if placing.is_plain(pod):
        return True
    judged = circumstances.judge(pod, grown)
    return bool(judged and judged.feasible & grown.nodes.named(node.name))


def _grown(fleet: Fleet, prospect: Prospect, draft: _Draft, number: int) -> tuple[_Draft, list[Change]] | None:
    """What lets the pool have that many more nodes."""
    live, pool = prospect.live, prospect.live.pool
    nodes, wanted = count(number, "node"), live.size + number
    limits = _limits(fleet, prospect, number)
    if limits:
        figures = listing(f"{one['path'].rpartition('/')[2].replace('~1', '/')} to {one['value']}" for one in limits)
        title, change, cost = (
            f"raise the limit of NodePool {pool.name} for {figures}, so that it adds {nodes}",
            draft.change,
            3.0,
        )
    elif not pool.autoscaler and not live.is_defined and prospect.about_pool:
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
    elif prospect.about_pool:
        return None
    else:
        title, change, cost = f"let the autoscaler add {nodes} to pool {pool.name}", draft.change, 0.4
    patches = [Change("patch", reference(live.node_pool), limits)] if limits and live.node_pool else []
    return draft._replace(change=change, titles=[*draft.titles, title], cost=draft.cost + cost + number / 100), patches


def _limits(fleet: Fleet, prospect: Prospect, number: int) -> list[Operation]:
    node_pool, machine = prospect.live.node_pool, prospect.choice.machine
    if not node_pool or not machine:
        return []
    needed = {
        name: karpenter.used(fleet, prospect.live, node_pool, name) + number * karpenter.takes(machine, name)
        for name in node_pool.spec.limits
    }
    return [
        setting(document_of(node_pool), ("spec", "limits", name), amount(name, total, round_up=True))
        for name, total in sorted(needed.items())
        if karpenter.takes(machine, name) and total > units(name, node_pool.spec.limits[name])
    ]


def _added(draft: _Draft, number: int) -> list[Change]:
    nodes = (
        templates.named(node, f"{node.name}-{at + 1}") for at, node in enumerate(islice(cycle(draft.nodes), number))
    )
    return [Change("assume", reference(node), manifest=document_of(node)) for node in nodes]


def _in_place(fleet: Fleet, live: LivePool, draft: _Draft) -> list[Change]:
    """A definition's labels and taints do not reach the nodes that exist, so those are patched too."""
    changes, change = [], draft.change
    for node in (fleet.cluster.nodes[at] for at in members(live.nodes)):
        document = document_of(node)
        # With `pools`, the node is as its definition would leave it. Only what is there now can be patched.
        actual = fleet.as_read.get(Node, node.name)
        labels = [setting(document, ("metadata", "labels", key), value) for key, value in change.added_labels]
        real, assumed = (labels, []) if actual else ([], labels)
        for at, taint in reversed(list(enumerate(node.spec.taints))):
            if taint in change.dropped_taints:
                path = pointer(("spec", "taints", at))
                (real if actual and taint in actual.spec.taints else assumed).extend(
                    [{"op": "test", "path": f"{path}/key", "value": taint.key}, {"op": "remove", "path": path}]
                )
        changes += [Change("assume", reference(node), assumed)] if assumed else []
        changes += [Change("patch", reference(node), real)] if real else []
        if change.machine_type:
            sized = document_of(draft.nodes[0])["status"]
            resize = [
                setting(document, ("status", part), sized[part])
                for part in ("allocatable", "capacity")
                if part in sized
            ]
            resize.append(setting(document, ("metadata", "labels", INSTANCE_TYPE), change.machine_type))
            changes.append(Change("assume", reference(node), resize))
    return changes
