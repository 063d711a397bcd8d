"""The pods that occupy nodes, indexed for the questions that filters ask."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

from unpend.cluster.free_resources import FreeResources, PodsByNode
from unpend.cluster.node_sets import NodeIndex
from unpend.model.objects.pods import Pod, PodAffinityTerm
from unpend.model.selectors import Requirements, labels_match

_LAYER = 32


class AssignedPods:
    def __init__(self, pods: Iterable[Pod], nodes: NodeIndex, allocatable: FreeResources) -> None:
        position = nodes.position
        # Terminating pods still hold their place; finished ones do not.
        self._pods = [pod for pod in pods if pod.spec.node_name in position and not pod.is_finished]
        self.by_node: dict[int, list[Pod]] = {}
        for pod in self._pods:
            self.by_node.setdefault(position[pod.spec.node_name], []).append(pod)
        self.free_resources = allocatable.with_pods(arriving=self.by_node)
        # The nodes whose pods are not those of the cluster as it was read.
        self.changed_nodes: Collection[int] = ()
        self._by_label: dict[tuple[str, str], dict[str | None, list[Pod]]] = {}
        self._lower: dict[int, tuple[PodsByNode, FreeResources]] = {}

    def with_changes(self, added: Iterable[Pod], removed: Iterable[Pod]) -> "AssignedPods":
        return _Changed(self, list(added), set(removed))

    def with_changed_nodes(self, nodes: NodeIndex, changed: Collection[int]) -> "AssignedPods":
        return _Refitted(self, nodes, changed)

    def find_lower_priority(self, priority: int) -> tuple[PodsByNode, FreeResources]:
        """The pods of lower priority, and the room that there would be without them."""
        if priority not in self._lower:
            self._lower[priority] = self._find_lower(priority)
        return self._lower[priority]

    def _find_lower(self, priority: int) -> tuple[PodsByNode, FreeResources]:
        lower = _having(self.by_node, lambda pod: pod.spec.priority < priority)
        return lower, self.free_resources.with_pods(leaving=lower)

    def on_node(self, node: int) -> list[Pod]:
        return self.by_node.get(node, [])

    @cached_property
    def _by_namespace(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._pods:
            found[pod.metadata.namespace].append(pod)
        return dict(found)

    @property
    def namespaces(self) -> Iterable[str]:
        return self._by_namespace

    def find_matching(self, namespace: str, requirements: Requirements) -> list[Pod]:
        candidates = self._by_namespace.get(namespace, [])
        for requirement in requirements:
            if requirement.operator == "In":
                by_value = self._label_index(namespace, requirement.key)
                narrower = [pod for value in dict.fromkeys(requirement.values) for pod in by_value.get(value, ())]
                candidates = min(candidates, narrower, key=len)
        return [pod for pod in candidates if labels_match(requirements, pod.metadata.labels)]

    def _label_index(self, namespace: str, key: str) -> dict[str | None, list[Pod]]:
        if (namespace, key) not in self._by_label:
            by_value = self._by_label[namespace, key] = defaultdict(list)
            for pod in self._by_namespace.get(namespace, ()):
                by_value[pod.metadata.labels.get(key)].append(pod)
        return self._by_label[namespace, key]

    @cached_property
    def _anti_affinity(self) -> dict[tuple[str, str] | None, list[tuple[Pod, PodAffinityTerm]]]:
        """Each term under a label that its targets must carry, or under None if it names none."""
        found: dict[tuple[str, str] | None, list[tuple[Pod, PodAffinityTerm]]] = defaultdict(list)
        for pod in self._pods:
            for term in pod.spec.affinity.pod_anti_affinity.required:
                if term.label_selector:
                    for label in _one_required_label(term.label_selector.requirements):
                        found[label].append((pod, term))
        return found

    def find_anti_affinity_candidates(self, labels: dict[str, str]) -> Iterator[tuple[Pod, PodAffinityTerm]]:
        """The residents' anti-affinity terms that could select these labels, and a few that do not."""
        for label in (None, *labels.items()):
            yield from self._anti_affinity.get(label, ())

    @cached_property
    def _by_host_port(self) -> dict[int, list[Pod]]:
        found = defaultdict(list)
        for pod in self._pods:
            containers = pod.spec.containers + pod.spec.init_containers
            for number in {port.host_port for container in containers for port in container.ports} - {0}:
                found[number].append(pod)
        return found

    def find_by_host_port(self, number: int) -> list[Pod]:
        return self._by_host_port.get(number, [])

    @cached_property
    def _by_claim_name(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._pods:
            for volume in pod.spec.volumes:
                if volume.persistent_volume_claim:
                    found[volume.persistent_volume_claim.claim_name].append(pod)
        return found

    def find_by_claim_name(self, name: str) -> list[Pod]:
        """In any namespace, once for each volume that names it."""
        return self._by_claim_name.get(name, [])

    @cached_property
    def pods_with_inline_disks(self) -> list[Pod]:
        return [pod for pod in self._pods if any(volume.exclusive_disk for volume in pod.spec.volumes)]


class _Changed(AssignedPods):
    """Answers from the base's indexes, corrected by a small index of the pods that were added."""

    def __init__(self, base: AssignedPods, added: list[Pod], removed: set[Pod]) -> None:
        self._base, self._removed, self._size = base, removed, len(added) + len(removed)
        self._added = AssignedPods(added, base.free_resources.nodes, base.free_resources)
        self._lower = {}
        self._leaving: dict[int, list[Pod]] = {}
        for pod in removed:
            self._leaving.setdefault(base.free_resources.nodes.position[pod.spec.node_name], []).append(pod)
        self.free_resources = self._added.free_resources.with_pods(leaving=self._leaving)
        self.changed_nodes = {*base.changed_nodes, *self._added.by_node, *self._leaving}

    def with_changes(self, added: Iterable[Pod], removed: Iterable[Pod]) -> AssignedPods:
        """Only layers of like size are merged, so that a long run of changes stays quick."""
        new, gone = list(added), set(removed)
        if self._size > max(_LAYER, 4 * (len(new) + len(gone))):
            return _Changed(self, new, gone)
        before = [pod for pods in self._added.by_node.values() for pod in pods]
        return self._base.with_changes(
            [*(pod for pod in before if pod not in gone), *new], self._removed | gone.difference(before)
        )

    def _corrected(self, ask: Callable[[AssignedPods], list[Pod]]) -> list[Pod]:
        return [pod for pod in ask(self._base) if pod not in self._removed] + ask(self._added)

    def on_node(self, node: int) -> list[Pod]:
        return (
            self._corrected(lambda one: one.on_node(node)) if node in self.changed_nodes else self._base.on_node(node)
        )

    def _find_lower(self, priority: int) -> tuple[PodsByNode, FreeResources]:
        lower, room = self._base.find_lower_priority(priority)
        changes = self._added.by_node, self._leaving
        come, gone = (_having(pods, lambda pod: pod.spec.priority < priority) for pods in changes)
        if not (lower or come):
            return lower, self.free_resources
        merged = dict(lower)
        for node in come.keys() | gone.keys():
            merged[node] = {*lower.get(node, ())}.difference(gone.get(node, ())).union(come.get(node, ()))
            if not merged[node]:
                del merged[node]
        arriving, leaving = (_having(pods, lambda pod: pod.spec.priority >= priority) for pods in changes)
        return merged, room.with_pods(arriving=arriving, leaving=leaving)

    @property
    def namespaces(self) -> Iterable[str]:
        return {*self._base.namespaces, *self._added.namespaces}

    def find_matching(self, namespace: str, requirements: Requirements) -> list[Pod]:
        return self._corrected(lambda one: one.find_matching(namespace, requirements))

    def find_anti_affinity_candidates(self, labels: dict[str, str]) -> Iterator[tuple[Pod, PodAffinityTerm]]:
        yield from (pair for pair in self._base.find_anti_affinity_candidates(labels) if pair[0] not in self._removed)
        yield from self._added.find_anti_affinity_candidates(labels)

    def find_by_host_port(self, number: int) -> list[Pod]:
        return self._corrected(lambda one: one.find_by_host_port(number))

    def find_by_claim_name(self, name: str) -> list[Pod]:
        return self._corrected(lambda one: one.find_by_claim_name(name))

    @cached_property
    def pods_with_inline_disks(self) -> list[Pod]:
        return self._corrected(lambda one: one.pods_with_inline_disks)


class _Refitted(_Changed):
    """The same pods, on nodes of which some are new or of another size."""

    def __init__(self, base: AssignedPods, nodes: NodeIndex, changed: Collection[int]) -> None:
        super().__init__(base, [], set())
        self._refit = nodes, changed
        self.free_resources, self.changed_nodes = (
            base.free_resources.with_changed_nodes(nodes, changed),
            set(base.changed_nodes),
        )

    def with_changes(self, added: Iterable[Pod], removed: Iterable[Pod]) -> AssignedPods:
        return _Changed(self, list(added), set(removed))

    def _find_lower(self, priority: int) -> tuple[PodsByNode, FreeResources]:
        lower, room = self._base.find_lower_priority(priority)
        return lower, room.with_changed_nodes(*self._refit)


def _having(by_node: PodsByNode, test: Callable[[Pod], bool]) -> dict[int, set[Pod]]:
    return {node: found for node, pods in by_node.items() if (found := set(filter(test, pods)))}


def _one_required_label(requirements: Requirements) -> list[tuple[str, str] | None]:
    for requirement in requirements:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
    return [None]
