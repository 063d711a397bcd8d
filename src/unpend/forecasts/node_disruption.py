"""Nodes that are drained, removed, tainted or added, and the pods that this sends on their way."""

from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.node_sets import NodeSet, positions_in, union
from unpend.errors import InputError
from unpend.forecasts import replacement_groups
from unpend.model.meta import ObjectMeta
from unpend.model.objects.nodes import CORDON_TAINT, DRAINED_MARKER, Node, NodeSpec, Taint, find_untolerated_taints
from unpend.model.objects.pods import Pod
from unpend.pools import node_templates
from unpend.pools.node_sizes import estimate_node_size
from unpend.simulation.controllers.pod_templates import build_readmitted_pod
from unpend.simulation.controllers.taint_eviction import find_evicting_taints
from unpend.simulation.kubelet import MIRROR_POD_ANNOTATION
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.simulation.replica_group import ReplicaGroup
from unpend.view import ClusterView

_MAX_ADDED_NODES = 5000


class NodeChanges(NamedTuple):
    """What `whatif` is asked about."""

    drained: NodeSet = 0
    removed: NodeSet = 0
    tainted: tuple[tuple[Taint, NodeSet], ...] = ()
    added: tuple[Node, ...] = ()


def build_added_nodes(view: ClusterView, pool_name: str, count: int) -> list[Node]:
    """New nodes of the pool, which take turns among its zones."""
    pool = next((pool for pool in view.pools.pools if pool.spec.name == pool_name), None)
    if pool is None:
        names = ", ".join(pool.spec.name for pool in view.pools.pools)
        raise InputError(f"there is no pool {pool_name}; there are: {names or 'none'}")
    size = estimate_node_size(view.pools, pool, pool.spec.machine_type)
    if size is None:
        raise InputError(f"the size of pool {pool_name}'s nodes is not known")
    if count > _MAX_ADDED_NODES:
        raise InputError(f"at most {_MAX_ADDED_NODES} nodes can be added")
    templates = node_templates.build_template_nodes(view.pools, pool, size.with_safety_margin())
    return [
        node_templates.with_node_name(template, f"{template.name}-{number}")
        for number, template in enumerate(islice(cycle(templates), count), 1)
    ]


class NodeDisruption:
    """The cluster with its nodes changed and their pods gone, before any replacement is created."""

    def __init__(self, view: ClusterView, changes: NodeChanges) -> None:
        self._view = view
        self._before = view.cluster
        self.node_changes = changes
        # All pods that leave their node, and those of them that are neither terminating nor tied to it.
        self.removed_pods: list[Pod] = []
        self.evicted_pods: list[Pod] = []
        # For each evicted pod that has a controller, the pod that takes its place.
        self.replacements: dict[Pod, Pod] = {}
        # The pods that stay on a node which they could not enter now.
        self.pods_with_untolerated_taints: list[Pod] = []

        touched = list(positions_in(changes.drained | changes.removed | union(nodes for _, nodes in changes.tainted)))
        cluster = with_joined_nodes(self._before, changes.added) if changes.added else self._before
        self.cluster = cluster.with_objects(map(self._build_changed_node, touched))
        leaving = []
        for node in touched:
            for pod in self._before.assigned_pods.on_node(node):
                if self._must_leave(node, pod):
                    leaving.append(pod)
                elif self._is_kept_out_after_restart(node, pod):
                    self.pods_with_untolerated_taints.append(pod)
        self.evict_pods(leaving)

    def evict_pods(self, pods: list[Pod]) -> None:
        evicted = [pod for pod in pods if not pod.is_terminating and not _is_tied_to_node(pod)]
        self.cluster = self.cluster.with_pods(removed=pods)
        self.removed_pods += pods
        self.evicted_pods += evicted
        self.replacements |= {pod: build_readmitted_pod(self._before, pod) for pod in evicted if pod.controller}

    @property
    def evicted_bare_pods(self) -> list[Pod]:
        """Nothing makes a pod without a controller again."""
        return [pod for pod in self.evicted_pods if not pod.controller]

    def list_daemons_with_untolerated_taints(self) -> list[Pod]:
        return list(filter(_is_tied_to_node, self.pods_with_untolerated_taints))

    def build_replica_groups(self) -> list[ReplicaGroup]:
        groups = list(replacement_groups.build_replacement_groups(self._before, self.replacements))
        groups += list(replacement_groups.build_quota_competitors(self._before, groups))
        if self.node_changes.added:
            groups += replacement_groups.build_waiting_groups(self._before, self._view.scheduler.unschedulable_pods)
        return groups

    def build_restart_groups(self) -> Iterator[tuple[ReplicaGroup, dict[Pod, Pod]]]:
        """Each workload that keeps pods on a node which it could not enter now, with their replacements."""
        pods = [pod for pod in self.pods_with_untolerated_taints if not _is_tied_to_node(pod)]
        replacements = {pod: build_readmitted_pod(self._before, pod) for pod in pods}
        for group in replacement_groups.build_replacement_groups(self._before, replacements):
            yield group, dict(group.evictions)

    def list_drained_pods(self) -> list[Pod]:
        """The pods that `kubectl drain` has to get rid of, with those that are terminating already."""
        drained = self.node_changes.drained & ~self.node_changes.removed
        pods = (pod for node in positions_in(drained) for pod in self._before.assigned_pods.on_node(node))
        return [pod for pod in pods if not _is_tied_to_node(pod)]

    def _build_changed_node(self, position: int) -> Node:
        node = self._before.nodes[position]
        if self.node_changes.removed >> position & 1:
            # With no labels it is in no domain, and with no resources it takes no pod. The others keep their positions.
            return Node(ObjectMeta(node.name), spec=NodeSpec((CORDON_TAINT,), unschedulable=True))
        new_taints = self._list_new_taints(position)
        if self.node_changes.drained >> position & 1:
            new_taints += (CORDON_TAINT,)
            metadata = replace(node.metadata, annotations=node.metadata.annotations | {DRAINED_MARKER: "true"})
            node = replace(node, metadata=metadata, spec=replace(node.spec, unschedulable=True))
        overwritten = {(taint.key, taint.effect) for taint in new_taints}
        kept_taints = tuple(taint for taint in node.spec.taints if (taint.key, taint.effect) not in overwritten)
        return replace(node, spec=replace(node.spec, taints=kept_taints + new_taints))

    def _list_new_taints(self, node: int) -> tuple[Taint, ...]:
        return tuple(taint for taint, nodes in self.node_changes.tainted if nodes >> node & 1)

    def _must_leave(self, node: int, pod: Pod) -> bool:
        if self.node_changes.removed >> node & 1:
            return True
        if self.node_changes.drained >> node & 1 and not _is_tied_to_node(pod):
            return True
        return not _is_static(pod) and any(find_evicting_taints(self._list_new_taints(node), pod.spec.tolerations))

    def _is_kept_out_after_restart(self, node: int, pod: Pod) -> bool:
        if not pod.controller or _is_static(pod) or pod.is_terminating:
            return False
        return bool(find_untolerated_taints(self._list_new_taints(node), pod.spec.tolerations))


def _is_static(pod: Pod) -> bool:
    return MIRROR_POD_ANNOTATION in pod.metadata.annotations


def _is_tied_to_node(pod: Pod) -> bool:
    """Such a pod goes with its node or stays with it, and is never replaced elsewhere."""
    return _is_static(pod) or (pod.controller is not None and pod.controller.kind in ("DaemonSet", "Node"))
