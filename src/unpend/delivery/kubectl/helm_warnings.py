"""Says what the next `helm upgrade` makes of a direct edit."""

from unpend.model.fixes import Change
from unpend.model.meta import ApiObject
from unpend.sources.helm.field_owners import is_applied_server_side, takes_field_from_helm

_SET_VALUES = "put the same change in the release's values"


def warn_of_next_upgrade(change: Change, live: ApiObject, release_title: str) -> str:
    """One or two sentences, which end with the way out."""
    opening = f"After a direct edit of {change.object}, the next upgrade of {release_title}"
    if change.action == "recreate":
        return f"{opening} fails, since the field is immutable. To avoid that, {_SET_VALUES}."
    ways_out = f"To avoid that, {_SET_VALUES}. An upgrade with --force-conflicts passes, and undoes the edit."
    is_server_side = is_applied_server_side(live)
    if is_server_side is None:
        return f"{opening} may undo it (Helm 3), or fail with a conflict (Helm 4). {ways_out}"
    if is_server_side and takes_field_from_helm(live, change.patch or []):
        return f"{opening} fails with a conflict, since Helm 4 owns the field. {ways_out}"
    return f"{opening} may undo it. To avoid that, {_SET_VALUES}."
