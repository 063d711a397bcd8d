"""Whether an object on the server is still the one that a fix was made for. Its status may have moved on."""

import msgspec

from unpend.applying.object_client import Document
from unpend.errors import ClusterError
from unpend.model.documents import from_document, to_document
from unpend.model.fixes import Reference
from unpend.model.meta import ApiObject
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.patches import value_at

# A quota's limits are simulated from its status.
_SIMULATED = (("metadata", "uid"), ("metadata", "labels"), ("spec",), ("status", "hard"))
_WRITTEN = _SIMULATED[:-1]


class ObjectChangedError(ClusterError):
    def __init__(self, target: Reference, how: str = "changed") -> None:
        super().__init__(f"{target} has {how} since the fix was simulated; run the command again")


def matches_simulated_object(live: Document, simulated: ApiObject) -> bool:
    """Compares the fields that unpend reads."""
    try:
        read, copy = to_document(from_document(live, type(simulated))), to_document(simulated)
    except msgspec.ValidationError:
        return False
    return all(value_at(read, path) == value_at(copy, path) for path in _SIMULATED)


def is_unchanged(live: Document, earlier: Document) -> bool:
    return all(value_at(live, path) == value_at(earlier, path) for path in _WRITTEN)


def is_replaced(live: Document | None, earlier: Document) -> bool:
    return live is None or live["metadata"].get("uid") != earlier["metadata"].get("uid")


def was_scheduled_since(live: Document, earlier: Document) -> bool:
    return bool(value_at(live, ("spec", "nodeName"))) and not value_at(earlier, ("spec", "nodeName"))


def is_bound_claim(live: Document) -> bool:
    if live.get("kind") != PersistentVolumeClaim.__name__:
        return False
    claim = from_document(live, PersistentVolumeClaim)
    return claim.is_bound or claim.status.phase in ("Bound", "Lost")
