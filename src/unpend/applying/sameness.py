"""Whether an object on the server is still the one that a fix was made for. Its status may have moved on."""

import msgspec

from unpend.applying.objects import Document
from unpend.errors import ClusterError
from unpend.model.changes import Reference
from unpend.model.documents import document_of, typed
from unpend.model.meta import Object
from unpend.model.patches import value_at
from unpend.model.storage import PersistentVolumeClaim

# A quota's limits are simulated from its status.
_SIMULATED = (("metadata", "uid"), ("metadata", "labels"), ("spec",), ("status", "hard"))
_WRITTEN = _SIMULATED[:-1]


class ChangedError(ClusterError):
    def __init__(self, target: Reference, how: str = "changed") -> None:
        super().__init__(f"{target} has {how} since the fix was simulated; run the command again")


def is_simulated(live: Document, simulated: Object) -> bool:
    """Compares the fields that unpend reads."""
    try:
        read, copy = document_of(typed(live, type(simulated))), document_of(simulated)
    except msgspec.ValidationError:
        return False
    return all(value_at(read, path) == value_at(copy, path) for path in _SIMULATED)


def is_unchanged(live: Document, earlier: Document) -> bool:
    return all(value_at(live, path) == value_at(earlier, path) for path in _WRITTEN)


def is_replaced(live: Document | None, earlier: Document) -> bool:
    return live is None or live["metadata"].get("uid") != earlier["metadata"].get("uid")


def has_got_node(live: Document, earlier: Document) -> bool:
    return bool(value_at(live, ("spec", "nodeName"))) and not value_at(earlier, ("spec", "nodeName"))


def is_bound_claim(live: Document) -> bool:
    if live.get("kind") != PersistentVolumeClaim.__name__:
        return False
    claim = typed(live, PersistentVolumeClaim)
    return claim.bound or claim.status.phase in ("Bound", "Lost")
