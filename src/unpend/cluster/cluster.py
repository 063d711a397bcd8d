"""A cluster at one moment: its objects, their indexes, and what is known to be missing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from copy import copy
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from unpend.cluster.assigned_pods import AssignedPods
from unpend.cluster.free_resources import FreeResources
from unpend.cluster.inventory import Inventory
from unpend.cluster.node_sets import NodeIndex
from unpend.model.kinds import ALL_KINDS, REQUIRED_KINDS
from unpend.model.kube_versions import NEWEST_VERSION, KubeVersion
from unpend.model.meta import ApiObject, Namespace, ObjectT, OwnerReference, find_condition
from unpend.model.objects.events import Event
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.text.scheduler_phrases import NO_NODES

NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
_Derived = TypeVar("_Derived")
_MISSING = object()


class Cluster:
    def __init__(self, inventory: Inventory, release: KubeVersion | None = None) -> None:
        self.inventory = inventory
        self.nodes = NodeIndex(inventory.all(Node))
        self.allocatable = FreeResources(self.nodes)
        self.pods = inventory.all(Pod)
        self.assigned_pods = AssignedPods(self.pods, self.nodes, self.allocatable)
        self.detected_version = release or self._shown_release()
        self.kube_version = self.detected_version or NEWEST_VERSION
        self._by_name: dict[str, dict[tuple[str, str], ApiObject]] = {}
        self._derived: dict[Hashable, Any] = {}
        # By kind, what has been laid over the inventory. None stands for a deleted object.
        self._overlay: dict[str, dict[tuple[str, str], ApiObject | None]] = {}

    def with_pods(self, added: Iterable[Pod] = (), removed: Iterable[Pod] = ()) -> "Cluster":
        """A cheap copy in which pods have come to their nodes or left. Only `residents` knows of them."""
        changed = self._copy()
        changed.assigned_pods = self.assigned_pods.with_changes(added, removed)
        return changed

    def without_nominations_of(self, pods: Collection[Pod]) -> "Cluster":
        if not any(pod in pods for pod in self.nominated_pods):
            return self
        changed = self._copy()
        changed.nominated_pods = [pod for pod in self.nominated_pods if pod not in pods]
        return changed

    def with_objects(self, stored: Iterable[ApiObject] = (), deleted: Iterable[ApiObject] = ()) -> "Cluster":
        """A cheap copy with objects other than pods replaced, added or deleted. No node may be deleted."""
        pairs = [*((one, one) for one in stored), *((one, None) for one in deleted)]
        if not pairs:
            return self
        changed = self._copy()
        changed._overlay = {kind: dict(objects) for kind, objects in self._overlay.items()}
        changed._derived = {}
        for one, replacement in pairs:
            changed._overlay.setdefault(one.kind, {})[one.namespace, one.name] = replacement
        if nodes := [one for one, _ in pairs if isinstance(one, Node)]:
            changed.nodes = self.nodes.with_nodes(nodes)
            positions = [changed.nodes.position[node.name] for node in nodes]
            changed.allocatable = self.allocatable.with_changed_nodes(changed.nodes, positions)
            changed.assigned_pods = self.assigned_pods.with_changed_nodes(changed.nodes, positions)
        return changed

    def rebuild_with(self, stored: Iterable[ApiObject], deleted: Iterable[ApiObject] = ()) -> "Cluster":
        """With any objects deleted, then any replaced or added, and every index made anew."""
        by_kind: dict[str, dict[tuple[str, str], ApiObject | None]] = {}
        for one, replacement in (*((one, None) for one in deleted), *((one, one) for one in stored)):
            by_kind.setdefault(one.kind, {})[one.namespace, one.name] = replacement
        merged = {
            kind: list(filter(None, (self._index(ALL_KINDS[kind].type) | new).values()))
            for kind, new in by_kind.items()
        }
        listed = self.inventory.listed_kinds | ({"Node"} if "Node" in by_kind else set())
        return Cluster(
            replace(self.inventory, objects=self.inventory.objects | merged, listed_kinds=listed), self.detected_version
        )

    def list_changed_objects(self) -> list[ApiObject]:
        """What `with_objects` has stored."""
        return [one for objects in self._overlay.values() for one in objects.values() if one]

    def _copy(self) -> "Cluster":
        _ = self.nominated_pods, self.why_nodes_unknown  # worked out here, or every copy would do it again
        return copy(self)

    def all(self, kind: type[ObjectT]) -> Sequence[ObjectT]:
        if overlay := self._overlay.get(kind.__name__):
            return cast("Sequence[ObjectT]", list(filter(None, (self._index(kind) | overlay).values())))
        return self.inventory.all(kind)

    def get(self, kind: type[ObjectT], name: str, namespace: str = "") -> ObjectT | None:
        overlay = self._overlay.get(kind.__name__, {})
        found = overlay[namespace, name] if (namespace, name) in overlay else self._index(kind).get((namespace, name))
        return cast("ObjectT | None", found)

    def _index(self, kind: type[ApiObject]) -> dict[tuple[str, str], ApiObject]:
        if kind.__name__ not in self._by_name:
            objects = self.inventory.all(kind)
            self._by_name[kind.__name__] = {(one.metadata.namespace, one.metadata.name): one for one in objects}
        return self._by_name[kind.__name__]

    def cached(self, compute: Callable[..., _Derived], *key: Hashable) -> _Derived:
        """`compute(cluster, *key)`, worked out once. Copies made by `with_pods` share the results."""
        found: _Derived = self._derived.get((compute, key), _MISSING)
        if found is _MISSING:
            found = self._derived[compute, key] = compute(self, *key)
        return found

    def why_unread(self, kind: type[ApiObject], namespace: str | None = None) -> str | None:
        """Why this kind was not read in full (in that namespace, or everywhere); None if it was."""
        gap = self.inventory.unread_kinds.get(kind.__name__)
        return gap.cause if gap and namespace not in gap.seen_in else None

    def why_unread_or_omitted(self, kind: type[ApiObject], namespace: str | None = None) -> str | None:
        """Like `gap`, for a kind that a pod refers to: a dump with none of it has probably left it out."""
        if not self.all(kind) and kind.__name__ not in {*self.inventory.listed_kinds, *self.inventory.unread_kinds}:
            return f"the dump holds no {REQUIRED_KINDS[kind.__name__].resource}"
        return self.why_unread(kind, namespace)

    @cached_property
    def why_nodes_unknown(self) -> str | None:
        """Like `unseen`, but a dump may also show that the cluster really has no nodes."""
        if self.nodes or self.why_unread(Node):
            return self.why_unread(Node)
        conditions = (find_condition(pod.status.conditions, "PodScheduled") for pod in self.pods)
        recorded = {c.message for c in conditions if c and c.reason == "Unschedulable"}
        if NO_NODES in recorded:
            return None
        had_nodes = recorded or any(pod.spec.node_name for pod in self.pods)
        return self.why_unread_or_omitted(Node) if had_nodes or not self.all(Namespace) else None

    @cached_property
    def nominated_pods(self) -> list[Pod]:
        """Waiting pods for which the scheduler holds a place."""
        position = self.nodes.position
        return [
            pod
            for pod in self.pods
            if pod.status.nominated_node_name in position and not pod.spec.node_name and not pod.is_finished
        ]

    def namespace_labels(self, name: str) -> dict[str, str]:
        namespace = self.get(Namespace, name)
        return {NAMESPACE_NAME_LABEL: name, **(namespace.metadata.labels if namespace else {})}

    def owner_chain_of(self, dependent: ApiObject) -> list[OwnerReference]:
        """The chain of controllers, nearest first, as far as it can be seen."""
        chain: list[OwnerReference] = []
        current: ApiObject | None = dependent
        while current and (owner := current.controller) and owner not in chain:
            chain.append(owner)
            current = self.find_owner(owner, dependent.namespace)
        return chain

    def find_owner(self, owner: OwnerReference, namespace: str) -> ApiObject | None:
        return (
            self.get(REQUIRED_KINDS[owner.kind].type, owner.name, namespace) if owner.kind in REQUIRED_KINDS else None
        )

    def pods_of(self, namespace: str, kind: str, name: str) -> Sequence[Pod]:
        """The pods that a controller owns directly."""
        return self.pods_by_controller.get((namespace, kind, name), ())

    @cached_property
    def pods_by_controller(self) -> dict[tuple[str, str, str], list[Pod]]:
        found = defaultdict(list)
        for pod in self.pods:
            if owner := pod.controller:
                found[pod.metadata.namespace, owner.kind, owner.name].append(pod)
        return dict(found)

    def events_of(self, subject: ApiObject) -> list[Event]:
        """Newest first. An event about an earlier object of the same name is left out."""
        uid = subject.metadata.uid
        found = self._events.get((subject.kind, subject.namespace, subject.name), ())
        found = [event for event in found if not uid or event.subject.uid in ("", uid)]
        return sorted(found, key=lambda event: event.last_seen.timestamp() if event.last_seen else 0)[::-1]

    @cached_property
    def _events(self) -> dict[tuple[str, str, str], Sequence[Event]]:
        found = defaultdict(list)
        for event in self.all(Event):
            found[event.subject.kind, event.subject.namespace or event.namespace, event.subject.name].append(event)
        return dict(found)

    @cached_property
    def now(self) -> datetime | None:
        """The server's clock or, in a dump, the newest timestamp."""
        return self.inventory.now or max(filter(None, self._timestamps()), default=None)

    def _timestamps(self) -> Iterator[datetime | None]:
        for objects in self.inventory.objects.values():
            yield from [one.metadata.creation_timestamp for one in objects]
        yield from [event.last_seen for event in self.all(Event)]
        yield from [c.last_transition_time for pod in self.pods for c in pod.status.conditions]
        for node in self.nodes:
            for condition in node.status.conditions:
                yield from (condition.last_heartbeat_time, condition.last_transition_time)

    def _shown_release(self) -> KubeVersion | None:
        if release := KubeVersion.parse(self.inventory.server_version or ""):
            return release
        images = (
            container.image.partition("@")[0].rpartition(":")[2]
            for pod in self.pods
            if pod.metadata.namespace == "kube-system" and pod.metadata.labels.get("component") == "kube-scheduler"
            for container in pod.spec.containers
        )
        # No kubelet may be newer than the control plane, so the newest is the best guess.
        kubelets = {node.status.node_info.kubelet_version for node in self.nodes}
        return _newest(images) or _newest(iter(kubelets))


def _newest(versions: Iterator[str]) -> KubeVersion | None:
    return max(filter(None, map(KubeVersion.parse, versions)), default=None)
