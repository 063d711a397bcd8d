"""The pods that occupy nodes, indexed for the questions that filters ask.

Each index is built when it is first needed, and takes a pass over all pods. The simulator places and evicts pods
thousands of times, so a change must not repeat that. It adds a layer instead, which indexes only the pods that were
added. A layer answers with what its base finds, less the removed pods, plus what it finds among the added ones.

Every question goes down through all the layers, so they must stay few: see `_PodChangeLayer.with_changes`.
A layer has none of the indexes of its base class, so a new kind of question must be overridden there too.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

from unpend.cluster.free_resources import FreeResources, PodsByNode
from unpend.cluster.node_sets import NodeIndex
from unpend.model.objects.pods import Pod, PodAffinityTerm
from unpend.model.selectors import Requirements, labels_match

# A layer is merged with the next change if it has at most this many pods, or this many times as many as that change.
_SMALL_LAYER_SIZE = 32
_MERGE_RATIO = 4

# A key and a value.
_Label = tuple[str, str]


class AssignedPods:
    """The pods on the cluster's nodes, and the resources that they leave free. A node is known by its position."""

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
        self._below_priority: dict[int, tuple[PodsByNode, FreeResources]] = {}

    def with_changes(self, added: Iterable[Pod], removed: Iterable[Pod]) -> "AssignedPods":
        """A cheap copy with pods added to the nodes that they name. The removed ones must be assigned at present."""
        return _PodChangeLayer(self, list(added), set(removed))

    def with_changed_nodes(self, nodes: NodeIndex, changed: Collection[int]) -> "AssignedPods":
        """A cheap copy with the same pods, after the nodes at these positions have been added or replaced."""
        return _NodeChangeLayer(self, nodes, changed)

    def on_node(self, node: int) -> list[Pod]:
        return self.by_node.get(node, [])

    def find_lower_priority(self, priority: int) -> tuple[PodsByNode, FreeResources]:
        """The pods of lower priority, and the resources that would be free without them."""
        if priority not in self._below_priority:
            self._below_priority[priority] = self._compute_lower_priority(priority)
        return self._below_priority[priority]

    def _compute_lower_priority(self, priority: int) -> tuple[PodsByNode, FreeResources]:
        evictable = _filter_pods(self.by_node, lambda pod: pod.spec.priority < priority)
        return evictable, self.free_resources.with_pods(leaving=evictable)

    @property
    def namespaces(self) -> Iterable[str]:
        """The namespaces that have assigned pods. One whose last pod was removed may still be among them."""
        return self._by_namespace

    @cached_property
    def _by_namespace(self) -> dict[str, list[Pod]]:
        by_namespace = defaultdict(list)
        for pod in self._pods:
            by_namespace[pod.metadata.namespace].append(pod)
        return dict(by_namespace)

    def find_matching(self, namespace: str, requirements: Requirements) -> list[Pod]:
        """The pods of a namespace whose labels meet all the requirements."""
        candidates = self._by_namespace.get(namespace, [])
        # Only the pods that meet the narrowest `In` are tested in full.
        for requirement in requirements:
            if requirement.operator == "In":
                by_value = self._index_by_label(namespace, requirement.key)
                labelled = [pod for value in dict.fromkeys(requirement.values) for pod in by_value.get(value, ())]
                candidates = min(candidates, labelled, key=len)
        return [pod for pod in candidates if labels_match(requirements, pod.metadata.labels)]

    def _index_by_label(self, namespace: str, key: str) -> dict[str | None, list[Pod]]:
        if (namespace, key) not in self._by_label:
            by_value = self._by_label[namespace, key] = defaultdict(list)
            for pod in self._by_namespace.get(namespace, ()):
                by_value[pod.metadata.labels.get(key)].append(pod)
        return self._by_label[namespace, key]

    def find_anti_affinity_candidates(self, labels: dict[str, str]) -> Iterator[tuple[Pod, PodAffinityTerm]]:
        """The pods' required anti-affinity terms that could select these labels, and a few that do not."""
        for label in (None, *labels.items()):
            yield from self._anti_affinity_terms.get(label, ())

    @cached_property
    def _anti_affinity_terms(self) -> dict[_Label | None, list[tuple[Pod, PodAffinityTerm]]]:
        terms_by_label: dict[_Label | None, list[tuple[Pod, PodAffinityTerm]]] = defaultdict(list)
        for pod in self._pods:
            for term in pod.spec.affinity.pod_anti_affinity.required:
                if term.label_selector:
                    for label in _choose_index_labels(term.label_selector.requirements):
                        terms_by_label[label].append((pod, term))
        return terms_by_label

    def find_by_host_port(self, number: int) -> list[Pod]:
        """The pods that declare this host port, with any protocol and address."""
        return self._by_host_port.get(number, [])

    @cached_property
    def _by_host_port(self) -> dict[int, list[Pod]]:
        by_port = defaultdict(list)
        for pod in self._pods:
            containers = pod.spec.containers + pod.spec.init_containers
            for number in {port.host_port for container in containers for port in container.ports} - {0}:
                by_port[number].append(pod)
        return by_port

    def find_by_claim_name(self, name: str) -> list[Pod]:
        """The pods of any namespace that mount a claim of this name, once for each volume that names it."""
        return self._by_claim_name.get(name, [])

    @cached_property
    def _by_claim_name(self) -> dict[str, list[Pod]]:
        by_name = defaultdict(list)
        for pod in self._pods:
            for volume in pod.spec.volumes:
                if volume.persistent_volume_claim:
                    by_name[volume.persistent_volume_claim.claim_name].append(pod)
        return by_name

    @cached_property
    def pods_with_inline_disks(self) -> list[Pod]:
        """The pods that name a disk directly, of a type that two pods on one node may not share."""
        return [pod for pod in self._pods if any(volume.exclusive_disk for volume in pod.spec.volumes)]


