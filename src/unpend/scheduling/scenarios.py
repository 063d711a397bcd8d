"""Suppositions under which nodes are judged: nominated pods have arrived, or victims have left."""

from typing import NamedTuple

from unpend.model.node_sets import NodeSet
from unpend.model.pods import Pod
from unpend.model.room import NOBODY, PodsByNode, Room


class Scenario(NamedTuple):
    """Each node is judged as if its own pods alone had changed, which is how the scheduler tries them."""

    nodes: NodeSet
    room: Room
    leaving: PodsByNode = NOBODY
    arriving: PodsByNode = NOBODY
    # Pods that had left the scenario's only node and were put back.
    returned: tuple[Pod, ...] = ()

    def receiving(self, arriving: PodsByNode) -> "Scenario":
        return self._replace(room=self.room.after(arriving=arriving), arriving=arriving)

    def only(self, node: int) -> "Scenario":
        return Scenario(1 << node, self.room, {node: self.leaving[node]})

    def returning(self, node: int, pod: Pod) -> "Scenario":
        leaving = {node: {other for other in self.leaving[node] if other is not pod}}
        return Scenario(self.nodes, self.room.after(arriving={node: [pod]}), leaving, returned=(*self.returned, pod))
