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

    def receiving(self, arriving: PodsByNode) -> "Scenario":
        return Scenario(self.nodes, self.room.after(arriving=arriving), self.leaving, arriving)

    def only(self, node: int) -> "Scenario":
        leaving = {node: self.leaving[node]} if node in self.leaving else {}
        arriving = {node: self.arriving[node]} if node in self.arriving else {}
        return Scenario(1 << node, self.room, leaving, arriving)

    def keeping(self, node: int, pod: Pod) -> "Scenario":
        """The same, except that one of the leaving pods stays."""
        leaving = {**self.leaving, node: {other for other in self.leaving[node] if other is not pod}}
        return Scenario(self.nodes, self.room.after(arriving={node: [pod]}), leaving, self.arriving)
