"""What each editor of pool definitions returns."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from unpend.fixes.proposal import FileEdit


class PoolInstructions(NamedTuple):
    kind: Literal["terraform", "manifest", "kubectl", "manual"]
    # Leads to the diff or, where there is none, says what to change and where.
    where: str
    edits: Sequence[FileEdit] = ()
    commands: Sequence[str] = ()
    # Sentences: which machines are replaced or restarted, and what the edit does not reach.
    side_effects: Sequence[str] = ()
