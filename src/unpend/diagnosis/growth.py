"""For a pod that fits no node: whether a new node of each pool would take it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unpend.diagnosis import intent, rejections
from unpend.diagnosis.findings import Blocker
from unpend.diagnosis.grouping import distinct, divided
from unpend.diagnosis.phrases import phrase
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import quoted
from unpend.model.cluster import Cluster
from unpend.model.containers import running
from unpend.model.node_sets import NodeSet, members, union
from unpend.model.nodes import HOSTNAME, ZONE, Node
from unpend.model.platforms import platform_of
from unpend.model.pods import Pod
from unpend.model.requests import requests
from unpend.model.selectors import Requirement
from unpend.pools import karpenter, packing, templates
from unpend.pools.cluster_autoscaler import NodeGroup
from unpend.pools.fleet import Fleet, LivePool
from unpend.pools.karpenter import Choice
from unpend.pools.sizes import ANY_DISK, size_of
from unpend.scheduling import blockers as b


class Prospect(NamedTuple):
    live: LivePool
    choice: Choice
    # The new nodes that would take the pod, or else the nearest, and what stops the pod there.
    nodes: list[Node]
    misfits: list[b.Blocker]
    # In words: the misfits, then what keeps the pool from growing.
    about_node: list[Blocker]
    about_pool: list[Blocker]
    doubts: list[str]
    # Whether the nodes that are being added have room for it.
    awaited: bool = False

    @property
    def helps(self) -> bool | None:
        return False if self.about_node or self.about_pool else None if self.doubts else True

    @property
    def blockers(self) -> list[Blocker]:
        return [*self.about_node, *self.about_pool, *(Blocker("other", f"not checked: {one}") for one in self.doubts)]


def prospects(setting: Setting, pod: Pod) -> list[Prospect]:
    """It is the engine that judges the new nodes, all added at once to the cluster as it was read."""
    fleet = setting.fleet
    if fleet is None or not fleet.real:
        return []
    choices = [_choice(fleet, live, pod) for live in fleet.real]
    grown, owns = setting.cluster.derived(_grown, *[tuple(choice.nodes) for choice in choices])
    judgement = setting.judge(pod, grown)
    if judgement is None:
        return []
    general = [Blocker(one.code, rejections.detail(grown, pod, one)) for one in judgement.blockers]
    failures, blocked = distinct(judgement.result.failures, 0), judgement.result.blocked
    unchecked = [one.cause for one in judgement.doubts]
    found = []
    for live, choice, own in zip(fleet.real, choices, owns, strict=True):
        nearest = divided(grown, own & ~blocked or own, failures)[0]
        # Where the size is in doubt, or Karpenter has said why no machine will do, room is not counted again.
        sized = choice.size is not None and not (choice.objection and choice.machine is None) and not _may_differ(live)
        misfits = (
            nearest.blockers if sized else [one for one in nearest.blockers if not isinstance(one, b.Insufficient)]
        )
        short = misfits != nearest.blockers
        if live.hides_labels:
            misfits = list(filter(_is_regardless_of_labels, misfits))
        words = [Blocker(one.code, _words(one, grown, nearest.nearest, pod, choice)) for one in misfits]
        doubts = [*_doubts(fleet, live, choice, pod, short=short), *unchecked]
        taking, exhausted = grown.derived(_taking, live, nearest.nodes)
        awaited = not misfits and _is_awaited(setting, live, taking[0], pod)
        held = [
            *(_exhausted(live, taking, awaited=True) if awaited else exhausted),
            *_held_back(fleet, live, choice, pod),
        ]
        found.append(Prospect(live, choice, taking, misfits, general + words, held, doubts, awaited))
    return found


def _grown(cluster: Cluster, *by_pool: tuple[Node, ...]) -> tuple[Cluster, list[NodeSet]]:
    grown = templates.with_nodes(cluster, [node for nodes in by_pool for node in nodes])
    return grown, [union(grown.nodes.named(node.name) for node in nodes) for nodes in by_pool]


def _taking(grown: Cluster, live: LivePool, among: NodeSet) -> tuple[list[Node], list[Blocker]]:
    """Those of the nodes whose groups may grow, or else all, and what keeps them from being added."""
    nodes = [grown.nodes[at] for at in members(among)]
    nodes = [one for one in nodes if any(map(_may_grow, _groups(live, [one])))] or nodes
    return nodes, list(_exhausted(live, nodes, awaited=False))


def _choice(fleet: Fleet, live: LivePool, pod: Pod) -> Choice:
    if live.node_pool:
        return karpenter.choose(fleet, live, live.node_pool, pod)
    return fleet.cluster.derived(_fixed_choice, fleet, live)


def _fixed_choice(_cluster: Cluster, fleet: Fleet, live: LivePool) -> Choice:
    size = size_of(fleet, live, live.pool.machine_type)
    size = size and size.cautious()
    return Choice(templates.new_nodes(fleet, live, size), size)


def _is_awaited(setting: Setting, live: LivePool, node: Node, pod: Pod) -> bool:
    """The coming nodes go to the pods for which they were ordered, and then to the others in the scheduler's order."""
    if not live.coming:
        return False
    cluster = setting.cluster

    def turn(one: Pod) -> tuple[bool, int, float]:
        ordered = any(event.reason == "TriggeredScaleUp" for event in cluster.events(one))
        created = one.metadata.creation_timestamp
        return not ordered, -one.spec.priority, created.timestamp() if created else 0

    queue = sorted(packing.suited(cluster, node, setting.unplaceable()), key=turn)
    landings = zip(queue, packing.first_fit(packing.room_on(cluster, node), queue), strict=True)
    return next((at < live.coming for one, at in landings if one is pod), False)


