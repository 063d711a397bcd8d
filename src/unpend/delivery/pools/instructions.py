"""What the editors of pool definitions return, and the one rule that they share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from unpend.catalog.pool_definitions import PoolChange
from unpend.fixes.proposal import FileEdit


class PoolInstructions(NamedTuple):
    """How the user can carry out a change of a pool."""

    kind: Literal["terraform", "manifest", "kubectl", "manual"]
    # The sentence that leads to the diff or, where there is none, says what to change and where.
    where: str
    edits: Sequence[FileEdit] = ()
    commands: Sequence[str] = ()
    # Sentences that say which machines are replaced or restarted, and what the edit does not reach.
    side_effects: Sequence[str] = ()


def choose_new_maximum(change: PoolChange) -> int | None:
    """Returns the maximum to set: the one asked for, or else a count that exceeds the old maximum, or else None."""
    if change.max is None and change.count is not None and change.count > (change.pool.max or 0):
        return change.count
    return change.max