class _PodChangeLayer(AssignedPods):
    """Answers from its base's indexes, without the removed pods, and from a small index of the added ones."""

    def __init__(self, base: AssignedPods, added: list[Pod], removed: set[Pod]) -> None:
        nodes = base.free_resources.nodes
        self._base = base
        self._size = len(added) + len(removed)
        self._added = AssignedPods(added, nodes, base.free_resources)
        self._removed = removed
        self._removed_by_node: dict[int, list[Pod]] = {}
        for pod in removed:
            self._removed_by_node.setdefault(nodes.position[pod.spec.node_name], []).append(pod)
        self.free_resources = self._added.free_resources.with_pods(leaving=self._removed_by_node)
        self.changed_nodes = {*base.changed_nodes, *self._added.by_node, *self._removed_by_node}
        self._below_priority = {}

    def with_changes(self, added: Iterable[Pod], removed: Iterable[Pod]) -> AssignedPods:
        """Merges the change with this layer if they are of like size, and otherwise puts a new layer on top.

        Always merging would index a large layer anew for each pod, and never merging would make a layer of each pod.
        This way each layer is several times as large as the one above it, so a long run of changes leaves only a few.
        """
        added, removed = list(added), set(removed)
        if self._size > max(_SMALL_LAYER_SIZE, _MERGE_RATIO * (len(added) + len(removed))):
            return _PodChangeLayer(self, added, removed)
        added_earlier = [pod for pods in self._added.by_node.values() for pod in pods]
        still_added = [pod for pod in added_earlier if pod not in removed]
        removed_from_base = self._removed | removed.difference(added_earlier)
        return self._base.with_changes(still_added + added, removed_from_base)

    def _combine_answers(self, find_pods: Callable[[AssignedPods], list[Pod]]) -> list[Pod]:
        return [pod for pod in find_pods(self._base) if pod not in self._removed] + find_pods(self._added)

    def on_node(self, node: int) -> list[Pod]:
        if node not in self.changed_nodes:
            return self._base.on_node(node)
        return self._combine_answers(lambda index: index.on_node(node))

    def _compute_lower_priority(self, priority: int) -> tuple[PodsByNode, FreeResources]:
        def is_evictable(pod: Pod) -> bool:
            return pod.spec.priority < priority

        def is_kept(pod: Pod) -> bool:
            return pod.spec.priority >= priority

        base_evictable, base_free_resources = self._base.find_lower_priority(priority)
        added_evictable = _filter_pods(self._added.by_node, is_evictable)
        if not base_evictable and not added_evictable:
            return base_evictable, self.free_resources
        removed_evictable = _filter_pods(self._removed_by_node, is_evictable)
        evictable = dict(base_evictable)
        for node in added_evictable.keys() | removed_evictable.keys():
            remaining = {*base_evictable.get(node, ())}.difference(removed_evictable.get(node, ()))
            evictable[node] = remaining.union(added_evictable.get(node, ()))
            if not evictable[node]:
                del evictable[node]
        # The base's figures leave out every evictable pod, so only the others change them.
        free_resources = base_free_resources.with_pods(
            arriving=_filter_pods(self._added.by_node, is_kept), leaving=_filter_pods(self._removed_by_node, is_kept)
        )
        return evictable, free_resources

    @property
    def namespaces(self) -> Iterable[str]:
        return {*self._base.namespaces, *self._added.namespaces}

    def find_matching(self, namespace: str, requirements: Requirements) -> list[Pod]:
        return self._combine_answers(lambda index: index.find_matching(namespace, requirements))

    def find_anti_affinity_candidates(self, labels: dict[str, str]) -> Iterator[tuple[Pod, PodAffinityTerm]]:
        for pod, term in self._base.find_anti_affinity_candidates(labels):
            if pod not in self._removed:
                yield pod, term
        yield from self._added.find_anti_affinity_candidates(labels)

    def find_by_host_port(self, number: int) -> list[Pod]:
        return self._combine_answers(lambda index: index.find_by_host_port(number))

    def find_by_claim_name(self, name: str) -> list[Pod]:
        return self._combine_answers(lambda index: index.find_by_claim_name(name))

    @cached_property
    def pods_with_inline_disks(self) -> list[Pod]:
        return self._combine_answers(lambda index: index.pods_with_inline_disks)


