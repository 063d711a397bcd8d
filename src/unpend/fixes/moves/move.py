"""One thing that a fix does. A fix is a set of moves."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from unpend.admission.rollouts import State
from unpend.diagnosis.setting import Setting
from unpend.fixes.units import Document, Unit
from unpend.model.changes import Change, Risk
from unpend.model.cluster import Cluster
from unpend.model.patches import Operation, Path
from unpend.model.pods import Pod
from unpend.model.pools import PoolChange
from unpend.scheduling.engine import Judgement

# From a document and the path of the pod's spec in it, a patch. Empty if the document has nothing of the kind.
Edit = Callable[[Document, Path], list[Operation]]


class Move(NamedTuple):
    # A later move with the same slot takes this one's place.
    slot: Hashable
    # Starts in lower case, so that titles can be joined.
    title: str
    risk: Risk
    # Among moves of one risk, how far it departs from what the author meant.
    cost: float
    side_effects: tuple[str, ...] = ()
    edit: Edit | None = None
    # Changes of other objects, to be made before the edit and after it.
    before: Sequence[Change] = ()
    after: Sequence[Change] = ()
    # Nodes that are added.
    joining: Sequence[Change] = ()
    # What has to change in a pool's definition for those to come about.
    pool: PoolChange | None = None


class Impasse(NamedTuple):
    """Where a trial ended: the pod that got no node, in the cluster as it was then."""

    setting: Setting
    unit: Unit
    state: State
    judgement: Judgement

    @property
    def cluster(self) -> Cluster:
        return self.judgement.cluster

    @property
    def pod(self) -> Pod:
        return self.judgement.pod

    @property
    def unplaced(self) -> int:
        return len(self.state.pending) + len(self.state.uncreated)
