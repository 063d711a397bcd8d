"""Tells whether an object on the server is still the one that a fix was made for. Its status may have moved on."""

import msgspec

from unpend.applying.object_client import FIELD_MANAGER, Document
from unpend.errors import ClusterError
from unpend.model.documents import from_document, to_document
from unpend.model.fixes import Reference
from unpend.model.meta import ApiObject
from unpend.model.objects.custom_resources import CustomResource
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.patches import value_at

_GUARDED_FIELDS = (("metadata", "uid"), ("metadata", "labels"), ("spec",))
# A quota's limits are simulated from its status.
_SIMULATED_FIELDS = (*_GUARDED_FIELDS, ("status", "hard"))
_NODE_NAME = ("spec", "nodeName")


class ObjectChangedError(ClusterError):
    """Someone else has changed an object, so the fix may not be right for it any more."""

    def __init__(self, target: Reference, what_happened: str = "changed") -> None:
        super().__init__(f"{target} has {what_happened} since the fix was simulated; run the command again")


def matches_simulated_object(live: Document, simulated: ApiObject) -> bool:
    """Compares only the fields that unpend reads, since the simulated object has no others."""
    if isinstance(simulated, CustomResource):
        # The server counts every change of a spec in the generation.
        identity = simulated.metadata.uid, simulated.metadata.generation
        return (live["metadata"].get("uid", ""), live["metadata"].get("generation", 0)) == identity
    try:
        live_fields = to_document(from_document(live, type(simulated)))
    except msgspec.ValidationError:
        return False
    simulated_fields = to_document(simulated)
    return all(value_at(live_fields, path) == value_at(simulated_fields, path) for path in _SIMULATED_FIELDS)


def is_unchanged(live: Document, earlier: Document) -> bool:
    """Whether the uid, the labels and the spec are the same."""
    return all(value_at(live, path) == value_at(earlier, path) for path in _GUARDED_FIELDS)


def is_gone(live: Document | None, earlier: Document) -> bool:
    """Whether the earlier object has been deleted. Another may have its name by now."""
    return live is None or live["metadata"].get("uid") != earlier["metadata"].get("uid")


def is_being_deleted(live: Document) -> bool:
    return "deletionTimestamp" in live["metadata"]


def was_written_by_unpend(live: Document) -> bool:
    """Tells an object that `--apply` created from one that a controller made under the same name."""
    managers = {entry.get("manager") for entry in live["metadata"].get("managedFields") or ()}
    return not managers or FIELD_MANAGER in managers


def was_scheduled_since(live: Document, earlier: Document) -> bool:
    return bool(value_at(live, _NODE_NAME)) and not value_at(earlier, _NODE_NAME)


def is_bound_claim(live: Document) -> bool:
    """Whether this is a claim that has a volume, or has had one."""
    if live.get("kind") != "PersistentVolumeClaim":
        return False
    claim = from_document(live, PersistentVolumeClaim)
    return claim.is_bound or claim.status.phase in ("Bound", "Lost")
