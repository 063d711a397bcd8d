"""A cluster at one moment: its objects, their indexes, and what is known to be missing."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from copy import copy
from datetime import datetime
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from unpend.cluster.assigned_pods import AssignedPods
from unpend.cluster.free_resources import FreeResources
from unpend.cluster.inventory import Inventory
from unpend.cluster.node_sets import NodeIndex
from unpend.cluster.object_index import ObjectIndex, ObjectKey
from unpend.model.kinds import ALL_KINDS, REQUIRED_KINDS, refers_to
from unpend.model.kube_versions import NEWEST_VERSION, KubeVersion
from unpend.model.meta import ApiObject, Namespace, ObjectT, OwnerReference, find_condition
from unpend.model.objects.events import Event
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.text.scheduler_phrases import NO_NODES

NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
_Result = TypeVar("_Result")
_NOT_CACHED = object()
# The objects of one kind that differ from those that were read. None stands for a deleted object.
_Changes = dict[ObjectKey, ApiObject | None]


class Cluster:
    """The objects of a cluster, with look-ups. It never changes: each `with_...` method gives a changed copy."""

    def __init__(self, inventory: Inventory, kube_version: KubeVersion | None = None) -> None:
        self.inventory = inventory
        self.nodes = NodeIndex(inventory.all(Node))
        self.allocatable = FreeResources(self.nodes)
        self.pods = inventory.all(Pod)
        self.assigned_pods = AssignedPods(self.pods, self.nodes, self.allocatable)
        # Waiting pods for which the scheduler holds a place, after preempting others for them.
        self.nominated_pods = [
            pod
            for pod in self.pods
            if not pod.spec.node_name and pod.status.nominated_node_name in self.nodes.position and not pod.is_finished
        ]
        self.detected_version = kube_version or self._detect_version()
        self.kube_version = self.detected_version or NEWEST_VERSION
        self._index = ObjectIndex(inventory)
        self._cache: dict[Hashable, Any] = {}
        self._cache_as_read: dict[Hashable, Any] = {}
        self._changes_by_kind: dict[str, _Changes] = {}
        self.why_nodes_unknown = self._explain_unknown_nodes()

    def with_new_cache(self) -> "Cluster":
        """A cheap copy that shares the indexes, and keeps what it works out to itself."""
        cluster = copy(self)
        cluster._cache = {}
        cluster._cache_as_read = {}
        cluster.nodes = self.nodes.with_new_cache()
        return cluster

    def with_pods(self, added: Iterable[Pod] = (), removed: Iterable[Pod] = ()) -> "Cluster":
        """A cheap copy in which pods have come to their nodes or left them. Only `assigned_pods` shows the change."""
        cluster = copy(self)
        cluster.assigned_pods = self.assigned_pods.with_changes(added, removed)
        return cluster

    def without_nominations_of(self, pods: Collection[Pod]) -> "Cluster":
        if not any(pod in pods for pod in self.nominated_pods):
            return self
        cluster = copy(self)
        cluster.nominated_pods = [pod for pod in self.nominated_pods if pod not in pods]
        return cluster

    def with_objects(self, stored: Iterable[ApiObject] = (), deleted: Iterable[ApiObject] = ()) -> "Cluster":
        """A cheap copy with objects other than pods replaced, added or deleted. No node may be deleted."""
        stored, deleted = list(stored), list(deleted)
        if not stored and not deleted:
            return self
        cluster = copy(self)
        cluster._cache = {}
        cluster._changes_by_kind = {kind: dict(changes) for kind, changes in self._changes_by_kind.items()}
        for item in stored:
            cluster._changes_by_kind.setdefault(item.kind, {})[item.namespace, item.name] = item
        for item in deleted:
            cluster._changes_by_kind.setdefault(item.kind, {})[item.namespace, item.name] = None
        if nodes := [item for item in stored if isinstance(item, Node)]:
            cluster.nodes = self.nodes.with_nodes(nodes)
            positions = [cluster.nodes.position[node.name] for node in nodes]
            cluster.allocatable = self.allocatable.with_changed_nodes(cluster.nodes, positions)
            cluster.assigned_pods = self.assigned_pods.with_changed_nodes(cluster.nodes, positions)
        return cluster

    def rebuild_with(self, stored: Iterable[ApiObject], deleted: Iterable[ApiObject] = ()) -> "Cluster":
        """Indexes the objects anew, after deleting some and then replacing or adding others. Slow, but for any kind."""
        changes_by_kind: dict[str, _Changes] = {}
        for item in deleted:
            changes_by_kind.setdefault(item.kind, {})[item.namespace, item.name] = None
        for item in stored:
            changes_by_kind.setdefault(item.kind, {})[item.namespace, item.name] = item
        objects = dict(self.inventory.objects)
        for kind, changes in changes_by_kind.items():
            objects[kind] = self._list_with_changes(ALL_KINDS[kind].type, changes)
        listed_kinds = self.inventory.listed_kinds | (changes_by_kind.keys() & {"Node"})
        return Cluster(replace(self.inventory, objects=objects, listed_kinds=listed_kinds), self.detected_version)

    def list_changed_objects(self) -> list[ApiObject]:
        """What `with_objects` has stored."""
        return [item for changes in self._changes_by_kind.values() for item in changes.values() if item]

    def cached(self, compute: Callable[..., _Result], *key: Hashable) -> _Result:
        """Gives `compute(cluster, *key)`, and works it out only once for each question.

        Copies made by `with_pods` share the results, so `compute` must not depend on where simulated pods are.
        """
        result: _Result = self._cache.get((compute, key), _NOT_CACHED)
        if result is _NOT_CACHED:
            result = self._cache[compute, key] = compute(self, *key)
        return result

    def cached_as_read(self, compute: Callable[..., _Result], *key: Hashable) -> _Result:
        """Like `cached`, but all changed copies share the result, so `compute` must look only at what was read."""
        if (compute, key) not in self._cache_as_read:
            self._cache_as_read[compute, key] = compute(self, *key)
        return cast("_Result", self._cache_as_read[compute, key])

    def all(self, kind: type[ObjectT]) -> Sequence[ObjectT]:
        if changes := self._changes_by_kind.get(kind.__name__):
            return cast("Sequence[ObjectT]", self._list_with_changes(kind, changes))
        return self.inventory.all(kind)

    def get(self, kind: type[ObjectT], name: str, namespace: str = "") -> ObjectT | None:
        changes = self._changes_by_kind.get(kind.__name__, {})
        objects = changes if (namespace, name) in changes else self._index.by_name(kind)
        return cast("ObjectT | None", objects.get((namespace, name)))

    def _list_with_changes(self, kind: type[ApiObject], changes: _Changes) -> list[ApiObject]:
        return [item for item in (self._index.by_name(kind) | changes).values() if item]

    def why_unread(self, kind: type[ApiObject], namespace: str | None = None) -> str | None:
        """A clause on why this kind was not read in full, in that namespace or everywhere. None if it was."""
        unread = self.inventory.find_unread(kind.__name__)
        return unread.cause if unread and namespace not in unread.seen_in else None

    def why_unread_or_omitted(self, kind: type[ApiObject], namespace: str | None = None) -> str | None:
        """Like `why_unread`, for a kind that a pod refers to: a dump with none of it has probably left it out."""
        is_accounted_for = kind.__name__ in self.inventory.listed_kinds or self.inventory.find_unread(kind.__name__)
        if not is_accounted_for and not self.all(kind):
            return f"the dump holds no {ALL_KINDS[kind.__name__].resource}"
        return self.why_unread(kind, namespace)

    def _explain_unknown_nodes(self) -> str | None:
        """Like `why_unread_or_omitted`, but a dump may also show that the cluster really has no nodes."""
        if self.nodes or self.why_unread(Node):
            return self.why_unread(Node)
        conditions = (find_condition(pod.status.conditions, "PodScheduled") for pod in self.pods)
        messages = {condition.message for condition in conditions if condition and condition.reason == "Unschedulable"}
        if NO_NODES in messages:
            return None
        had_nodes = messages or any(pod.spec.node_name for pod in self.pods)
        return self.why_unread_or_omitted(Node) if had_nodes or not self.all(Namespace) else None

    def namespace_labels(self, name: str) -> dict[str, str]:
        namespace = self.get(Namespace, name)
        return {NAMESPACE_NAME_LABEL: name, **(namespace.metadata.labels if namespace else {})}

    def namespace_annotations(self, name: str) -> dict[str, str]:
        namespace = self.get(Namespace, name)
        return namespace.metadata.annotations if namespace else {}

    def find_owner(self, owner: OwnerReference, namespace: str) -> ApiObject | None:
        """The object that the reference means. None if it was not read, as a custom resource never is."""
        kind = REQUIRED_KINDS.get(owner.kind)
        namesake = self.get(kind.type, owner.name, namespace) if kind else None
        return namesake if namesake and refers_to(owner, namesake) else None

    def owner_chain_of(self, dependent: ApiObject) -> list[OwnerReference]:
        """Its controller, that one's controller and so on, as far as they can be seen."""
        chain: list[OwnerReference] = []
        current: ApiObject | None = dependent
        while current and (owner := current.controller) and owner not in chain:
            chain.append(owner)
            current = self.find_owner(owner, dependent.namespace)
        return chain

    def top_owner_of(self, dependent: ApiObject) -> OwnerReference | None:
        """The owner that the user knows: a pod's Deployment, and not its ReplicaSet."""
        chain = self.owner_chain_of(dependent)
        return chain[-1] if chain else None

    def pods_of(self, controller: ApiObject) -> list[Pod]:
        """The pods that the object controls directly."""
        pods = self.pods_by_controller.get((controller.namespace, controller.kind, controller.name), ())
        references = [pod.controller for pod in pods]
        # Replicas have equal references, so each is compared once.
        matching = {reference for reference in set(references) if reference and refers_to(reference, controller)}
        return [pod for pod, reference in zip(pods, references, strict=True) if reference in matching]

    def siblings_of(self, pod: Pod) -> list[Pod]:
        """All pods of this pod's controller, which need not have been read. Empty if it has no controller."""
        owner = pod.controller
        if owner is None:
            return []
        pods = self.pods_by_controller.get((pod.namespace, owner.kind, owner.name), ())
        return [other for other in pods if other.controller and owner.is_same_as(other.controller)]

    @property
    def pods_by_controller(self) -> Mapping[tuple[str, str, str], Sequence[Pod]]:
        """By the controller's namespace, kind and name alone. For one controller, use `pods_of` or `siblings_of`."""
        return self._index.pods_by_controller

    @property
    def pods_in_doubt(self) -> Sequence[Pod]:
        """The pods that are not plainly well. In most clusters they are few."""
        return self._index.pods_in_doubt

    def events_of(self, subject: ApiObject) -> list[Event]:
        """Newest first. An event about an earlier object of the same name is left out."""
        uid = subject.metadata.uid
        events = self._index.events_by_subject.get((subject.namespace, subject.kind, subject.name), ())
        events = [event for event in events if not uid or event.subject.uid in ("", uid)]
        return sorted(events, key=lambda event: event.last_seen.timestamp() if event.last_seen else 0)[::-1]

    @property
    def now(self) -> datetime | None:
        """The server's clock or, in a dump, the newest timestamp."""
        return self.inventory.now or self._index.newest_timestamp

    def _detect_version(self) -> KubeVersion | None:
        if version := KubeVersion.parse(self.inventory.server_version or ""):
            return version
        scheduler_tags = (
            container.image.partition("@")[0].rpartition(":")[2]
            for pod in self.pods
            if pod.metadata.namespace == "kube-system" and pod.metadata.labels.get("component") == "kube-scheduler"
            for container in pod.spec.containers
        )
        # No kubelet may be newer than the control plane, so the newest is the best guess.
        kubelet_versions = {node.status.node_info.kubelet_version for node in self.nodes}
        return _find_newest(scheduler_tags) or _find_newest(kubelet_versions)


def _find_newest(versions: Iterable[str]) -> KubeVersion | None:
    return max(filter(None, map(KubeVersion.parse, versions)), default=None)
