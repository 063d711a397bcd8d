"""Nodes that are drained, removed, tainted or added, and the pods that this sends on their way."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from unpend.admission import disruptions, limit_ranges, placing, quotas
from unpend.admission.kubelet import MIRROR
from unpend.admission.rollouts import State
from unpend.admission.taint_eviction import evictions
from unpend.diagnosis.findings import topmost_owner
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.uncreated import missing_pods
from unpend.diagnosis.words import count
from unpend.errors import InputError
from unpend.fixes.beginnings import MOST_PODS
from unpend.fixes.units import Unit
from unpend.forecasts.batches import Batch
from unpend.model.cluster import Cluster
from unpend.model.meta import Metadata
from unpend.model.node_sets import NodeSet, members, union
from unpend.model.nodes import CORDON, DRAINED, Node, NodeSpec, Taint, untolerated
from unpend.model.pods import Pod
from unpend.model.workloads import Deployment, Job, ReplicaSet, StatefulSet, Workload
from unpend.pools import templates
from unpend.pools.sizes import size_of

_MOST_NEW_NODES = 5000


class Upheaval(NamedTuple):
    drained: NodeSet = 0
    removed: NodeSet = 0
    tainted: tuple[tuple[Taint, NodeSet], ...] = ()
    added: tuple[Node, ...] = ()


class Obstacle(msgspec.Struct):
    """What would stop `kubectl drain`."""

    code: str
    pod: str
    detail: str


def new_nodes(setting: Setting, name: str, number: int) -> list[Node]:
    pools = setting.fleet.pools if setting.fleet else []
    live = next((one for one in pools if one.pool.name == name), None)
    if live is None or setting.fleet is None:
        raise InputError(f"there is no pool {name}; there are: {', '.join(one.pool.name for one in pools) or 'none'}")
    size = size_of(setting.fleet, live, live.pool.machine_type)
    if size is None or number > _MOST_NEW_NODES:
        raise InputError(
            f"the size of pool {name}'s nodes is not known"
            if size is None
            else f"at most {_MOST_NEW_NODES} nodes can be added"
        )
    zoned = templates.new_nodes(setting.fleet, live, size.cautious())
    return [templates.named(node, f"{node.name}-{at}") for at, node in enumerate(islice(cycle(zoned), number), 1)]


class Departure:
    def __init__(self, setting: Setting, upheaval: Upheaval) -> None:
        base = self._base = setting.cluster
        self.upheaval, self._setting = upheaval, setting
        touched = upheaval.drained | upheaval.removed | union(nodes for _, nodes in upheaval.tainted)
        self.nodes = [self._changed(at) for at in members(touched)]
        residents = [(at, pod) for at in members(touched) for pod in base.residents.on(at)]
        cluster = templates.with_nodes(base, upheaval.added) if upheaval.added else base
        self.cluster = cluster.with_objects(self.nodes)
        self.gone: list[Pod] = []
        self.evicted: list[Pod] = []
        self.replacements: dict[Pod, Pod] = {}
        self.also_evict([pod for at, pod in residents if self._goes(at, pod)])
        leaving = set(self.gone)
        self.outstayers = [pod for at, pod in residents if pod not in leaving and self._is_repelled(at, pod)]

    def also_evict(self, pods: list[Pod]) -> None:
        evicted = [pod for pod in pods if not pod.terminating and not _is_tied(pod)]
        self.cluster = self.cluster.with_pods(removed=pods)
        self.gone += pods
        self.evicted += evicted
        self.replacements |= {pod: _replacement(self._base, pod) for pod in evicted if pod.controller}

    @property
    def lost(self) -> list[Pod]:
        """Nothing makes a pod without a controller again."""
        return [pod for pod in self.evicted if not pod.controller]

    def repelled_daemons(self) -> list[Pod]:
        return list(filter(_is_tied, self.outstayers))

    def _changed(self, at: int) -> Node:
        node = self._base.nodes[at]
        if self.upheaval.removed >> at & 1:
            # With no labels it is in no domain, and with no room it takes no pod. The other nodes keep their places.
            return Node(Metadata(node.name), spec=NodeSpec((CORDON,), unschedulable=True))
        drained = bool(self.upheaval.drained >> at & 1)
        new = [*self._taints(at), *[CORDON] * drained]
        kept = (
            one for one in node.spec.taints if not any((one.key, one.effect) == (each.key, each.effect) for each in new)
        )
        spec = replace(node.spec, taints=(*kept, *new), unschedulable=node.spec.unschedulable or drained)
        annotations = node.metadata.annotations | ({DRAINED: "true"} if drained else {})
        return replace(node, metadata=replace(node.metadata, annotations=annotations), spec=spec)

    def _taints(self, at: int) -> tuple[Taint, ...]:
        return tuple(taint for taint, nodes in self.upheaval.tainted if nodes >> at & 1)

    def _goes(self, at: int, pod: Pod) -> bool:
        if self.upheaval.removed >> at & 1 or (self.upheaval.drained >> at & 1 and not _is_tied(pod)):
            return True
        return MIRROR not in pod.metadata.annotations and any(evictions(self._taints(at), pod.spec.tolerations))

    def _is_repelled(self, at: int, pod: Pod) -> bool:
        own = pod.controller and MIRROR not in pod.metadata.annotations and not pod.terminating
        return bool(own and untolerated(self._taints(at), pod.spec.tolerations))

    def batches(self) -> list[Batch]:
        found = list(batches_of(self._base, self.replacements))
        found += _quota_rivals(self._base, {pod.namespace for pod in self.replacements})
        if self.upheaval.added:
            waiting = {pod: pod for pod in self._setting.unplaceable()}
            found += batches_of(self._base, waiting, bystander=True)
        return found

    def restarts(self) -> Iterator[tuple[Batch, dict[Pod, Pod]]]:
        """Each workload that keeps pods on a node which it could not enter now, with their replacements."""
        staying = [pod for pod in self.outstayers if not _is_tied(pod)]
        for pods in _by_workload(self._base, staying).values():
            replacements = {pod: _replacement(self._base, pod) for pod in pods}
            yield next(batches_of(self._base, replacements)), replacements

    def obstacles(self, stranded: Sequence[Pod]) -> Iterator[Obstacle]:
        """`stranded` are the evicted pods whose replacements find no node, and so never give their budget back."""
        position = self._base.nodes.position
        drained = [pod for pod in self.evicted if self.upheaval.drained >> position[pod.spec.node_name] & 1]
        for pod in drained:
            if not pod.controller:
                yield Obstacle(
                    "bare-pod", pod.full_name, "it has no controller, so it needs --force, and is then gone for good"
                )
            if any(volume.empty_dir for volume in pod.spec.volumes):
                yield Obstacle(
                    "local-data", pod.full_name, "its emptyDir data is lost, so it needs --delete-emptydir-data"
                )
            budgets = disruptions.budgets_of(self._base, pod) if pod.status.phase != "Pending" else []
            if len(budgets) > 1:
                yield Obstacle(
                    "disruption-budget", pod.full_name, "it has two disruption budgets, and so cannot be evicted"
                )
            elif budgets and pod.ready:
                allowed, stuck = budgets[0].status.disruptions_allowed, sum(map(budgets[0].selects, stranded))
                if allowed < 1 or (stuck > allowed and pod in stranded):
                    why = (
                        "allows no disruption"
                        if allowed < 1
                        else f"allows {count(allowed, 'disruption')}, and {stuck} of its pods would not come back"
                    )
                    yield Obstacle("disruption-budget", pod.full_name, f"the budget {budgets[0].name} {why}")


def _is_tied(pod: Pod) -> bool:
    """It belongs to its node, and goes with it or stays with it."""
    return MIRROR in pod.metadata.annotations or (
        pod.controller is not None and pod.controller.kind in ("DaemonSet", "Node")
    )


def _replacement(cluster: Cluster, pod: Pod) -> Pod:
    maker = cluster.owner_object(pod.controller, pod.namespace) if pod.controller else None
    new = placing.unbound(pod)
    named = isinstance(maker, Workload) and b'"nodeName"' in bytes(maker.spec.template)
    return replace(new, spec=limit_ranges.with_defaults(cluster, pod.namespace, pod.spec if named else new.spec))


def _by_workload(cluster: Cluster, pods: Sequence[Pod]) -> dict[tuple[str, str, str], list[Pod]]:
    found: dict[tuple[str, str, str], list[Pod]] = {}
    for pod in pods:
        owner = topmost_owner(cluster, pod)
        found.setdefault((pod.namespace, owner.kind if owner else "Pod", owner.name if owner else pod.name), []).append(
            pod
        )
    return dict(sorted(found.items()))


def batches_of(cluster: Cluster, replacements: dict[Pod, Pod], *, bystander: bool = False) -> Iterator[Batch]:
    """A workload is taken to want the pods that have a node now, and a bystander those that wait too."""
    for (namespace, kind, name), pods in _by_workload(cluster, list(replacements)).items():
        makers = {pod.controller for pod in pods if pod.controller}
        siblings = {one for maker in makers for one in cluster.pods_of(namespace, maker.kind, maker.name)}
        if kind == "Deployment" and (deployment := cluster.get(Deployment, name, namespace)):
            siblings.update(Unit(cluster, deployment).pods)
        staying = sum(
            bool(one.spec.node_name) and not (one.finished or one.terminating or one in replacements)
            for one in siblings
        )
        maker = cluster.get(StatefulSet, name, namespace) if kind == "StatefulSet" else None
        # For a StatefulSet's pods this is the order of their ordinals.
        pairs = tuple((pod, replacements[pod]) for pod in sorted(pods, key=lambda pod: (len(pod.name), pod.name)))
        yield Batch(
            kind=kind,
            namespace=namespace,
            name=name,
            wanted=staying + len(pods),
            begin=partial(_waiting if bystander else _replacing, pairs),
            ordered=maker is not None and maker.spec.pod_management_policy != "Parallel",
            bystander=bystander,
            evictions=() if bystander else pairs,
        )


def _quota_rivals(cluster: Cluster, namespaces: set[str]) -> Iterator[Batch]:
    """A controller that a quota holds back may take the share that an evicted pod gives up."""
    limited = {one for one in namespaces if quotas.quotas_in(cluster, one)}
    for maker in (*cluster.all(ReplicaSet), *cluster.all(Job), *cluster.all(StatefulSet)) if limited else ():
        if maker.namespace in limited and (number := min(missing_pods(cluster, maker), MOST_PODS)):
            yield Batch(
                kind=maker.kind,
                namespace=maker.namespace,
                name=maker.name,
                wanted=0,
                begin=partial(_creating, Unit(cluster, maker), number),
                ordered=isinstance(maker, StatefulSet) and maker.spec.pod_management_policy != "Parallel",
                bystander=True,
            )


def _creating(unit: Unit, number: int, cluster: Cluster) -> State:
    pod = unit.pod_from(cluster, unit.template, unit.observed)
    pod = replace(pod, metadata=replace(pod.metadata, name=f"{unit.subject.name}-new"))
    return State(cluster, pending=tuple(unit.waiting[:1]), uncreated=(pod,) * number)


def _waiting(pairs: Sequence[tuple[Pod, Pod]], cluster: Cluster) -> State:
    return State(cluster, pending=tuple(pod for _, pod in pairs))


def _replacing(pairs: Sequence[tuple[Pod, Pod]], cluster: Cluster) -> State:
    """A quota or a LimitRange that is younger than the old pods may refuse the new ones."""
    for _, new in pairs:
        limit_ranges.check(cluster, new)
    return State(cluster, uncreated=tuple(new for _, new in pairs), deleted=tuple(old for old, _ in pairs))
