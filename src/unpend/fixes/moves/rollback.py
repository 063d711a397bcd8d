"""The move that takes a Deployment back to the revision that ran before."""

from collections.abc import Iterator

import msgspec

from unpend.fixes.moves.move import DeferredMoves, LowerBound, Move, defer
from unpend.model.documents import from_document, normalize_document
from unpend.model.objects.pods import PodSpec
from unpend.model.objects.workloads import ReplicaSet
from unpend.model.patches import PatchOperation, compute_patch, parse_json_pointer, value_at
from unpend.model.requests import is_extended_resource
from unpend.simulation.controllers.fix_target import FixTarget, RawObject
from unpend.simulation.controllers.revisions import read_deployment_template, read_revision
from unpend.text.english import format_list
from unpend.text.redacted import contains_redacted_value
from unpend.text.secrets import find_secrets_in_patch, is_plain_setting, is_secret, shows_sign_of_credential

LEFTOVER_PODS_KEY = "leftover pods"
_MOST_FIELDS_NAMED = 6
_ROLLBACK_BOUND = LowerBound("medium", 4.8)


def defer_rollback(target: FixTarget, _baseline: object = None) -> DeferredMoves:
    """Offers the return to an earlier revision."""
    return defer(_ROLLBACK_BOUND, suggest_rollback(target))


def suggest_rollback(target: FixTarget) -> Iterator[Move]:
    """Yields the rollback, unless it would drop a device or a volume, show a secret, or write a placeholder."""
    replica_set = _find_working_revision(target)
    if replica_set is None:
        return
    current = normalize_document(target.template)
    earlier = read_deployment_template(replica_set)
    patch = list(compute_patch(current, earlier))
    if not patch or _may_drop_device_or_volume(current, earlier):
        return
    if _would_show_secret(current, earlier, patch) or contains_redacted_value(patch):
        return
    differences = format_list((_describe_difference(current, operation) for operation in patch), _MOST_FIELDS_NAMED)
    deployment_patch = [operation | {"path": "/spec/template" + operation["path"]} for operation in patch]
    yield Move(
        key="rollback",
        title=f"roll back to revision {read_revision(replica_set)}",
        risk="medium",
        cost=4.8,
        side_effects=(f"It undoes all that the newer revision changed: {differences}.",),
        build_patch=lambda _document, _spec_path: deployment_patch,
        # It replaces the whole template, so no other move can be added to it.
        is_final=True,
        to_revision=read_revision(replica_set),
    )


def _find_working_revision(target: FixTarget) -> ReplicaSet | None:
    """Returns the newest of the older ReplicaSets that has a ready pod.

    Failing that, it returns the previous one if that has no pods. If it has only pods that are not ready, it fails too.
    """
    older_replica_sets = target.replica_sets[1:]
    for replica_set in older_replica_sets:
        if any(pod.is_ready for pod in target.pods_owned_by(replica_set)):
            return replica_set
    if older_replica_sets and not target.pods_owned_by(older_replica_sets[0]):
        return older_replica_sets[0]
    return None


def _may_drop_device_or_volume(current: RawObject, earlier: RawObject) -> bool:
    try:
        return bool(_list_devices_and_volumes(current) - _list_devices_and_volumes(earlier))
    except msgspec.ValidationError:
        return True


def _list_devices_and_volumes(template: RawObject) -> set[str]:
    """Returns the names of the template's extended resources and claimed volumes, which no fix may drop."""
    spec = from_document(template.get("spec") or {}, PodSpec)
    names = {volume.name for volume in spec.volumes if volume.persistent_volume_claim or volume.ephemeral}
    for container in spec.containers + spec.init_containers:
        resources = container.resources.requests | (container.resources.limits or {})
        names.update(filter(is_extended_resource, resources))
    return names


def _would_show_secret(current: RawObject, earlier: RawObject, patch: list[PatchOperation]) -> bool:
    """Whether a secret is among the values that the rollback writes, or among those that it takes away.

    The report prints the first in the patch, and the second in the diff of a manifest or a values file.
    """
    for template, operations in ((earlier, patch), (current, compute_patch(earlier, current))):
        if not all(is_plain_setting(template, path) for path, _ in find_secrets_in_patch(operations)):
            return True
    # A list that is written whole is judged whole: a plain name beside a credential's is not to be trusted.
    return any(
        any(find_secrets_in_patch([operation])) and shows_sign_of_credential(str(operation["value"]))
        for operation in patch
        if isinstance(operation.get("value"), list)
    )


def _describe_difference(current: RawObject, operation: PatchOperation) -> str:
    """Names the field that the operation changes, with both its values if they are scalars and not secret."""
    path = parse_json_pointer(operation["path"])
    field = ".".join(path[1:] if path[0] == "spec" else path)
    current_value = value_at(current, path)
    earlier_value = operation.get("value")
    if any(isinstance(value, dict | list) or is_secret(path, value) for value in (current_value, earlier_value)):
        return field
    return f"{field} ({_format_value(current_value)}, was {_format_value(earlier_value)})"


def _format_value(value: object) -> str:
    return "unset" if value is None else str(value)
