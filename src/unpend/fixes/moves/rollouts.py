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

_STRATEGY = ("spec", "strategy")
_MAY_HOLD_SECRETS = {"env", "args", "command", "annotations", "httpHeaders", "volumeAttributes"}
_SECRET_SIGNS = re.compile(rb"(?i)pass|pwd|secret|token|credential|key|auth|dsn|://[^/]*@")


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
    if not patch or dropped or any(_exposes_a_secret(then, operation) for operation in patch):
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


def _exposes_a_secret(template: RawObject, operation: PatchOperation) -> bool:
    """A patch is printed, so one that would carry what looks like a credential is not made."""
    path, value = parse_json_pointer(operation["path"]), msgspec.json.encode(operation.get("value"))
    inside = _MAY_HOLD_SECRETS.intersection(path) or any(f'"{field}"'.encode() in value for field in _MAY_HOLD_SECRETS)
    around = value_at(template, path[:-1]) if path[-1] == "value" else None
    name = msgspec.json.encode([around.get("name") if isinstance(around, dict) else "", path[-1]])
    return (
        bool(inside)
        and "value" in operation
        and "checksum" not in path[-1]
        and bool(_SECRET_SIGNS.search(value + name))
    )


def _described(template: RawObject, operation: PatchOperation) -> str:
    path = parse_json_pointer(operation["path"])
    field = ".".join(path[1:] if path[0] == "spec" else path)
    values = value_at(template, path), operation.get("value")
    if _MAY_HOLD_SECRETS.intersection(path) or any(isinstance(value, (dict, list)) for value in values):
        return field
    now, then = ("unset" if value is None else value for value in values)
    return f"{field} ({now}, was {then})"
