"""The changes under which filters run again: nominated pods have arrived, or victims of preemption have left."""

from typing import NamedTuple

from unpend.cluster.free_resources import NO_PODS, FreeResources, PodsByNode
from unpend.cluster.node_sets import NodeSet
from unpend.model.objects.pods import Pod


class FilterScenario(NamedTuple):
    """The nodes to filter, and the pods that each has lost or gained.

    Each node is filtered as if its own pods alone had changed, which is how the scheduler tries them. So a pod that
    leaves one node still counts against the other nodes of its zone.
    """

    nodes: NodeSet
    # What is free once the pods have left and arrived.
    free_resources: FreeResources
    leaving: PodsByNode = NO_PODS
    arriving: PodsByNode = NO_PODS
    # The pods that had left the scenario's only node and were put back.
    reprieved: tuple[Pod, ...] = ()

    def with_arriving_pods(self, arriving: PodsByNode) -> "FilterScenario":
        return self._replace(free_resources=self.free_resources.with_pods(arriving=arriving), arriving=arriving)

    def with_only_node(self, node: int) -> "FilterScenario":
        """Narrows the scenario to one of the nodes that pods leave."""
        return FilterScenario(1 << node, self.free_resources, {node: self.leaving[node]})

    def with_reprieved_pod(self, node: int, pod: Pod) -> "FilterScenario":
        """Puts a leaving pod back on the scenario's only node."""
        free_resources = self.free_resources.with_pods(arriving={node: [pod]})
        still_leaving = {other_pod for other_pod in self.leaving[node] if other_pod is not pod}
        return FilterScenario(self.nodes, free_resources, {node: still_leaving}, reprieved=(*self.reprieved, pod))
