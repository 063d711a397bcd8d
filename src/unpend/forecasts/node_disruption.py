"""Nodes that are drained, removed, tainted or added, and the pods that this sends on their way."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, positions_in, union
from unpend.errors import InputError
from unpend.model.meta import ObjectMeta
from unpend.model.objects.nodes import CORDON_TAINT, DRAINED_MARKER, Node, NodeSpec, Taint, find_untolerated_taints
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment, Job, PodController, ReplicaSet, StatefulSet
from unpend.pools import node_templates
from unpend.pools.node_sizes import estimate_node_size
from unpend.simulation import binding
from unpend.simulation.admission import disruption_budgets, limit_ranges, quotas
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.simulation.controllers.start_states import MAX_SIMULATED_REPLICAS
from unpend.simulation.controllers.taint_eviction import find_evicting_taints
from unpend.simulation.fix_target import FixTarget
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.state import RolloutState
from unpend.text.english import format_count
from unpend.view import ClusterView

_MOST_NEW_NODES = 5000


class NodeChanges(NamedTuple):
    drained: NodeSet = 0
    removed: NodeSet = 0
    tainted: tuple[tuple[Taint, NodeSet], ...] = ()
    added: tuple[Node, ...] = ()


class DrainObstacle(NamedTuple):
    """What would stop `kubectl drain` at one pod."""

    code: str
    pod: str
    detail: str


def build_added_nodes(view: ClusterView, name: str, number: int) -> list[Node]:
    pools = view.pools.pools if view.pools else []
    live = next((one for one in pools if one.spec.name == name), None)
    if live is None or view.pools is None:
        raise InputError(f"there is no pool {name}; there are: {', '.join(one.spec.name for one in pools) or 'none'}")
    size = estimate_node_size(view.pools, live, live.spec.machine_type)
    if size is None or number > _MOST_NEW_NODES:
        raise InputError(
            f"the size of pool {name}'s nodes is not known"
            if size is None
            else f"at most {_MOST_NEW_NODES} nodes can be added"
        )
    zoned = node_templates.build_template_nodes(view.pools, live, size.with_safety_margin())
    return [
        node_templates.with_node_name(node, f"{node.name}-{at}")
        for at, node in enumerate(islice(cycle(zoned), number), 1)
    ]


class NodeDisruption:
    def __init__(self, view: ClusterView, upheaval: NodeChanges) -> None:
        base = self._base = view.cluster
        self.node_changes, self._view = upheaval, view
        touched = upheaval.drained | upheaval.removed | union(nodes for _, nodes in upheaval.tainted)
        self.changed_nodes = [self._changed(at) for at in positions_in(touched)]
        residents = [(at, pod) for at in positions_in(touched) for pod in base.assigned_pods.on_node(at)]
        cluster = with_joined_nodes(base, upheaval.added) if upheaval.added else base
        self.cluster = cluster.with_objects(self.changed_nodes)
        self.removed_pods: list[Pod] = []
        self.evicted_pods: list[Pod] = []
        self.replacements: dict[Pod, Pod] = {}
        self.evict_pods([pod for at, pod in residents if self._goes(at, pod)])
        leaving = set(self.removed_pods)
        self.pods_with_untolerated_taints = [
            pod for at, pod in residents if pod not in leaving and self._is_repelled(at, pod)
        ]

    def evict_pods(self, pods: list[Pod]) -> None:
        evicted = [pod for pod in pods if not pod.is_terminating and not _is_tied(pod)]
        self.cluster = self.cluster.with_pods(removed=pods)
        self.removed_pods += pods
        self.evicted_pods += evicted
        self.replacements |= {pod: _replacement(self._base, pod) for pod in evicted if pod.controller}

    @property
    def evicted_bare_pods(self) -> list[Pod]:
        """Nothing makes a pod without a controller again."""
        return [pod for pod in self.evicted_pods if not pod.controller]

    def list_daemons_with_untolerated_taints(self) -> list[Pod]:
        return list(filter(_is_tied, self.pods_with_untolerated_taints))

    def _changed(self, at: int) -> Node:
        node = self._base.nodes[at]
        if self.node_changes.removed >> at & 1:
            # With no labels it is in no domain, and with no room it takes no pod. The other nodes keep their places.
            return Node(ObjectMeta(node.name), spec=NodeSpec((CORDON_TAINT,), unschedulable=True))
        drained = bool(self.node_changes.drained >> at & 1)
        new = [*self._taints(at), *[CORDON_TAINT] * drained]
        kept = (
            one for one in node.spec.taints if not any((one.key, one.effect) == (each.key, each.effect) for each in new)
        )
        spec = replace(node.spec, taints=(*kept, *new), unschedulable=node.spec.unschedulable or drained)
        annotations = node.metadata.annotations | ({DRAINED_MARKER: "true"} if drained else {})
        return replace(node, metadata=replace(node.metadata, annotations=annotations), spec=spec)

    def _taints(self, at: int) -> tuple[Taint, ...]:
        return tuple(taint for taint, nodes in self.node_changes.tainted if nodes >> at & 1)

    def _goes(self, at: int, pod: Pod) -> bool:
        if self.node_changes.removed >> at & 1 or (self.node_changes.drained >> at & 1 and not _is_tied(pod)):
            return True
        return MIRROR_POD_ANNOTATION not in pod.metadata.annotations and any(
            find_evicting_taints(self._taints(at), pod.spec.tolerations)
        )

    def _is_repelled(self, at: int, pod: Pod) -> bool:
        own = pod.controller and MIRROR_POD_ANNOTATION not in pod.metadata.annotations and not pod.is_terminating
        return bool(own and find_untolerated_taints(self._taints(at), pod.spec.tolerations))

    def build_replica_groups(self) -> list[ReplicaGroup]:
        found = list(group_replacement_pods(self._base, self.replacements))
        found += _quota_rivals(self._base, {pod.namespace for pod in self.replacements})
        if self.node_changes.added:
            waiting = {pod: pod for pod in self._view.scheduler.unschedulable_pods}
            found += group_replacement_pods(self._base, waiting, bystander=True)
        return found

    def build_restart_groups(self) -> Iterator[tuple[ReplicaGroup, dict[Pod, Pod]]]:
        """Each workload that keeps pods on a node which it could not enter now, with their replacements."""
        staying = [pod for pod in self.pods_with_untolerated_taints if not _is_tied(pod)]
        for pods in _by_workload(self._base, staying).values():
            replacements = {pod: _replacement(self._base, pod) for pod in pods}
            yield next(group_replacement_pods(self._base, replacements)), replacements

    def find_drain_obstacles(self, stranded: Sequence[Pod]) -> Iterator[DrainObstacle]:
        """`stranded` are the evicted pods whose replacements find no node, and so never give their budget back."""
        position = self._base.nodes.position
        drained = [pod for pod in self.evicted_pods if self.node_changes.drained >> position[pod.spec.node_name] & 1]
        for pod in drained:
            if not pod.controller:
                yield DrainObstacle(
                    "bare-pod", pod.full_name, "it has no controller, so it needs --force, and is then gone for good"
                )
            if any(volume.empty_dir for volume in pod.spec.volumes):
                yield DrainObstacle(
                    "local-data", pod.full_name, "its emptyDir data is lost, so it needs --delete-emptydir-data"
                )
            budgets = (
                disruption_budgets.find_disruption_budgets(self._base, pod) if pod.status.phase != "Pending" else []
            )
            if len(budgets) > 1:
                yield DrainObstacle(
                    "disruption-budget", pod.full_name, "it has two disruption budgets, and so cannot be evicted"
                )
            elif budgets and pod.is_ready:
                allowed, stuck = budgets[0].status.disruptions_allowed, sum(map(budgets[0].selects, stranded))
                if allowed < 1 or (stuck > allowed and pod in stranded):
                    why = (
                        "allows no disruption"
                        if allowed < 1
                        else f"allows {format_count(allowed, 'disruption')}, and {stuck} of its pods would not come back"
                    )
                    yield DrainObstacle("disruption-budget", pod.full_name, f"the budget {budgets[0].name} {why}")


def _is_tied(pod: Pod) -> bool:
    """It belongs to its node, and goes with it or stays with it."""
    return MIRROR_POD_ANNOTATION in pod.metadata.annotations or (
        pod.controller is not None and pod.controller.kind in ("DaemonSet", "Node")
    )


def _replacement(cluster: Cluster, pod: Pod) -> Pod:
    maker = cluster.find_owner(pod.controller, pod.namespace) if pod.controller else None
    new = binding.build_replacement_pod(pod)
    named = isinstance(maker, PodController) and b'"nodeName"' in bytes(maker.spec.template)
    return replace(
        new, spec=limit_ranges.with_limit_range_defaults(cluster, pod.namespace, pod.spec if named else new.spec)
    )


def _by_workload(cluster: Cluster, pods: Sequence[Pod]) -> dict[tuple[str, str, str], list[Pod]]:
    found: dict[tuple[str, str, str], list[Pod]] = {}
    for pod in pods:
        owner = cluster.top_owner_of(pod)
        found.setdefault((pod.namespace, owner.kind if owner else "Pod", owner.name if owner else pod.name), []).append(
            pod
        )
    return dict(sorted(found.items()))


def group_replacement_pods(
    cluster: Cluster, replacements: dict[Pod, Pod], *, bystander: bool = False
) -> Iterator[ReplicaGroup]:
    """A workload is taken to want the pods that have a node now, and a bystander those that wait too."""
    for (namespace, kind, name), pods in _by_workload(cluster, list(replacements)).items():
        one_per_controller = {pod.controller: pod for pod in pods}.values()
        siblings = {sibling for pod in one_per_controller for sibling in cluster.siblings_of(pod)}
        if kind == "Deployment" and (deployment := cluster.get(Deployment, name, namespace)):
            siblings.update(FixTarget(cluster, deployment).pods)
        staying = sum(
            bool(one.spec.node_name) and not (one.is_finished or one.is_terminating or one in replacements)
            for one in siblings
        )
        maker = cluster.get(StatefulSet, name, namespace) if kind == "StatefulSet" else None
        # For a StatefulSet's pods this is the order of their ordinals.
        pairs = tuple((pod, replacements[pod]) for pod in sorted(pods, key=lambda pod: (len(pod.name), pod.name)))
        yield ReplicaGroup(
            kind=kind,
            namespace=namespace,
            name=name,
            wanted=staying + len(pods),
            build_start_state=partial(_waiting if bystander else _replacing, pairs),
            ordered=maker is not None and maker.spec.pod_management_policy != "Parallel",
            already_waiting=bystander,
            evictions=() if bystander else pairs,
        )


def _quota_rivals(cluster: Cluster, namespaces: set[str]) -> Iterator[ReplicaGroup]:
    """A controller that a quota holds back may take the share that an evicted pod gives up."""
    limited = {one for one in namespaces if quotas.list_quotas(cluster, one)}
    for maker in (*cluster.all(ReplicaSet), *cluster.all(Job), *cluster.all(StatefulSet)) if limited else ():
        if maker.namespace in limited and (number := min(count_missing_pods(cluster, maker), MAX_SIMULATED_REPLICAS)):
            yield ReplicaGroup(
                kind=maker.kind,
                namespace=maker.namespace,
                name=maker.name,
                wanted=0,
                build_start_state=partial(_creating, FixTarget(cluster, maker), number),
                ordered=isinstance(maker, StatefulSet) and maker.spec.pod_management_policy != "Parallel",
                already_waiting=True,
            )


def _creating(unit: FixTarget, number: int, cluster: Cluster) -> RolloutState:
    pod = unit.build_pod(cluster, unit.template, unit.observed_pod)
    pod = replace(pod, metadata=replace(pod.metadata, name=f"{unit.subject.name}-new"))
    return RolloutState(cluster, pending=tuple(unit.unscheduled_pods[:1]), not_created=(pod,) * number)


def _waiting(pairs: Sequence[tuple[Pod, Pod]], cluster: Cluster) -> RolloutState:
    return RolloutState(cluster, pending=tuple(pod for _, pod in pairs))


def _replacing(pairs: Sequence[tuple[Pod, Pod]], cluster: Cluster) -> RolloutState:
    """A quota or a LimitRange that is younger than the old pods may refuse the new ones."""
    for _, new in pairs:
        limit_ranges.check_limit_ranges(cluster, new)
    return RolloutState(cluster, not_created=tuple(new for _, new in pairs), deleted=tuple(old for old, _ in pairs))