class _NodeChangeLayer(_PodChangeLayer):
    """The same pods, on nodes of which some are new or of another size. Only the free resources differ."""

    def __init__(self, base: AssignedPods, nodes: NodeIndex, changed: Collection[int]) -> None:
        super().__init__(base, [], set())
        self._nodes = nodes
        self._changed_positions = changed
        self.free_resources = base.free_resources.with_changed_nodes(nodes, changed)

    def with_changes(self, added: Iterable[Pod], removed: Iterable[Pod]) -> AssignedPods:
        # Merging would drop this layer, and the new nodes with it.
        return _PodChangeLayer(self, list(added), set(removed))

    def _compute_lower_priority(self, priority: int) -> tuple[PodsByNode, FreeResources]:
        evictable, free_resources = self._base.find_lower_priority(priority)
        return evictable, free_resources.with_changed_nodes(self._nodes, self._changed_positions)


def _filter_pods(by_node: PodsByNode, is_wanted: Callable[[Pod], bool]) -> dict[int, set[Pod]]:
    """Keeps the wanted pods, and only the nodes that have any."""
    wanted_by_node = {}
    for node, pods in by_node.items():
        if wanted := set(filter(is_wanted, pods)):
            wanted_by_node[node] = wanted
    return wanted_by_node


def _choose_index_labels(requirements: Requirements) -> list[_Label | None]:
    """Labels of which any pod that meets the requirements has one. If they name no such label, it gives just None."""
    for requirement in requirements:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
    return [None]
