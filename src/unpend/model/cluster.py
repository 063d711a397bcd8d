"""A cluster at one moment: its objects, their indexes, and what is known to be missing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from copy import copy
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from unpend.model.events import Event
from unpend.model.inventory import AnyObject, Inventory
from unpend.model.kinds import DECODED, KINDS
from unpend.model.meta import Namespace, Object, OwnerReference, find_condition
from unpend.model.node_sets import NodeIndex
from unpend.model.nodes import Node
from unpend.model.pods import Pod
from unpend.model.releases import NEWEST, Release
from unpend.model.residents import Residents
from unpend.model.room import Room
from unpend.model.wordings import NO_NODES

NAMESPACE_NAME = "kubernetes.io/metadata.name"
_Derived = TypeVar("_Derived")
_MISSING = object()


class Cluster:
    def __init__(self, inventory: Inventory, release: Release | None = None) -> None:
        self.inventory = inventory
        self.nodes = NodeIndex(inventory.all(Node))
        self.allocatable = Room(self.nodes)
        self.pods = inventory.all(Pod)
        self.residents = Residents(self.pods, self.nodes, self.allocatable)
        self.shown_release = release or self._shown_release()
        self.release = self.shown_release or NEWEST
        self._by_name: dict[str, dict[tuple[str, str], Object]] = {}
        self._derived: dict[Hashable, Any] = {}
        # By kind, what has been laid over the inventory. None stands for a deleted object.
        self._overlay: dict[str, dict[tuple[str, str], Object | None]] = {}

    def with_pods(self, added: Iterable[Pod] = (), removed: Iterable[Pod] = ()) -> "Cluster":
        """A cheap copy in which pods have come to their nodes or left. Only `residents` knows of them."""
        changed = self._copy()
        changed.residents = self.residents.changed(added, removed)
        return changed

    def without_nominations_of(self, pods: Collection[Pod]) -> "Cluster":
        if not any(pod in pods for pod in self.nominated):
            return self
        changed = self._copy()
        changed.nominated = [pod for pod in self.nominated if pod not in pods]
        return changed

    def with_objects(self, stored: Iterable[Object] = (), deleted: Iterable[Object] = ()) -> "Cluster":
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
            changed.allocatable = self.allocatable.refitted(changed.nodes, positions)
            changed.residents = self.residents.refitted(changed.nodes, positions)
        return changed

    def rebuilt(self, stored: Iterable[Object], deleted: Iterable[Object] = ()) -> "Cluster":
        """With any objects deleted, then any replaced or added, and every index made anew."""
        by_kind: dict[str, dict[tuple[str, str], Object | None]] = {}
        for one, replacement in (*((one, None) for one in deleted), *((one, one) for one in stored)):
            by_kind.setdefault(one.kind, {})[one.namespace, one.name] = replacement
        merged = {
            kind: list(filter(None, (self._index(DECODED[kind].type) | new).values())) for kind, new in by_kind.items()
        }
        listed = self.inventory.listed | ({"Node"} if "Node" in by_kind else set())
        return Cluster(
            replace(self.inventory, objects=self.inventory.objects | merged, listed=listed), self.shown_release
        )

    def laid_over(self) -> list[Object]:
        """What `with_objects` has stored."""
        return [one for objects in self._overlay.values() for one in objects.values() if one]

    def _copy(self) -> "Cluster":
        _ = self.nominated, self.nodes_unseen  # worked out here, or every copy would do it again
        return copy(self)

    def all(self, kind: type[AnyObject]) -> Sequence[AnyObject]:
        if overlay := self._overlay.get(kind.__name__):
            return cast("Sequence[AnyObject]", list(filter(None, (self._index(kind) | overlay).values())))
        return self.inventory.all(kind)

    def get(self, kind: type[AnyObject], name: str, namespace: str = "") -> AnyObject | None:
        overlay = self._overlay.get(kind.__name__, {})
        found = overlay[namespace, name] if (namespace, name) in overlay else self._index(kind).get((namespace, name))
        return cast("AnyObject | None", found)

    def _index(self, kind: type[Object]) -> dict[tuple[str, str], Object]:
        if kind.__name__ not in self._by_name:
            objects = self.inventory.all(kind)
            self._by_name[kind.__name__] = {(one.metadata.namespace, one.metadata.name): one for one in objects}
        return self._by_name[kind.__name__]

    def derived(self, compute: Callable[..., _Derived], *key: Hashable) -> _Derived:
        """`compute(cluster, *key)`, worked out once. Copies made by `with_pods` share the results."""
        found: _Derived = self._derived.get((compute, key), _MISSING)
        if found is _MISSING:
            found = self._derived[compute, key] = compute(self, *key)
        return found

    def gap(self, kind: type[Object], namespace: str | None = None) -> str | None:
        """Why this kind was not read in full (in that namespace, or everywhere); None if it was."""
        gap = self.inventory.gaps.get(kind.__name__)
        return gap.cause if gap and namespace not in gap.seen_in else None

    def unseen(self, kind: type[Object], namespace: str | None = None) -> str | None:
        """Like `gap`, for a kind that a pod refers to: a dump with none of it has probably left it out."""
        if not self.all(kind) and kind.__name__ not in {*self.inventory.listed, *self.inventory.gaps}:
            return f"the dump holds no {KINDS[kind.__name__].resource}"
        return self.gap(kind, namespace)

    @cached_property
    def nodes_unseen(self) -> str | None:
        """Like `unseen`, but a dump may also show that the cluster really has no nodes."""
        if self.nodes or self.gap(Node):
            return self.gap(Node)
        conditions = (find_condition(pod.status.conditions, "PodScheduled") for pod in self.pods)
        recorded = {c.message for c in conditions if c and c.reason == "Unschedulable"}
        if NO_NODES in recorded:
            return None
        had_nodes = recorded or any(pod.spec.node_name for pod in self.pods)
        return self.unseen(Node) if had_nodes or not self.all(Namespace) else None

    @cached_property
    def nominated(self) -> list[Pod]:
        """Waiting pods for which the scheduler holds a place."""
        position = self.nodes.position
        return [
            pod
            for pod in self.pods
            if pod.status.nominated_node_name in position and not pod.spec.node_name and not pod.finished
        ]

    def namespace_labels(self, name: str) -> dict[str, str]:
        namespace = self.get(Namespace, name)
        return {NAMESPACE_NAME: name, **(namespace.metadata.labels if namespace else {})}

    def owners(self, dependent: Object) -> list[OwnerReference]:
        """The chain of controllers, nearest first, as far as it can be seen."""
        chain: list[OwnerReference] = []
        current: Object | None = dependent
        while current and (owner := current.controller) and owner not in chain:
            chain.append(owner)
            current = self.owner_object(owner, dependent.namespace)
        return chain

    def owner_object(self, owner: OwnerReference, namespace: str) -> Object | None:
        return self.get(KINDS[owner.kind].type, owner.name, namespace) if owner.kind in KINDS else None

    def pods_of(self, namespace: str, kind: str, name: str) -> Sequence[Pod]:
        """The pods that a controller owns directly."""
        return self.by_controller.get((namespace, kind, name), ())

    @cached_property
    def by_controller(self) -> dict[tuple[str, str, str], list[Pod]]:
        found = defaultdict(list)
        for pod in self.pods:
            if owner := pod.controller:
                found[pod.metadata.namespace, owner.kind, owner.name].append(pod)
        return dict(found)

    def events(self, subject: Object) -> list[Event]:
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

    def _shown_release(self) -> Release | None:
        if release := Release.parse(self.inventory.server_version or ""):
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


def _newest(versions: Iterator[str]) -> Release | None:
    return max(filter(None, map(Release.parse, versions)), default=None)
