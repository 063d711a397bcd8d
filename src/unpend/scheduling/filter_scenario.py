"""Suppositions under which nodes are judged: nominated pods have arrived, or victims have left."""

from typing import NamedTuple

from unpend.cluster.free_resources import NO_PODS, FreeResources, PodsByNode
from unpend.cluster.node_sets import NodeSet
from unpend.model.objects.pods import Pod


class FilterScenario(NamedTuple):
    """Each node is judged as if its own pods alone had changed, which is how the scheduler tries them."""

    nodes: NodeSet
    free_resources: FreeResources
    leaving: PodsByNode = NO_PODS
    arriving: PodsByNode = NO_PODS
    # Pods that had left the scenario's only node and were put back.
    reprieved: tuple[Pod, ...] = ()

    def with_arriving_pods(self, arriving: PodsByNode) -> "FilterScenario":
        return self._replace(free_resources=self.free_resources.with_pods(arriving=arriving), arriving=arriving)

    def with_only_node(self, node: int) -> "FilterScenario":
        return FilterScenario(1 << node, self.free_resources, {node: self.leaving[node]})

    def with_reprieved_pod(self, node: int, pod: Pod) -> "FilterScenario":
        leaving = {node: {other for other in self.leaving[node] if other is not pod}}
        return FilterScenario(
            self.nodes, self.free_resources.with_pods(arriving={node: [pod]}), leaving, reprieved=(*self.reprieved, pod)
        )
