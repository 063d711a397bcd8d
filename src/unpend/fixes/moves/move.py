"""What a move is, and what it gets to know about the pod that it should help."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from unpend.catalog.pool_definitions import PoolChange
from unpend.cluster.cluster import Cluster
from unpend.model.fixes import Change, Risk
from unpend.model.objects.pods import Pod
from unpend.model.patches import FieldPath, PatchOperation
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.state import RolloutState
from unpend.view import ClusterView

# Takes a document and the path of the pod's spec in it. Returns no operations if it finds nothing to change there.
PatchBuilder = Callable[[RawObject, FieldPath], list[PatchOperation]]

# The name of a setting, and which one is meant if there can be several: "priority", or ("request", "cpu").
# Keys are only compared with each other. Code that needs to know what a move does reads the move's other fields.
MoveKey = str | tuple[str, *tuple[Hashable, ...]]


class Impact(IntEnum):
    """What a move gives up, from the least to the most. Fixes are ranked by this first."""

    # It corrects a slip, and keeps the rest of what the author changed.
    CORRECTION = 1
    # It undoes a change that is itself the obstacle.
    ROLLBACK = 2
    # It is free, and easily undone.
    FREE = 3
    COSTS_MONEY = 4
    # Spot nodes for a database, less than the pods use, a lost spread.
    WEAKENS_GUARANTEE = 5


class Move(NamedTuple):
    """One thing that a fix does. A fix is a set of moves."""

    # The setting that it changes. A later move with the same key takes its place.
    key: MoveKey
    # Starts in lower case, so that titles can be joined.
    title: str
    risk: Risk
    # Among moves of one impact and risk, how far it departs from what the author meant.
    cost: float
    # Whole sentences for the user.
    side_effects: tuple[str, ...] = ()
    # Its edit of the workload itself.
    build_patch: PatchBuilder | None = None
    # Changes of other objects, to be made before that edit and after it.
    changes_before: Sequence[Change] = ()
    changes_after: Sequence[Change] = ()
    added_nodes: Sequence[Change] = ()
    # What has to change in a pool's definition for the nodes to be added or changed.
    pool_change: PoolChange | None = None
    # Whether its edit is a new entry in the pod's `tolerations`.
    adds_toleration: bool = False
    # Whether it lets the pod onto nodes that were closed to it. The search then checks what kind of nodes those are.
    opens_nodes: bool = False
    # Whether the search must not add further moves, if it does not work as it is.
    is_final: bool = False
    # The keys of moves that the search must not add, since they would undo this one.
    excluded_keys: tuple[MoveKey, ...] = ()
    # Whether no further fix is worth listing, if it works.
    ends_search: bool = False
    impact: Impact = Impact.FREE
    # For a rollback, the number of the revision to which it goes back.
    to_revision: int | None = None
    # The replicas that the workload's autoscaler would then want, if they are more than it has. They must fit too.
    autoscaled_replicas: int = 0


class LowerBound(NamedTuple):
    """The least risk, cost and impact that some moves can have, known before they are worked out."""

    risk: Risk
    cost: float
    impact: Impact = Impact.CORRECTION


# It holds for every move that removes a blocker.
ANY_MOVE_BOUND = LowerBound("low", 0.5)


class DeferredMoves(NamedTuple):
    """Sets of moves that are worked out only if the search finds nothing better than `bound`."""

    bound: LowerBound
    # A generator that has not started. Each set is an alternative to the others.
    move_sets: Iterator[tuple[Move, ...]]


def defer(bound: LowerBound, moves: Iterable[Move]) -> DeferredMoves:
    """Defers moves of which each is tried by itself."""
    return DeferredMoves(bound, ((move,) for move in moves))


class StuckPod(NamedTuple):
    """Where a simulation got stuck: the pod that got no node, in the cluster as it was then.

    `cluster` and `pod` show the moves that were simulated. `target` has the workload and the cluster as they are.
    """

    view: ClusterView
    target: FixTarget
    state: RolloutState
    schedule_result: ScheduleResult
    # Whether the search has time to try new nodes.
    may_add_nodes: bool

    @property
    def cluster(self) -> Cluster:
        return self.schedule_result.cluster

    @property
    def pod(self) -> Pod:
        return self.schedule_result.pod

    @property
    def unplaced_count(self) -> int:
        """How many of the workload's pods still need a node, with this one and those that are not created yet."""
        return len(self.state.pending) + len(self.state.not_created)
