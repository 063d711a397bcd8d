"""One thing that a fix does. A fix is a set of moves."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from unpend.catalog.pool_definitions import PoolChange
from unpend.cluster.cluster import Cluster
from unpend.model.fixes import Change, Risk
from unpend.model.objects.pods import Pod
from unpend.model.patches import FieldPath, PatchOperation
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.simulation.fix_target import FixTarget, RawObject
from unpend.simulation.state import RolloutState
from unpend.view import ClusterView

# From a document and the path of the pod's spec in it, a patch. Empty if the document has nothing of the kind.
PatchBuilder = Callable[[RawObject, FieldPath], list[PatchOperation]]


class Move(NamedTuple):
    # A later move with the same slot takes this one's place.
    key: Hashable
    # Starts in lower case, so that titles can be joined.
    title: str
    risk: Risk
    # Among moves of one risk, how far it departs from what the author meant.
    cost: float
    side_effects: tuple[str, ...] = ()
    build_patch: PatchBuilder | None = None
    # Changes of other objects, to be made before the edit and after it.
    changes_before: Sequence[Change] = ()
    changes_after: Sequence[Change] = ()
    # Nodes that are added.
    added_nodes: Sequence[Change] = ()
    # What has to change in a pool's definition for those to come about.
    pool_change: PoolChange | None = None


class StuckPod(NamedTuple):
    """Where a trial ended: the pod that got no node, in the cluster as it was then."""

    view: ClusterView
    target: FixTarget
    state: RolloutState
    schedule_result: ScheduleResult
    may_add_nodes: bool

    @property
    def cluster(self) -> Cluster:
        return self.schedule_result.cluster

    @property
    def pod(self) -> Pod:
        return self.schedule_result.pod

    @property
    def unplaced_count(self) -> int:
        return len(self.state.pending) + len(self.state.not_created)
