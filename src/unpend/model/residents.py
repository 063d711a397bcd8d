"""The pods that occupy nodes, indexed for the questions that filters ask."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

from unpend.model.node_sets import NodeIndex
from unpend.model.pods import Pod, PodAffinityTerm
from unpend.model.room import PodsByNode, Room
from unpend.model.selectors import Requirements, satisfied

_LAYER = 32


class Residents:
    def __init__(self, pods: Iterable[Pod], nodes: NodeIndex, allocatable: Room) -> None:
        position = nodes.position
        # Terminating pods still hold their place; finished ones do not.
        self._pods = [pod for pod in pods if pod.spec.node_name in position and not pod.finished]
        self.by_node: dict[int, list[Pod]] = {}
        for pod in self._pods:
            self.by_node.setdefault(position[pod.spec.node_name], []).append(pod)
        self.room = allocatable.after(arriving=self.by_node)
        # The nodes whose pods are not those of the cluster as it was read.
        self.changed_nodes: Collection[int] = ()
        self._by_label: dict[tuple[str, str], dict[str | None, list[Pod]]] = {}
        self._lower: dict[int, tuple[PodsByNode, Room]] = {}

    def changed(self, added: Iterable[Pod], removed: Iterable[Pod]) -> "Residents":
        return _Changed(self, list(added), set(removed))

    def refitted(self, nodes: NodeIndex, changed: Collection[int]) -> "Residents":
        return _Refitted(self, nodes, changed)

    def lower_than(self, priority: int) -> tuple[PodsByNode, Room]:
        """The pods of lower priority, and the room that there would be without them."""
        if priority not in self._lower:
            self._lower[priority] = self._find_lower(priority)
        return self._lower[priority]

    def _find_lower(self, priority: int) -> tuple[PodsByNode, Room]:
        lower = _having(self.by_node, lambda pod: pod.spec.priority < priority)
        return lower, self.room.after(leaving=lower)

    def on(self, node: int) -> list[Pod]:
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

    def matching(self, namespace: str, requirements: Requirements) -> list[Pod]:
        candidates = self._by_namespace.get(namespace, [])
        for requirement in requirements:
            if requirement.operator == "In":
                by_value = self._label_index(namespace, requirement.key)
                narrower = [pod for value in dict.fromkeys(requirement.values) for pod in by_value.get(value, ())]
                candidates = min(candidates, narrower, key=len)
        return [pod for pod in candidates if satisfied(requirements, pod.metadata.labels)]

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

    def anti_affinity_near(self, labels: dict[str, str]) -> Iterator[tuple[Pod, PodAffinityTerm]]:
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

    def naming_host_port(self, number: int) -> list[Pod]:
        return self._by_host_port.get(number, [])

    @cached_property
    def _by_claim_name(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._pods:
            for volume in pod.spec.volumes:
                if volume.persistent_volume_claim:
                    found[volume.persistent_volume_claim.claim_name].append(pod)
        return found

    def naming_claim(self, name: str) -> list[Pod]:
        """In any namespace, once for each volume that names it."""
        return self._by_claim_name.get(name, [])

    @cached_property
    def with_inline_disks(self) -> list[Pod]:
        return [pod for pod in self._pods if any(volume.exclusive_disk for volume in pod.spec.volumes)]


class _Changed(Residents):
    """Answers from the base's indexes, corrected by a small index of the pods that were added."""

    def __init__(self, base: Residents, added: list[Pod], removed: set[Pod]) -> None:
        self._base, self._removed, self._size = base, removed, len(added) + len(removed)
        self._added = Residents(added, base.room.nodes, base.room)
        self._lower = {}
        self._leaving: dict[int, list[Pod]] = {}
        for pod in removed:
            self._leaving.setdefault(base.room.nodes.position[pod.spec.node_name], []).append(pod)
        self.room = self._added.room.after(leaving=self._leaving)
        self.changed_nodes = {*base.changed_nodes, *self._added.by_node, *self._leaving}

    def changed(self, added: Iterable[Pod], removed: Iterable[Pod]) -> Residents:
        """Only layers of like size are merged, so that a long run of changes stays quick."""
        new, gone = list(added), set(removed)
        if self._size > max(_LAYER, 4 * (len(new) + len(gone))):
            return _Changed(self, new, gone)
        before = [pod for pods in self._added.by_node.values() for pod in pods]
        return self._base.changed(
            [*(pod for pod in before if pod not in gone), *new], self._removed | gone.difference(before)
        )

    def _corrected(self, ask: Callable[[Residents], list[Pod]]) -> list[Pod]:
        return [pod for pod in ask(self._base) if pod not in self._removed] + ask(self._added)

    def on(self, node: int) -> list[Pod]:
        return self._corrected(lambda one: one.on(node)) if node in self.changed_nodes else self._base.on(node)

    def _find_lower(self, priority: int) -> tuple[PodsByNode, Room]:
        lower, room = self._base.lower_than(priority)
        changes = self._added.by_node, self._leaving
        come, gone = (_having(pods, lambda pod: pod.spec.priority < priority) for pods in changes)
        if not (lower or come):
            return lower, self.room
        merged = dict(lower)
        for node in come.keys() | gone.keys():
            merged[node] = {*lower.get(node, ())}.difference(gone.get(node, ())).union(come.get(node, ()))
            if not merged[node]:
                del merged[node]
        arriving, leaving = (_having(pods, lambda pod: pod.spec.priority >= priority) for pods in changes)
        return merged, room.after(arriving=arriving, leaving=leaving)

    @property
    def namespaces(self) -> Iterable[str]:
        return {*self._base.namespaces, *self._added.namespaces}

    def matching(self, namespace: str, requirements: Requirements) -> list[Pod]:
        return self._corrected(lambda one: one.matching(namespace, requirements))

    def anti_affinity_near(self, labels: dict[str, str]) -> Iterator[tuple[Pod, PodAffinityTerm]]:
        yield from (pair for pair in self._base.anti_affinity_near(labels) if pair[0] not in self._removed)
        yield from self._added.anti_affinity_near(labels)

    def naming_host_port(self, number: int) -> list[Pod]:
        return self._corrected(lambda one: one.naming_host_port(number))

    def naming_claim(self, name: str) -> list[Pod]:
        return self._corrected(lambda one: one.naming_claim(name))

    @cached_property
    def with_inline_disks(self) -> list[Pod]:
        return self._corrected(lambda one: one.with_inline_disks)


class _Refitted(_Changed):
    """The same pods, on nodes of which some are new or of another size."""

    def __init__(self, base: Residents, nodes: NodeIndex, changed: Collection[int]) -> None:
        super().__init__(base, [], set())
        self._refit = nodes, changed
        self.room, self.changed_nodes = base.room.refitted(nodes, changed), set(base.changed_nodes)

    def changed(self, added: Iterable[Pod], removed: Iterable[Pod]) -> Residents:
        return _Changed(self, list(added), set(removed))

    def _find_lower(self, priority: int) -> tuple[PodsByNode, Room]:
        lower, room = self._base.lower_than(priority)
        return lower, room.refitted(*self._refit)


def _having(by_node: PodsByNode, test: Callable[[Pod], bool]) -> dict[int, set[Pod]]:
    return {node: found for node, pods in by_node.items() if (found := set(filter(test, pods)))}


def _one_required_label(requirements: Requirements) -> list[tuple[str, str] | None]:
    for requirement in requirements:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
    return [None]
