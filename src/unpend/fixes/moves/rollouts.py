"""Moves on a Deployment's rollout: its strategy, or a return to the revision that ran."""

import re
from collections.abc import Iterator

import msgspec

from unpend.fixes.moves.move import Move
from unpend.model.documents import from_document, normalize_document
from unpend.model.objects.pods import PodSpec
from unpend.model.objects.workloads import Deployment
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    compute_patch,
    make_set_operation,
    parse_json_pointer,
    value_at,
)
from unpend.model.requests import is_extended_resource
from unpend.simulation.fix_target import FixTarget, RawObject, read_deployment_template, read_revision
from unpend.simulation.state import RolloutState
from unpend.text.english import format_list
from unpend.text.redacted import contains_redacted_value
from unpend.text.secrets import find_secrets_in_patch, is_secret

_STRATEGY = ("spec", "strategy")
_RESTARTED_AT_ANNOTATION = "kubectl.kubernetes.io/restartedAt"


def suggest_higher_max_unavailable(unit: FixTarget, state: RolloutState) -> Iterator[Move]:
    subject, pace = unit.subject, state.limits
    if not isinstance(subject, Deployment) or not pace or not (state.old_available or state.old_unavailable):
        return
    replicas = subject.spec.replicas
    unavailable = replicas - pace.min_available + 1
    if unavailable > replicas:
        return
    if unavailable == replicas:
        downtime = bool(state.old_available)
        effects = ("During every rollout from now on, there is a moment when no pod is available.",)
    else:
        downtime = False
        effects = (f"A rollout may leave as few as {replicas - unavailable} of its {replicas} pods available.",)

    def edit(document: RawObject, _spec: FieldPath) -> list[PatchOperation]:
        return [make_set_operation(document, (*_STRATEGY, "rollingUpdate", "maxUnavailable"), unavailable)]

    first = "one old pod goes" if unavailable == 1 else f"{unavailable} old pods go"
    title = f"set the rollout's maxUnavailable to {unavailable}, so that {first} first"
    yield Move(
        "strategy",
        title,
        "medium" if downtime or unavailable > 1 else "low",
        (3 if downtime else 0.5) + unavailable / 2,
        effects,
        edit,
    )


def suggest_resume(unit: FixTarget) -> Iterator[Move]:
    if isinstance(unit.subject, Deployment) and unit.subject.spec.paused:
        effects = ("Ask whoever paused it first: all that was changed since then is rolled out too.",)
        resume = [make_set_operation(unit.document, ("spec", "paused"), value=False)]
        yield Move("resume", "resume the paused rollout", "medium", 1, effects, lambda _document, _spec: resume)


def suggest_rollback(unit: FixTarget) -> Iterator[Move]:
    ran = next((one for one in unit.replica_sets[1:] if any(pod.is_ready for pod in unit.pods_owned_by(one))), None)
    ran = ran or next((one for one in unit.replica_sets[1:2] if not unit.pods_owned_by(one)), None)
    if ran is None:
        return
    now, then = normalize_document(unit.template), read_deployment_template(ran)
    patch = list(compute_patch(now, then))
    try:
        dropped = _hardware(now) - _hardware(then)
    except msgspec.ValidationError:
        return
    if not patch or dropped or _would_show_secret(now, then):
        return
    if contains_redacted_value(patch):
        return
    differs = format_list((_described(now, operation) for operation in patch), 6)
    effects = (f"It undoes all that the newer revision changed: {differs}.",)
    whole = [{**operation, "path": "/spec/template" + operation["path"]} for operation in patch]
    yield Move(
        "rollback",
        f"roll back to revision {read_revision(ran)}",
        "medium",
        4.8,
        effects,
        lambda _document, _spec: whole,
    )


def _hardware(template: RawObject) -> set[str]:
    """Its devices and its claimed volumes, which no fix may drop."""
    spec = from_document(template.get("spec") or {}, PodSpec)
    asked = (one.resources.requests | (one.resources.limits or {}) for one in spec.containers + spec.init_containers)
    volumes = {volume.name for volume in spec.volumes if volume.persistent_volume_claim or volume.ephemeral}
    return volumes | {name for names in asked for name in names if is_extended_resource(name)}


def _would_show_secret(current: RawObject, earlier: RawObject) -> bool:
    """Whether a secret is among the values that the rollback writes, or among those that it takes away.

    The report prints the first in the patch, and the second in the diff of a manifest or a values file.
    """
    operations = [*compute_patch(current, earlier), *compute_patch(earlier, current)]
    return any(not _is_rollout_trigger(path, value) for path, value in find_secrets_in_patch(operations))


def _is_rollout_trigger(path: FieldPath, value: object) -> bool:
    """Whether this is an annotation that only starts rollouts: a chart's checksum, or the time of a restart."""
    if path[:-1] != ("metadata", "annotations"):
        return False
    if path[-1] == _RESTARTED_AT_ANNOTATION:
        return bool(re.fullmatch(r"[0-9TZ:.+-]+", str(value)))
    return "checksum" in str(path[-1]) and bool(re.fullmatch(r"[0-9a-f]+", str(value)))


def _described(template: RawObject, operation: PatchOperation) -> str:
    path = parse_json_pointer(operation["path"])
    field = ".".join(path[1:] if path[0] == "spec" else path)
    values = value_at(template, path), operation.get("value")
    if any(isinstance(value, (dict, list)) or is_secret(path, value) for value in values):
        return field
    now, then = ("unset" if value is None else value for value in values)
    return f"{field} ({now}, was {then})"