def _is_pin(blocker: b.Blocker) -> bool:
    wanted = blocker.wanted if isinstance(blocker, b.Unselected) else None
    return isinstance(wanted, Requirement) and wanted.key in (HOSTNAME, "metadata.name")


def _is_regardless_of_labels(blocker: b.Blocker) -> bool:
    return _is_pin(blocker) or isinstance(blocker, (b.Tainted, b.Insufficient))


def _may_differ(live: LivePool) -> bool:
    return live.pool.autoscaler == "karpenter" and live.node_pool is None


def _words(blocker: b.Blocker, cluster: Cluster, node: int, pod: Pod, choice: Choice) -> str:
    if _is_pin(blocker) and (pin := intent.pinned_to(pod)):
        return f"the pod is pinned to {pin}, and a new node would not be {pin}"
    estimated = isinstance(blocker, b.Insufficient) and choice.size and choice.size.estimated
    return phrase(blocker, cluster, node).detail + (" (an estimate)" if estimated else "")


def _doubts(fleet: Fleet, live: LivePool, choice: Choice, pod: Pod, *, short: bool) -> Iterator[str]:
    pool = live.pool
    yield from (f"{what} could not be evaluated" for what in pool.unknown)
    if choice.objection and not choice.objection[0]:
        yield choice.objection[1]
    elif choice.size is None and not choice.objection:
        yield f"the size of {pool.machine_type or 'its nodes'} is not known"
    elif short and _may_differ(live):
        yield "its NodePool was not read, and Karpenter may choose a larger machine"
    if (
        choice.size
        and "ephemeral-storage" in requests(pod)
        and choice.size.allocatable.get("ephemeral-storage") == ANY_DISK
    ):
        yield "the size of its disks is not known"
    if not live.nodes and pool.origin.kind == "cluster-autoscaler":
        yield "it has no node to show its labels and taints"
    if short and live.nodes and (platform := platform_of(fleet.cluster.nodes[next(members(live.nodes))])):
        yield f"{platform.name} chooses its machines"


def _groups(live: LivePool, nodes: list[Node]) -> list[NodeGroup]:
    return list(dict.fromkeys(one for node in nodes for one in live.groups_in(node.metadata.labels.get(ZONE, ""))))


def _may_grow(group: NodeGroup) -> bool:
    return not group.trouble and (group.max is None or group.target is None or group.target < group.max)


def _exhausted(live: LivePool, nodes: list[Node], *, awaited: bool) -> Iterator[Blocker]:
    """Of cluster-autoscaler's groups, only those in the zones that suit the pod count."""
    pool, groups = live.pool, _groups(live, nodes)
    if pool.autoscaler != "cluster-autoscaler":
        return
    if pool.max is not None and live.size >= pool.max and not awaited:
        taken = ", counting what it is adding for other pods" if live.coming else ""
        yield Blocker("max-size", f"it is at its maximum of {pool.max}{taken}")
    elif len(live.groups) > 1 and not awaited and not any(_may_grow(one._replace(trouble="")) for one in groups):
        yield Blocker("max-size", "it is at its maximum in every zone that suits the pod")
    if not any(map(_may_grow, groups)) and (troubled := [one.trouble for one in groups if one.trouble]):
        yield Blocker("backoff", quoted(troubled[0]))


def _held_back(fleet: Fleet, live: LivePool, choice: Choice, pod: Pod) -> Iterator[Blocker]:
    pool = live.pool
    if choice.objection and choice.objection[0]:
        yield Blocker(*choice.objection)
    if live.node_pool:
        yield from (Blocker(code, quoted(words)) for code, words in karpenter.troubles(fleet, live.node_pool))
    if pool.autoscaler == "karpenter" and _is_down(running(fleet.cluster, ("karpenter", "controller")), "karpenter"):
        yield Blocker("other", "Karpenter is itself not running")
    if pool.autoscaler != "cluster-autoscaler":
        return
    if fleet.autoscaler.is_down:
        yield Blocker("other", "cluster-autoscaler is itself not running")
    if pod.spec.priority < fleet.autoscaler.cutoff:
        yield Blocker("other", f"cluster-autoscaler ignores pods of priority below {fleet.autoscaler.cutoff}")


def _is_down(pods: Sequence[Pod], product: str) -> bool:
    own = [pod for pod in pods if any(product in one.image for one in pod.spec.containers)]
    return bool(own) and not any(pod.ready for pod in own)
